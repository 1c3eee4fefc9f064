# Columnar tables subscribe to heap tables, and refuse to be published with capture off.
use strict;
use warnings;

use Events qw(start_server digest is_sound_table);
use Test::More;

my $publisher = start_server('publisher', allows_streaming => 'logical');
my $subscriber = start_server('subscriber');
my %columns = (
	by_key => 'id int PRIMARY KEY, amount numeric, note text',
	by_row => 'id int, amount numeric, note text');
my @tables = sort keys %columns;

# Runs SQL on the publisher for each table, which the SQL calls THE_TABLE.
sub change
{
	my ($sql) = @_;
	$publisher->safe_psql('postgres', $sql =~ s/THE_TABLE/$_/gr) for @tables;
}

sub is_replicated
{
	my ($what) = @_;
	$publisher->wait_for_catchup('feed');
	is_sound_table($subscriber, 'postgres', $_, digest($publisher, 'postgres', $_), "$_, $what")
	  for @tables;
}

for my $table (@tables)
{
	$publisher->safe_psql('postgres', "CREATE TABLE $table ($columns{$table})");
	$subscriber->safe_psql('postgres', "CREATE TABLE $table ($columns{$table}) USING columnar");
}
change(q{INSERT INTO THE_TABLE SELECT i, i * 0.5, nullif('n' || i % 9, 'n0') FROM generate_series(1, 30000) i});
$publisher->safe_psql(
	'postgres', q{
	ALTER TABLE by_row REPLICA IDENTITY FULL;
	CREATE PUBLICATION feed FOR TABLE by_key, by_row});
my $address = $publisher->connstr('postgres') =~ s/'/''/gr;
$subscriber->safe_psql('postgres',
	"CREATE SUBSCRIPTION feed CONNECTION '$address' PUBLICATION feed WITH (streaming = on)");
$subscriber->wait_for_subscription_sync($publisher, 'feed');
is_replicated('initial copy');
is($subscriber->safe_psql('postgres', q{SELECT stripes > 0 FROM columnar.stats('by_key')}),
	't', 'the initial copy writes stripes');

change(
	q{
	INSERT INTO THE_TABLE VALUES (-1, NULL, NULL), (-2, 1.50, (SELECT string_agg(md5(i::text), '')
		FROM generate_series(1, 2000) i));
	UPDATE THE_TABLE SET amount = 7 WHERE id < 0 OR id % 3000 = 0;
	UPDATE THE_TABLE SET id = -id WHERE id = 9;
	DELETE FROM THE_TABLE WHERE id % 2999 = 0 OR id = -1});
is_replicated('single changes');

change(
	q{
	BEGIN;
	INSERT INTO THE_TABLE SELECT i, i, 'bulk' FROM generate_series(40001, 60000) i;
	UPDATE THE_TABLE SET note = 'changed at once' WHERE id IN (40001, 59999);
	SAVEPOINT undone;
	INSERT INTO THE_TABLE SELECT i, i, 'undone' FROM generate_series(70001, 75000) i;
	ROLLBACK TO undone;
	DELETE FROM THE_TABLE WHERE id = 60000;
	COMMIT});
is_replicated('a large transaction that changes its own rows');

$subscriber->safe_psql('postgres', "SELECT columnar.compact('$_')") for @tables;
$publisher->safe_psql(
	'postgres', q{
	INSERT INTO by_row VALUES (0, 1, 'twice'), (0, 1, 'twice');
	DELETE FROM by_row WHERE ctid = (SELECT min(ctid) FROM by_row WHERE id = 0)});
change('UPDATE THE_TABLE SET amount = amount + 1 WHERE id IN (-2, 3000, 59999)');
is_replicated('after compaction');

change(q{TRUNCATE THE_TABLE; INSERT INTO THE_TABLE VALUES (1, 1, 'again')});
is_replicated('TRUNCATE');

$publisher->safe_psql(
	'postgres', q{
	CREATE TABLE converted USING columnar AS SELECT string_agg(md5(i::text), '') FROM generate_series(1, 2000) i;
	BEGIN;
	ALTER TABLE converted SET ACCESS METHOD heap;
	INSERT INTO by_key VALUES (2, 2, 'after a conversion');
	COMMIT});
is($publisher->safe_psql('postgres', 'SELECT count(*) FROM pg_class WHERE relrewrite <> 0'),
	0, 'no table is left marked as transient');
is_replicated('a change that follows a conversion to heap');

# Whichever statement completes the arrangement, no change may be left out in silence.
my %publications = (
	'by name' => 'CREATE PUBLICATION p FOR TABLE s.facts',
	'all tables' => 'CREATE PUBLICATION p FOR ALL TABLES',
	'by schema' => 'CREATE PUBLICATION p FOR TABLES IN SCHEMA s',
	'through a parent' => 'CREATE PUBLICATION p FOR TABLE s.parent');
$publisher->safe_psql(
	'postgres', q{
	CREATE SCHEMA s;
	CREATE TABLE s.parent (id int PRIMARY KEY) PARTITION BY RANGE (id);
	CREATE TABLE s.facts PARTITION OF s.parent DEFAULT USING columnar WITH (columnar.capture = off);
	INSERT INTO s.facts VALUES (1)});
for my $how (sort keys %publications)
{
	for my $write ('INSERT INTO s.facts VALUES (2)', 'INSERT INTO s.facts SELECT generate_series(2, 50000)',
		'UPDATE s.facts SET id = 3', 'DELETE FROM s.parent')
	{
		my (undef, undef, $error) =
		  $publisher->psql('postgres', "BEGIN; $publications{$how}; $write; ROLLBACK");
		like($error, qr/ERROR: .*columnar.*/, "published $how: $write is refused");
		like($error, qr/publi(cation|sh)/, 'and the error says why');
	}
}

done_testing();
