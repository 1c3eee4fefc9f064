# A table that was stored in format 1 opens whole. The fixture is never written again: if this test
# fails, the change needs a new format version and a migration.
use strict;
use warnings;

use Events qw(start_server digest);
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use Stored qw(start_with_stored);
use Test::More;
use Twins qw(configure without_toast);

my $server = start_server('main');
my $changes = slurp_file('regress/fixtures/format-1.sql');
configure($server, 'autovacuum = off', 'columnar.auto_compact = off');

sub create_table
{
	my ($method) = @_;
	$server->safe_psql(
		'postgres', qq{
		DROP TABLE IF EXISTS fixture;
		CREATE TABLE fixture (id int, same int2, steps int, skewed bigint, at timestamp, price float8,
			root float4, amount numeric(8,2))
		USING $method;} . without_toast('fixture', 'loose numeric', 'code text', 'url text', 'body text', 'token uuid'));
}

sub stop_and_find_file
{
	my $file = $server->safe_psql('postgres', "SELECT pg_relation_filepath('fixture')");
	$server->stop;
	return $server->data_dir . "/$file";
}

create_table('heap');
$server->safe_psql('postgres', $changes);
my $expected = digest($server, 'postgres', 'fixture');
create_table('columnar');

$server->safe_psql('postgres', without_toast('fixture', "added text DEFAULT 'filled'"));
copy('regress/fixtures/format-1.table', stop_and_find_file()) or die "cannot install the table: $!";
start_with_stored($server, 'regress/fixtures/format-1.xact');

is( $server->safe_psql(
		'postgres', q{
		SELECT string_agg(DISTINCT e, ' ') FROM columnar.column_stats('fixture'), unnest(encodings) e;
		SELECT delta_rows > 0 FROM columnar.stats('fixture');
		SELECT bool_or(pending_marks > 0), bool_or(deleted_rows > 50), bool_or(rows <= last_row - first_row)
		FROM columnar.stripes('fixture')}),
	"bit-packing constant decimal delta dictionary lz4 outliers raw run-length scaled symbols zstd\nt\nt|t|t",
	'the fixture has every encoding, delta rows, pending and folded marks, and gaps');

sub is_whole
{
	my ($what) = @_;
	is(digest($server, 'postgres', 'fixture'), $expected, "$what: rows");
	is($server->safe_psql('postgres', "SELECT * FROM columnar.verify('fixture')"), '', "$what: verifies");
}

is_whole('as stored');
is( $server->safe_psql(
		'postgres', q{
		SELECT count(*), sum(hashtextextended(t::text, 0)) FROM fixture t TABLESAMPLE BERNOULLI (100)}),
	$expected,
	'as stored: rows fetched one by one');
$server->safe_psql('postgres', "UPDATE fixture SET id = id WHERE id % 2 = 0; VACUUM fixture");
is_whole('changed and vacuumed');

sub stored_version
{
	my $bytes = slurp_file(stop_and_find_file());
	$server->start;
	return unpack 'x52 L', $bytes;
}

configure($server, 'wal_level = logical', 'max_replication_slots = 1');
is( $server->safe_psql(
		'postgres', q{
		SELECT FROM pg_create_logical_replication_slot('fixture', 'test_decoding');
		ALTER TABLE fixture REPLICA IDENTITY FULL;
		UPDATE fixture SET id = id WHERE id = 1;
		SELECT data ~ 'UPDATE: old-key: id.integer.:1 .*filled.* new-tuple: id.integer.:1 .*filled'
		FROM pg_logical_slot_get_changes('fixture', NULL, NULL) WHERE data LIKE 'table %';
		SELECT FROM pg_drop_replication_slot('fixture')}),
	't',
	'its changes are captured');
$server->append_conf('postgresql.conf', 'wal_level = replica');

is(stored_version(), 1, 'a table that needs nothing new stays in format 1');
$server->safe_psql(
	'postgres', q{
	ALTER TABLE fixture ADD props jsonb;
	INSERT INTO fixture (id, props) SELECT -i, jsonb_build_object('n', i) FROM generate_series(1, 20000) i});
is(stored_version(), 2, 'its first fields take it to format 2');
is($server->safe_psql('postgres', "SELECT count(*) FROM fixture WHERE (props ->> 'n')::int = -id"),
	20000, 'stripes with and without fields are read together');
$server->safe_psql('postgres', 'DELETE FROM fixture WHERE props IS NOT NULL; ALTER TABLE fixture DROP props');
is_whole('in format 2');
$server->safe_psql('postgres', 'UPDATE fixture SET id = id');
is($server->safe_psql('postgres', 'SELECT pg_column_compression(body) FROM fixture WHERE id = 3002'),
	'pglz', 'that ALTER TABLE gave it a TOAST table, so an update toasts its large values');
is_whole('with toasted values');

copy('regress/fixtures/format-1.table', stop_and_find_file()) or die "cannot install the table: $!";
$server->start;
$server->safe_psql('postgres', 'CREATE EXTENSION amcheck; CREATE INDEX by_id ON fixture (id)');
is(stored_version(), 1, 'an index needs nothing new');
is( $server->safe_psql(
		'postgres', q{
		BEGIN;
		UPDATE fixture SET same = same WHERE body IS NULL OR length(body) < 100;
		SELECT n_tup_hot_upd > 1000 AND n_tup_hot_upd = n_tup_upd FROM pg_stat_xact_user_tables WHERE relname = 'fixture';
		COMMIT;
		VACUUM fixture;
		SELECT bt_index_check('by_id', true)}),
	"t\n",
	'rows and mark pages of format 1 take index-free versions');
is(stored_version(), 2, 'which need format 2');
is_whole('with chains');

done_testing();
