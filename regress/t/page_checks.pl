# One process checks a page for all, and again whenever it comes from the disk.
use strict;
use warnings;

use Events qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(configure);

my $server = start_server('main', no_data_checksums => 1);
configure($server, 'autovacuum = off', 'columnar.auto_compact = off', "log_line_prefix = '%b '",
	'max_parallel_workers_per_gather = 0', 'shared_buffers = 16MB');
$server->safe_psql(
	'postgres', q{
	CREATE TABLE t (id int, body text) USING columnar;
	INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 20000) i;
	CREATE TABLE h AS TABLE t;
	CREATE TABLE filler AS TABLE t;
	CREATE TABLE plain AS SELECT generate_series(1, 3) n;
	CREATE FUNCTION top(int) RETURNS text LANGUAGE plpgsql PARALLEL SAFE
		AS 'BEGIN RETURN (SELECT max(body || id || $1) FROM t); END';
	VACUUM ANALYZE});
$server->safe_psql('postgres', 'CREATE INDEX h_columns ON h USING columnstore (id, body)');

my $parallel = 'SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off;
	SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0';

sub checks_by
{
	my ($process, $sql, $block) = @_;
	$block //= '\d+';
	my $start = -s $server->logfile;
	$server->safe_psql('postgres', "SET log_min_messages = debug3; $sql");
	return scalar(() = slurp_file($server->logfile, $start) =~ /^$process DEBUG: +checking block $block /mg);
}

my %readers = (
	'a table' => 'SELECT max(body || id) FROM t',
	'a column index' => 'SELECT max(body || id) FROM h',
	"core's nodes" => 'SET columnar.enable_custom_scan = off; SELECT max(body || id) FROM t',
	"a function's query" => 'SELECT max(top(n)) FROM plain');
for my $what (sort keys %readers)
{
	my $query = $readers{$what};
	configure($server);
	cmp_ok(checks_by('parallel worker', "$parallel; $query"), '>', 20, "$what: workers check new pages");
	is(checks_by('client backend', $query), 0, "$what: for other processes too");
	configure($server);
	is(checks_by('parallel worker', "$query; $parallel; $query"), 0, "$what: and none of their leader's");
}

cmp_ok(checks_by('client backend', "SELECT columnar.verify('t')"), '>', 20, 'verify() trusts no earlier check');

# The copy's files have the same numbers.
$server->safe_psql('template1', 'CREATE DATABASE copy TEMPLATE postgres');
my $mixed = 'CREATE TEMP TABLE mine USING columnar AS TABLE t; SELECT count(DISTINCT body) FROM t JOIN mine USING (body)';
is($server->safe_psql($_, $mixed), 20000, "database $_ and a temporary table keep their pages apart") for qw(postgres copy);

# An overflow of the lock table can leave no room for the list's handle.
configure($server);
$server->safe_psql('postgres', q{
	CREATE FUNCTION use_up_shared_memory() RETURNS void LANGUAGE c AS '$libdir/columnar_unit';
	SELECT use_up_shared_memory()});
my $read = $readers{'a table'};
my $checks = checks_by('client backend', $read);
cmp_ok($checks, '>', 20, 'a table can be read when the main shared memory is full');
is(checks_by('client backend', "$read; $read"), $checks, 'each process then checks a page once');
like(($server->psql('postgres', "$read; SET statement_timeout = 1; SELECT pg_sleep(60)"))[2],
	qr/statement timeout/, 'and can still be interrupted');

# With so few buffers, and other reads of every length between the scans, a page is bound to return
# to the one that it had before.
configure($server, 'shared_buffers = 128kB');
my @scans = map { "SELECT FROM filler WHERE ctid < '($_,0)' AND id < 0; $read" } 1 .. 48;
cmp_ok(checks_by('client backend', join(';', @scans), 30), '>=', scalar @scans,
	'a page is checked whenever it is read in');

my $file = $server->data_dir . '/' . $server->safe_psql('postgres', "SELECT pg_relation_filepath('t')");
open my $data, '+<:raw', $file or die "cannot open $file: $!";
seek $data, 30 * 8192 + 4000, 0;
print {$data} 'damage';
close $data or die "cannot write $file: $!";
like(($server->psql('postgres', $read))[2], qr/block 30 .* is damaged: wrong checksum/,
	'damage to a page that was checked and evicted is found');

done_testing();
