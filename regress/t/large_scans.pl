# A scan that misses shared buffers reads ahead what it needs, and a large one leaves them alone.
use strict;
use warnings;

use Events qw(start_server);
use JSON::PP qw(decode_json);
use Test::More;
use Twins qw(configure);

my $server = start_server('main');
configure($server, 'shared_buffers = 6MB', 'autovacuum = off', 'columnar.auto_compact = off',
	'max_parallel_workers_per_gather = 0', 'columnar.stripe_row_limit = 16384',
	'columnar.chunk_group_row_limit = 1024');

# "a" takes a sixth of shared buffers, and "wide" more than all.
$server->safe_psql(
	'postgres', q{
	CREATE TABLE i USING heap AS
	SELECT id, id / 4096 % 4 AS part, hashint4(id) AS a,
		(md5(id::text) || md5(id || 'a') || md5(id || 'b'))::bytea AS wide,
		CASE WHEN id < 98304 THEN jsonb_build_object('p', hashint4(id + 1), 'q', hashint4(id + 2)) END AS doc
	FROM generate_series(0, 196607) id;
	CREATE TABLE c USING columnar AS TABLE i;
	CREATE TABLE other USING heap AS SELECT generate_series(1, 20000) n;
	VACUUM (FREEZE, ANALYZE) i, c, other;
	CREATE INDEX copy ON i USING columnstore (id, part, a, wide, doc)});

# The figures of the last query's scan.
sub scan
{
	my @queries = @_;
	my $explain = 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' . pop @queries;
	my $plan = decode_json($server->safe_psql('postgres', join ';', @queries, $explain))->[0]{Plan};
	my $read = $plan->{'Shared Read Blocks'};
	$plan = $plan->{Plans}[0] while $plan->{Plans};
	return {
		read => $read,
		ahead => $plan->{'Pages Read Ahead'},
		later => $plan->{'Pages Requested for Later Stripes'}
	};
}

sub reads_ahead_what_it_reads
{
	my ($what, $query, $most) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	configure($server);
	my $scan = scan($query);
	cmp_ok($scan->{read}, '<=', $most, "$what: few pages are read");
	cmp_ok($scan->{ahead}, '>=', 0.4 * $scan->{read}, "$what: they are read ahead");
	cmp_ok($scan->{$_}, '<=', 1.25 * $scan->{read}, "$what: hardly any others are ($_)") for qw(ahead later);
	return $scan;
}

# Pages that are in use once, as those of "other" are, go first when buffers are needed.
sub spares_other
{
	my ($what, @statements) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	configure($server);
	scan('TABLE other');
	$server->safe_psql('postgres', join ';', @statements);
	is(scan('TABLE other')->{read}, 0, "$what leaves another table's pages in shared buffers");
	return;
}

for my $table (qw(c i))
{
	my $narrow = "SELECT sum(a % 7) FROM $table";
	my $large = "SELECT sum(get_byte(wide, 3)) FROM $table";

	reads_ahead_what_it_reads("$table, one column", $narrow, 160);
	is(scan($narrow)->{read}, 0, "$table: a small column stays cached");

	my $scan = reads_ahead_what_it_reads("$table, some groups", "$large WHERE part = 2", 500);
	cmp_ok($scan->{later}, '>=', 0.5 * $scan->{read}, "$table: later stripes are asked for");
	reads_ahead_what_it_reads("$table, one field", "SELECT sum((doc->>'p')::int % 7) FROM $table", 130);

	configure($server);
	scan("$large WHERE id < 20000");
	is(scan("$large WHERE id < 20000")->{read}, 0, "$table: a small range stays cached");

	cmp_ok(scan($large)->{read}, '>', 768, "$table: a scan reads more than shared buffers hold");
	spares_other("$table: it", $large);

	my $parallel = 'SET max_parallel_workers_per_gather = 1; SET parallel_setup_cost = 0';
	is( $server->safe_psql('postgres', "$parallel; $large WHERE part < 3"),
		$server->safe_psql(
			'postgres', 'SET columnar.enable_custom_scan = off; SELECT sum(get_byte(wide, 3)) FROM i WHERE part < 3'),
		"$table: two processes that read ahead give heap's answer");
}

spares_other('ANALYZE', 'ANALYZE c');
spares_other("TABLESAMPLE $_", "SELECT sum(get_byte(wide, 3)) FROM c TABLESAMPLE $_ (50)") for qw(SYSTEM BERNOULLI);
spares_other("verify($_)", "SELECT columnar.verify('$_')") for qw(c copy);

# No process gets through its first stripe, by which it could tell how large the scan is.
$server->safe_psql(
	'postgres', q{
	CREATE TABLE few USING columnar WITH (parallel_workers = 4, columnar.stripe_row_limit = 40000) AS
	SELECT wide FROM c;
	VACUUM (FREEZE, ANALYZE) few});
my @five = ('SET max_parallel_workers_per_gather = 4', 'SET parallel_setup_cost = 0');
spares_other('a scan in five processes', @five, 'SELECT max(md5(md5(md5(wide)))) FROM few');

$server->safe_psql(
	'postgres', q{
	CREATE TABLE parted (id int, wide bytea) PARTITION BY HASH (id);
	SELECT format('CREATE TABLE parted_%s PARTITION OF parted FOR VALUES WITH (MODULUS 16, REMAINDER %1$s) USING columnar', n)
	FROM generate_series(0, 15) n \gexec
	INSERT INTO parted SELECT id, wide FROM c;
	VACUUM (FREEZE, ANALYZE) parted});
spares_other('ANALYZE of small partitions', 'ANALYZE parted');

# A connection's first query loads the library only when the planner opens a partition.
my $all = 'SELECT max(md5(md5(md5(wide)))) FROM parted';
spares_other('a parallel scan of them', "LOAD 'columnar'", @five, $all);
spares_other('the same as a first query', @five, $all);
spares_other('a first query in one process', $all);
spares_other('scans with a subplan', "LOAD 'columnar'", "$all WHERE id NOT IN (SELECT -oid::int FROM pg_am)");
spares_other("core's scans of partitions", 'SET columnar.enable_custom_scan = off', $all);

# The planner runs this function, and so plans and starts another statement in the midst of that one.
$server->safe_psql('postgres',
	'CREATE FUNCTION low() RETURNS int STABLE PARALLEL SAFE LANGUAGE plpgsql AS $$ BEGIN RETURN -count(*) FROM pg_am; END $$');
my $eager = 'SET max_parallel_workers_per_gather = 16; SET parallel_setup_cost = 1; SET min_parallel_table_scan_size = 0';
like($server->safe_psql('postgres', "$eager; EXPLAIN $all$_"), qr/Workers\sPlanned:\s16/x, "a first query's workers follow its work$_")
  for '', ' WHERE id > low()';

# Sixteen partitions are read once, and one a few times more before the loop is noticed.
my $loop = 'SELECT (SELECT max(get_byte(wide, 3)) FROM parted_7 WHERE id <> n) FROM generate_series(1, 50) n';
configure($server);
cmp_ok(
	scan("SELECT max(get_byte(wide, 3)) FROM parted UNION ALL $loop")->{read},
	'<=', $server->safe_psql('postgres', "SELECT 22 * pg_relation_size('parted_7') / 8192"),
	'a small partition gets cached if it is scanned again and again');
spares_other('a second scan of all partitions', "$all UNION ALL $all");
spares_other('a join of each with itself', 'SET enable_partitionwise_join = on',
	'SELECT max(md5(x.wide || y.wide)) FROM parted x JOIN parted y USING (id)');

$server->safe_psql(
	'postgres', q{
	CREATE TABLE indexed (id int, wide bytea) PARTITION BY HASH (id);
	SELECT format('CREATE TABLE indexed_%s PARTITION OF indexed FOR VALUES WITH (MODULUS 16, REMAINDER %1$s) USING heap', n)
	FROM generate_series(0, 15) n \gexec
	INSERT INTO indexed TABLE parted;
	VACUUM (FREEZE, ANALYZE) indexed;
	CREATE INDEX ON indexed USING columnstore (wide)});
spares_other('a scan of partitions with column indexes', "LOAD 'columnar'", 'SELECT max(md5(wide)) FROM indexed');

configure($server);
is( scan('BEGIN', "DECLARE large CURSOR FOR SELECT wide FROM parted", 'MOVE 150000 large',
		('SELECT FROM parted_15 WHERE get_byte(wide, 3) < 0') x 2)->{read},
	0, "a statement does not inherit the ring of another's open scan");

# A sample takes rows by number, which is no order at all in a sorted stripe that keeps its TIDs.
$server->safe_psql(
	'postgres', q{
	CREATE TABLE sorted (id int PRIMARY KEY, a int, wide bytea) USING columnar WITH (columnar.order_by = a);
	INSERT INTO sorted SELECT id, a, wide FROM c WHERE id < 65536});
configure($server);
cmp_ok(
	scan('SELECT sum(get_byte(wide, 3)) FROM sorted TABLESAMPLE BERNOULLI (20)')->{read},
	'<=', $server->safe_psql('postgres', "SELECT 2 * pg_relation_size('sorted') / 8192"),
	'a sample of sorted stripes does not read their pages again and again');

# Only the scan itself finds out that a stripe is dead, so reading ahead meets its columns' old types.
$server->safe_psql(
	'postgres', q{
	BEGIN;
	ALTER TABLE c ADD extra text;
	INSERT INTO c (id, extra) SELECT n, 'x' FROM generate_series(1, 20000) n;
	ROLLBACK;
	ALTER TABLE c ADD extra int DEFAULT 1});
configure($server);
is($server->safe_psql('postgres', 'SELECT count(*) FROM c WHERE extra = 1 AND a % 2 < 2'),
	196608, 'a load that was rolled back with its column');

# As on heap, each run leaves its ring behind, and these need room for that.
configure($server, 'shared_buffers = 12MB');
spares_other("$_: a repeated scan", ("SELECT sum(get_byte(wide, 3)) FROM $_") x 10) for qw(c i parted indexed);
$server->safe_psql('postgres',
	'CREATE TABLE coarse USING columnar WITH (columnar.stripe_row_limit = 32768, columnar.chunk_group_row_limit = 32768) AS SELECT wide FROM c');
spares_other('the same with chunk groups too large for a stream', ('SELECT sum(get_byte(wide, 3)) FROM coarse') x 10);

# The processes share each partition, then take whole ones, and then share the delta store.
# The leader stays out, since how much it reads before the workers start depends on the machine.
my @three = ('SET max_parallel_workers_per_gather = 3', 'SET parallel_setup_cost = 0',
	'SET parallel_leader_participation = off');
spares_other('a repeated parallel scan', @three, ('SELECT max(md5(wide)) FROM parted') x 4);
$server->safe_psql(
	'postgres', q{
	SELECT format('ALTER TABLE parted_%s SET (parallel_workers = 0)', n) FROM generate_series(0, 15) n \gexec
	CREATE TABLE trickled (wide bytea) USING columnar WITH (parallel_workers = 3);
	SELECT format('INSERT INTO trickled SELECT wide FROM c WHERE id BETWEEN %s AND %1$s + 499', n)
	FROM generate_series(0, 196000, 500) n \gexec});
spares_other('the same by whole partitions', @three, ('SELECT max(md5(wide)) FROM parted') x 6);
spares_other('the same in the delta store', @three, ('SELECT max(md5(wide)) FROM trickled') x 3);

done_testing();
