# A rewrite keeps the rows of a snapshot that is past old_snapshot_threshold.
use strict;
use warnings;

use Events qw(start_server);
use Test::More;
use Twins qw(configure is_long);

plan skip_all => 'the threshold counts whole minutes' unless is_long();

my $server = start_server('main');
plan skip_all => 'the setting was removed in PostgreSQL 17'
  if $server->safe_psql('postgres', 'SHOW server_version_num') >= 170000;
configure($server, 'old_snapshot_threshold = 1min', 'autovacuum = off');

my %commands = (rewritten => 'VACUUM FULL @', clustered => 'CLUSTER @ USING @_pkey', vacuumed => 'VACUUM @');

# The statements once for each table, which they name as @.
sub each_table
{
	my ($sql) = @_;
	return join '', map { (($sql // $commands{$_}) =~ s/@/$_/gr) . ";\n" } sort keys %commands;
}

$server->safe_psql('postgres',
	each_table('CREATE TABLE @ (id int PRIMARY KEY) USING columnar; INSERT INTO @ SELECT generate_series(1, 2000)'));

# The server learns the XIDs of each minute from the snapshots that are taken in it.
local $ENV{OTHER} = $server->connstr('postgres');
local $ENV{MEANWHILE} =
	each_table('DELETE FROM @ WHERE id > 500; INSERT INTO @ VALUES (0)')
  . "DO 'BEGIN PERFORM txid_current(), pg_sleep(5); END';\n" x 26
  . each_table();
my $count = each_table('SELECT count(*), min(id) FROM @');
is( $server->safe_psql(
		'postgres', qq{
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT 1;
		\\! printenv MEANWHILE | psql -Xq "\$OTHER"
		$count
		COMMIT;
		$count} . each_table(q{SELECT * FROM columnar.verify('@')})) . "\n",
	"1\n" . "2000|1\n" x 3 . "501|0\n" x 3,
	'the old snapshot sees its rows, and a new one the changes');

done_testing();
