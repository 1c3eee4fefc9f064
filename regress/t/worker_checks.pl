# A parallel worker checks no page that its leader has checked, and all others.
use strict;
use warnings;

use Events qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(configure);

my $server = start_server('main');
configure($server, 'autovacuum = off', 'columnar.auto_compact = off', "log_line_prefix = '%b '");
$server->safe_psql(
	'postgres', q{
	CREATE TABLE t (id int, body text) USING columnar;
	INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 20000) i;
	CREATE TABLE h AS TABLE t;
	VACUUM ANALYZE});
$server->safe_psql('postgres', 'CREATE INDEX h_columns ON h USING columnstore (id, body)');

# How many pages workers check in a scan, after their leader has run some statement.
sub checks_by_workers
{
	my ($table, $before) = @_;
	my $start = -s $server->logfile;
	$server->safe_psql(
		'postgres', qq{
		SET max_parallel_workers_per_gather = 0;
		$before;
		SET max_parallel_workers_per_gather = 2;
		SET parallel_leader_participation = off;
		SET parallel_setup_cost = 0;
		SET min_parallel_table_scan_size = 0;
		SET log_min_messages = debug3;
		SELECT max(body || id) FROM $table});
	return scalar(() = slurp_file($server->logfile, $start) =~ /^parallel worker DEBUG: +checking block /mg);
}

for my $table (qw(t h))
{
	cmp_ok(checks_by_workers($table, 'SELECT 1'), '>', 20, "$table: workers check new pages");
	is(checks_by_workers($table, "SELECT max(body || id) FROM $table"), 0, "$table: and no known one");
}

# Each worker reads all of the inner side.
$server->safe_psql('postgres', 'ALTER TABLE h SET (parallel_workers = 0)');
my $join = '(SELECT t.id, h.body FROM t LEFT JOIN h ON h.id < t.id - 19990 AND h.id % 5000 = 1) j';
like(
	$server->safe_psql(
		'postgres', "SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
		EXPLAIN SELECT max(body || id) FROM $join"),
	qr/Gather.*->  Custom Scan \(ColumnarScan\) on h/s,
	'a scan below a Gather is not parallel-aware');
is(checks_by_workers($join, 'SELECT max(body || id) FROM t; SELECT max(body || id) FROM h'),
	0, 'workers check none of its known pages');

# No node of ours is parallel-aware, and then none is there at all.
my $read_all = 'SELECT max(body || id) FROM t';
$server->safe_psql('postgres', q{
	ALTER TABLE t SET (parallel_workers = 0);
	CREATE TABLE plain WITH (parallel_workers = 2) AS SELECT i AS n FROM generate_series(1, 50000) i;
	ANALYZE plain});
for my $case (
	['(SELECT t.* FROM plain LEFT JOIN t ON id = n) j', 'SELECT 1'],
	['t', 'ALTER TABLE t RESET (parallel_workers); SET columnar.enable_custom_scan = off'])
{
	my ($from, $setup) = @$case;
	cmp_ok(checks_by_workers($from, $setup), '>', 20, "$from: workers read t");
	is(checks_by_workers($from, "$setup; $read_all"), 0, "$from: and check no known page");
}

my $parallel = 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0';
my $merge = "$parallel; SET columnar.enable_custom_scan = off";
my $sorted = '(SELECT * FROM t ORDER BY md5(body) OFFSET 0) s';
like($server->safe_psql('postgres', "$merge; EXPLAIN SELECT max(body || id) FROM $sorted"),
	qr/Gather Merge/, 'workers sort');
is(checks_by_workers($sorted, "$read_all; $merge"), 0, 'and check no known page');

like(
	$server->safe_psql(
		'postgres', "$parallel; EXPLAIN (ANALYZE, VERBOSE)
		SELECT * FROM generate_series(1, 2) g, LATERAL (SELECT g + id FROM t WHERE md5(body) < '1' OFFSET 0) s"),
	qr/Gather .*\n *Output: \(g\.g \+ t\.id\)/,
	'EXPLAIN finds what a parameter of a Gather stands for');

# The leader computes a stored CTE, by a Gather of its own, while it prepares the one that reads it.
$server->safe_psql('postgres', 'ALTER TABLE h RESET (parallel_workers)');
my $nested = q{(
	WITH c AS MATERIALIZED (SELECT id FROM h WHERE md5(body) < '1')
	SELECT t.* FROM t JOIN c USING (id) WHERE md5(t.body) > '0') s};
like($server->safe_psql('postgres', "$parallel; EXPLAIN SELECT max(body || id) FROM $nested"),
	qr/^(?=(.*Gather){2}).*Parallel Custom Scan \(ColumnarCteScan\)/s, 'one launch is within another');
is(checks_by_workers($nested, "$read_all; SELECT max(body || id) FROM h; $parallel"),
	0, 'and each sends its own pages');

# The function has a Gather, but stops at its first row and so starts no worker.
cmp_ok(
	$server->safe_psql(
		'postgres', qq{$parallel;
		CREATE FUNCTION first_row(int) RETURNS int LANGUAGE sql STABLE
			AS 'SELECT n FROM plain WHERE md5(n::text) > \$1::text';
		CREATE FUNCTION used() RETURNS numeric LANGUAGE sql
			AS 'SELECT sum(used_bytes) FROM pg_backend_memory_contexts';
		SELECT max(bytes) - min(bytes) FROM (
			SELECT used() AS bytes FROM generate_series(1, 4000) i
			WHERE (first_row(i) * 0 + i) % 1000 = 0 OFFSET 1) s}),
	'<', 50000,
	'calls of a SQL function leave no copies of its statement');

done_testing();
