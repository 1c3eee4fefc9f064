# The library works behind one that takes its names first, as Citus's does. "make test-citus" runs
# the real thing.
use strict;
use warnings;

use Events qw(start_server create_events digest is_sound_table);
use Test::More;

my $server = start_server('main');

sub answer
{
	my ($sql) = @_;
	return $server->safe_psql('postgres', $sql);
}

sub messages
{
	my ($sql, $database) = @_;
	return ($server->psql($database // 'postgres', $sql))[2];
}

sub preload
{
	my ($libraries) = @_;
	$server->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$server->restart;
}

my $renamed = q{SELECT string_agg(name, ' ' ORDER BY name COLLATE "C") FROM pg_settings WHERE name ~ '^columnar.own_'};
my $parallel = q{SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
	SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off;};
my $grouping = 'SELECT n % 3, sum(n) FROM numbers GROUP BY 1 ORDER BY 1';

is(answer("SET columnar.compression = lz4; LOAD 'columnar'; SHOW columnar.compression; $renamed"),
	"lz4\n", 'a value that is set early takes no name');

preload('columnar_rival, columnar');
is( answer($renamed),
	join(' ',
		map { "columnar.own_$_" }
		  qw(chunk_group_row_limit compression compression_level enable_custom_scan stripe_row_limit)),
	'only the settings that are taken get other names');

create_events($server, 'postgres');
is_sound_table($server, 'postgres', 'events', digest($server, 'postgres', 'events_heap'), 'a table');

answer(
	q{CREATE TABLE numbers (n int) USING columnar WITH (columnar.compression_level = 7);
	INSERT INTO numbers SELECT generate_series(1, 60000); ANALYZE numbers});
is( answer(
		q{SET columnar.own_compression = lz4; SET columnar.stripe_row_limit = 5000;
		SELECT compression, compression_level, stripe_row_limit FROM columnar.table_options('numbers')}),
	'lz4|7|131072',
	'options keep their names, and follow our settings alone');

like(
	answer("$parallel EXPLAIN ANALYZE $grouping"),
	qr/Workers Launched: [1-9].*Parallel Custom Scan \(ColumnarOwnScan\)/s,
	'parallel workers find the scan by its other name');
is(answer("$parallel $grouping"), "0|600030000\n1|599990000\n2|600010000", 'its answer');
unlike(answer("SET columnar.own_enable_custom_scan = off; EXPLAIN $grouping"),
	qr/Custom Scan/, 'the renamed switch works');

is( answer(
		q{ALTER TABLE numbers SET (columnar.chunk_group_row_limit = 0, columnar.stripe_row_limit = 0,
			columnar.compression_level = 0, columnar.compression = 'none');
		SELECT compression, compression_level FROM columnar.table_options('numbers')}),
	'zstd|7',
	"Citus's blank options change nothing");
like(messages('ALTER TABLE numbers SET (columnar.stripe_row_limit = 0)'),
	qr/invalid value "0"/, 'any other zero is refused');

answer(
	q{SET allow_system_table_mods = on;
	CREATE TABLE pg_catalog.pg_dist_partition AS SELECT 'numbers'::regclass AS logicalrelid;
	ALTER TABLE numbers ADD "it's, ""odd"" desc" text});
unlike(answer("EXPLAIN $grouping"), qr/Custom Scan/, 'a sharded table is left to the next planner');
like(answer('EXPLAIN SELECT sum(id) FROM events'), qr/Custom Scan/, 'other tables are not');
like(messages("SELECT columnar.verify('numbers')"), qr/are in its Citus shards/, 'it has no rows to verify');
like(messages("CREATE ROLE stranger; SET ROLE stranger; SELECT columnar.set_options('numbers')"),
	qr/must be owner of table numbers/, 'only its owner may set options, even none');
like(
	messages(
		q{CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE NOTICE ''%'', tg_tag; END';
		CREATE EVENT TRIGGER tell ON ddl_command_start EXECUTE FUNCTION tell();
		SELECT columnar.set_options('numbers', 'none', auto_compact => false, bloom_columns => '{n}',
			order_by => ARRAY['it''s, "odd" desc', 'n DESC'])}),
	qr/NOTICE:  ALTER TABLE/,
	'its options are set by a statement, which Citus would pass on');
is( answer(
		q{SELECT compression, auto_compact, bloom_columns, order_by[1], order_by[2]
		FROM columnar.table_options('numbers')}),
	q{none|f|{n}|it's, "odd" desc|n DESC},
	'that statement says the same');

answer('CREATE DATABASE theirs');
like(
	messages(
		q{CREATE FUNCTION handler(internal) RETURNS table_am_handler
			LANGUAGE c AS 'columnar_rival', 'columnar_handler';
		CREATE ACCESS METHOD columnar TYPE TABLE HANDLER handler;
		CREATE TABLE t (n int) USING columnar WITH (columnar.compression = pglz)}, 'theirs'),
	qr/the rival got option compression/,
	"where the access method is the rival's, so are the options");

preload('columnar_rival');
my (undef, $count, $warning) = $server->psql('postgres', 'SELECT count(*) FROM numbers');
is($count, 60000, 'the library also loads on demand');
like($warning, qr/WARNING:  columnar is not preloaded/, 'and warns that options can be lost');

done_testing();
