# A crash loses the WAL that was not flushed. Nothing that reached the files may depend on it.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(configure);

# With checksums a hint is logged, which would flush the commit before it.
my $server = PostgreSQL::Test::Cluster->new('main');
$server->init;
$server->start;
plan skip_all => 'needs a cluster without data checksums'
  if $server->safe_psql('postgres', 'SHOW data_checksums') eq 'on';
configure($server, 'autovacuum = off', 'columnar.auto_compact = off', 'shared_buffers = 1MB',
	'bgwriter_lru_maxpages = 0', 'wal_buffers = 16MB', 'wal_level = replica');
$server->safe_psql('postgres', 'CREATE EXTENSION columnar; CREATE EXTENSION amcheck; CREATE EXTENSION pg_prewarm');

# Runs the statements while the WAL writer is held still, and then crashes the server.
sub crash_after
{
	my ($sql) = @_;
	my $find = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'";
	$server->poll_query_until('postgres', "SELECT EXISTS ($find)") or die 'no WAL writer';
	my $writer = $server->safe_psql('postgres', "CHECKPOINT; $find");
	kill 'STOP', $writer;
	my (undef, $output, $errors) = $server->psql('postgres', $sql);
	kill 'KILL', $writer;

	# The server does not restart by itself.
	$server->stop('immediate', fail_ok => 1);
	$server->start;
	die $errors if $errors;
	return $output;
}

for my $rows (1, 5000)
{
	$server->safe_psql(
		'postgres', q{
		DROP TABLE IF EXISTS parent;
		CREATE TABLE parent (id int) PARTITION BY RANGE (id);
		CREATE TABLE fresh PARTITION OF parent DEFAULT USING columnar});
	crash_after("BEGIN; INSERT INTO parent SELECT generate_series(1, $rows)");
	my $file = slurp_file(
		$server->data_dir . '/' . $server->safe_psql('postgres', "SELECT pg_relation_filepath('fresh')"));
	ok(length $file > 4 * 8192 && $file !~ /[^\0]/, "a first insert of $rows leaves blank pages");
	is( $server->safe_psql(
			'postgres', q{
			SELECT count(*) FROM parent;
			ANALYZE parent;
			SELECT live_rows FROM columnar.stats('fresh');
			INSERT INTO parent VALUES (7);
			TABLE parent;
			SELECT * FROM columnar.verify('fresh')}),
		"0\n0\n7",
		'and they are an empty table');
}

# Reading other pages pushes the index page out of the buffers. The deleting statement's own pages
# are read all the while, because writing one of them would flush the commit. So would a catalog
# page that was left to be pruned.
my %deletes = (
	'a pending mark' => 'DELETE FROM keyed WHERE id = 1',
	'the end of a chain' => q{
		UPDATE keyed SET id = id WHERE id = 1;
		UPDATE keyed SET id = id WHERE id = 1;
		DELETE FROM keyed WHERE id = 1},
	'a mark on a page that fills' => q{
		DELETE FROM keyed WHERE id % 2 = 1 AND id < 800;
		DELETE FROM keyed WHERE id % 2 = 1 AND id BETWEEN 800 AND 900});
$server->safe_psql('postgres',
	'CREATE TABLE filler WITH (fillfactor = 10) AS SELECT generate_series(1, 30000) id; CREATE INDEX ON filler (id); VACUUM filler'
);
for my $name (sort keys %deletes)
{
	$server->safe_psql(
		'postgres', q{
		DROP TABLE IF EXISTS keyed;
		CREATE TABLE keyed (id int PRIMARY KEY) USING columnar;
		INSERT INTO keyed SELECT generate_series(1, 2000);
		DELETE FROM keyed WHERE id = 2000;
		UPDATE keyed SET id = id WHERE id = 1 AND '$name' ~ 'chain';
		VACUUM});
	crash_after(
		qq{
		SET synchronous_commit = off;
		SET enable_indexscan = off; SET enable_bitmapscan = off;
		$deletes{$name};
		RESET enable_indexscan; SET enable_seqscan = off;
		SELECT * FROM keyed WHERE id = 1;
		SELECT * FROM keyed WHERE id = 1;
		RESET enable_seqscan;
		DO \$\$ BEGIN FOR i IN 1..1300 LOOP
			PERFORM f.* FROM filler f WHERE id = i * 22;
			PERFORM pg_prewarm('keyed');
		END LOOP; END \$\$});
	is( $server->safe_psql(
			'postgres', q{
			SELECT count(*) FROM keyed, bt_index_check('keyed_pkey', true) WHERE id + 0 = 1;
			SET enable_seqscan = off;
			SELECT count(*) FROM keyed WHERE id = 1}),
		"1\n1",
		"$name: the row that the crash brings back is in the index");
}

$server->safe_psql('postgres',
	'CREATE TABLE shrunk USING columnar AS SELECT md5(i::text) FROM generate_series(1, 20000) i');
crash_after('SET synchronous_commit = off; DELETE FROM shrunk; VACUUM shrunk');
is( $server->safe_psql(
		'postgres',
		"SELECT count(*), pg_relation_size('shrunk') / 8192 FROM shrunk; SELECT * FROM columnar.verify('shrunk')"),
	'0|4',
	'a file is not shortened ahead of the records that freed its pages');

done_testing();
