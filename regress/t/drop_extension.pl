# DROP EXTENSION protects columnar tables, and leaves a database that no longer needs the library.
use strict;
use warnings;

use Events qw(start_server create_events digest is_sound_table);
use Test::More;

my $server = start_server('main');
create_events($server, 'postgres');
my $rows = digest($server, 'postgres', 'events_heap');

my (undef, undef, $error) = $server->psql('postgres', 'DROP EXTENSION columnar');
like($error, qr/table events depends on access method columnar/, 'a columnar table holds it back');
is_sound_table($server, 'postgres', 'events', $rows, 'after the refusal');

is( $server->safe_psql(
		'postgres', q{
		BEGIN; DROP EXTENSION columnar CASCADE; ROLLBACK;
		SELECT count(*) > 0 FROM events}),
	't',
	'a drop can be rolled back');

# One session throughout: the library stays loaded while the access method comes and goes.
is( $server->safe_psql(
		'postgres', q{
		DROP EXTENSION columnar CASCADE;
		SELECT to_regclass('events') IS NULL, count(*) > 0 FROM events_heap;
		CREATE EXTENSION columnar;
		CREATE TABLE numbers USING columnar AS SELECT generate_series(1, 50000) AS n;
		SELECT sum(n) FROM numbers;
		DROP TABLE numbers, events_heap;}),
	"t|t\n1250025000",
	'CASCADE drops only columnar tables, and the extension can be created again');

create_events($server, 'postgres');
$server->safe_psql('postgres', 'ALTER TABLE events SET ACCESS METHOD heap');
$server->safe_psql('postgres', 'DROP EXTENSION columnar');
is(digest($server, 'postgres', 'events'), $rows, 'a table that went back to heap stays');
is($server->safe_psql('postgres', 'SELECT count(*) FROM pg_seclabel'), 0, 'no option is left');

done_testing();
