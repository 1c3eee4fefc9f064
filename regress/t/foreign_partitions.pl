# Columnar partitions on two servers behind postgres_fdw aggregate where the rows are, on vectors.
use strict;
use warnings;

use Events qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;

my $front = start_server('front');
my @shards = map { start_server("shard$_") } 0 .. 1;
my $columns = 'region int, product int, amount numeric(10, 2)';
my $rows = 'SELECT i % 10, i % 7, i * 0.01 FROM generate_series(1, 100000) i';

$front->safe_psql(
	'postgres', qq{
	CREATE EXTENSION postgres_fdw;
	CREATE TABLE sales ($columns) PARTITION BY RANGE (region);
	CREATE TABLE sales_heap ($columns);
	INSERT INTO sales_heap $rows;
	ALTER DATABASE postgres SET enable_partitionwise_aggregate = on});
for my $n (0 .. $#shards)
{
	my ($host, $port, $low, $high) = ($shards[$n]->host, $shards[$n]->port, 5 * $n, 5 * $n + 5);
	$shards[$n]->safe_psql(
		'postgres', qq{
		CREATE TABLE sales$n ($columns) USING columnar;
		INSERT INTO sales$n SELECT * FROM ($rows) r (region) WHERE region >= $low AND region < $high;
		ANALYZE sales$n;
		ALTER DATABASE postgres SET session_preload_libraries = auto_explain;
		ALTER DATABASE postgres SET auto_explain.log_min_duration = 0});
	$front->safe_psql(
		'postgres', qq{
		CREATE SERVER shard$n FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$host', port '$port', dbname 'postgres', async_capable 'true');
		CREATE USER MAPPING FOR CURRENT_USER SERVER shard$n;
		CREATE FOREIGN TABLE sales$n PARTITION OF sales FOR VALUES FROM ($low) TO ($high) SERVER shard$n});
}
$front->safe_psql('postgres', 'ANALYZE sales, sales0, sales1');

my $report = 'SELECT region, count(*), sum(amount), max(amount) FROM %s WHERE product < 5 GROUP BY region';

sub report
{
	my ($table) = @_;
	return join "\n", sort split /\n/, $front->safe_psql('postgres', sprintf $report, $table);
}

my $plan = $front->safe_psql('postgres', 'EXPLAIN (VERBOSE) ' . sprintf $report, 'sales');
like($plan, qr/Remote SQL: SELECT region, count\(\*\), sum.* public\.sales$_ .*GROUP BY/,
	"the aggregate is sent to shard $_")
  for 0 .. $#shards;

my @logged = map { -s $_->logfile } @shards;
is(report('sales'), report('sales_heap'), 'the shards give the answer of one heap table');
for my $n (0 .. $#shards)
{
	$shards[$n]->wait_for_log(qr/ on sales$n /, $logged[$n]);
	like(slurp_file($shards[$n]->logfile, $logged[$n]), qr/Custom Scan \(ColumnarAgg/,
		"shard $n aggregates on vectors");
}

# random() keeps a statement on the front server, which then names each remote row by its ctid.
$front->safe_psql(
	'postgres', qq{
	INSERT INTO $_ VALUES (1, 1, 5.55), (8, 2, NULL);
	UPDATE $_ SET amount = amount + 1 WHERE product = 3;
	UPDATE $_ SET amount = 0 WHERE amount < 1 AND random() < 2;
	DELETE FROM $_ WHERE amount > 900}) for qw(sales sales_heap);
is(report('sales'), report('sales_heap'), 'writes reach the shards');

done_testing();
