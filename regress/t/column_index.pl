# A column index is refreshed by the worker, survives faults and dumps, and reports its damage.
use strict;
use warnings;

use Events qw(start_server digest);
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(configure);

my $server = start_server('main');
configure($server, 'autovacuum = off', 'columnar.worker_naptime = 20');
$server->safe_psql(
	'postgres', q{
	CREATE TABLE t WITH (fillfactor = 90) AS SELECT i AS id, md5(i::text) AS body FROM generate_series(1, 4000) i;
	CREATE INDEX i ON t USING columnstore (columnar.all_columns()) WITH (stripe_row_limit = 2000)});

sub query
{
	return $server->safe_psql('postgres', shift);
}

my $digest = 'SELECT count(*), sum(hashtextextended(t::text, 0)) FROM t';

sub is_sound
{
	my ($what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	like(query("$digest; SELECT * FROM columnar.verify('i'); SET columnar.enable_custom_scan = off; $digest"),
		qr/\A(.+)\n\1\z/, $what);
}

query("UPDATE t SET body = 'x' WHERE id % 400 = 0; INSERT INTO t SELECT generate_series(4001, 5000)");
is(query('SELECT current_fraction < 0.9 FROM columnar.indexes'), 't', 'writers leave the index alone');
query('SELECT count(body) FROM t');
ok($server->poll_query_until('postgres', 'SELECT current_fraction = 1 FROM columnar.indexes'),
	'a reader has the worker refresh it');
is(query('SELECT stale_rows > 0 FROM columnar.indexes'), 't', 'which keeps stripes with few stale rows');
is_sound('after the worker');

# A refresh that fails at any step leaves a right index, and the next one frees what it leaked.
query('ALTER INDEX i SET (auto_compact = off)');
my $step = 1;
for (my $failed = 1; $failed; $step += 3)
{
	$failed = $server->psql(
		'postgres', "UPDATE t SET body = $step WHERE id IN (1, 3000);
		SET columnar.debug_fault_step = $step; SELECT columnar.compact('i')");
	is_sound("a fault at step $step");
}
cmp_ok($step, '>', 12, 'the faults came within the refresh');

my $rows = query($digest);
my $dump = $server->basedir . '/dump';
query('CREATE DATABASE restored');
$server->command_ok([ 'pg_dump', '--no-sync', '-Fc', '-f', $dump, 'postgres' ], 'dumps');
$server->command_ok([ 'pg_restore', '--exit-on-error', '-1', '-d', 'restored', $dump ], 'restores');
is(digest($server, 'restored', 't'), $rows, 'the restored table has the rows');
is($server->safe_psql('restored', 'SELECT index, stripes, stale_rows FROM columnar.indexes'),
	'i|3|0', 'and the index, with its options');

# The library loads while the first query is planned. That plan uses the index, and is not kept.
like(
	query(q{
	PREPARE first AS SELECT id FROM t INTERSECT SELECT length(body) FROM t;
	EXPLAIN EXECUTE first;
	\echo again
	EXPLAIN EXECUTE first}),
	qr/SetOp.*Column Index.*again(?!.*SetOp).*Column Index/s,
	'a statement that was prepared first is rewritten from its second run on');

# What follows needs the server stopped: damage to the meta page, the directory and a stripe.
my %paths = map {
	$_ => query(
		"CREATE TABLE t$_ AS TABLE t;
		CREATE INDEX i$_ ON t$_ USING columnstore (columnar.all_columns()) WITH (auto_compact = off);
		SELECT pg_relation_filepath('i$_')")
} (0, 1, 4);

# And an epoch later, the XID of a frozen tuple puts another version in the same place.
my $xid = query(q{
	CREATE TABLE wrapped (version int, pad char(900)) WITH (fillfactor = 10);
	INSERT INTO wrapped VALUES (1, '');
	DO 'BEGIN FOR i IN 1 .. 20 LOOP PERFORM txid_current(); COMMIT; END LOOP; END';
	UPDATE wrapped SET version = 2 RETURNING xmin;
	VACUUM FREEZE});
$server->stop;
$server->command_ok([ 'pg_resetwal', '-e1', '-x' . ($xid - 10), $server->data_dir ], 'the next epoch');
for my $block (keys %paths)
{
	open(my $file, '+<:raw', $server->data_dir . "/$paths{$block}") or die "$paths{$block}: $!";
	seek($file, $block * 8192 + 60, 0);
	print {$file} 'damage';
	close($file);
}
$server->start;
is( query(qq{
	CREATE INDEX ON wrapped USING columnstore (columnar.all_columns()) WITH (auto_compact = off);
	UPDATE wrapped SET version = 3;
	DO 'BEGIN WHILE txid_current() % 2 ^ 32::numeric < $xid - 1 LOOP COMMIT; END LOOP; END';
	SET columnar.enable_custom_scan = off;
	UPDATE wrapped SET version = 4 RETURNING ctid, xmin;
	RESET columnar.enable_custom_scan;
	SELECT version FROM wrapped;
	SET columnar.debug_skip_check = epoch;
	SELECT version FROM wrapped}),
	"(0,2)|$xid\n4\n2", 'the new version is read, and without the check the old one');

for my $block (sort keys %paths)
{
	my (undef, undef, $error) = $server->psql('postgres', "SELECT max(body) FROM t$block");
	like($error, qr/block $block of column index "i$block" is damaged.*\nHINT: .*REINDEX/,
		"block $block: a query says so");
	like(query("SELECT * FROM columnar.verify('i$block')"), qr/block $block of/, "block $block: so does verify");

	my $read = $digest =~ s/FROM t/FROM t$block t/r;
	is( query(
			"BEGIN; INSERT INTO t$block VALUES (0); ROLLBACK;
			SET columnar.enable_custom_scan = off; $read; RESET ALL;
			REINDEX INDEX i$block; $read; SELECT * FROM columnar.verify('i$block')"),
		"$rows\n$rows",
		"block $block: the table can be written and read, and REINDEX repairs the index");
}

done_testing();
