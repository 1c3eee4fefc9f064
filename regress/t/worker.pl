# The background worker needs no set-up, does its work, and gets out of the way.
use strict;
use warnings;

use Events qw(start_server);
use Test::More;
use Twins qw(both configure twins_agree);

my $server = start_server('main');
configure($server, 'autovacuum = off', 'columnar.worker_naptime = 50',
	'columnar.worker_idle_timeout = 1000', 'columnar.compact_delta_rows = 1000',
	'columnar.stripe_row_limit = 5000');

my $workers = q{(SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'columnar compaction worker')};

sub eventually
{
	my ($condition, $what, $database) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($server->poll_query_until($database // 'postgres', "SELECT $condition"), $what);
}

# With a unique index, ON CONFLICT sends every row to the delta store.
sub trickle
{
	my ($table, $rows) = @_;
	return "INSERT INTO $table SELECT i, 'b' FROM generate_series(1, $rows) i ON CONFLICT DO NOTHING";
}

$server->safe_psql(
	'postgres', q{
	CREATE TABLE broken (id int PRIMARY KEY, body text) USING columnar;
	CREATE TABLE manual (LIKE broken INCLUDING INDEXES) USING columnar;
	CREATE TABLE c (id int PRIMARY KEY, body text) USING columnar;
	CREATE TABLE h (LIKE c INCLUDING INDEXES) USING heap;
	SELECT columnar.set_options('manual', auto_compact => false);
	INSERT INTO pg_seclabel VALUES ('broken'::regclass, 'pg_class'::regclass, 0, 'columnar', 'nonsense');
} . trickle('manual', 3000) . ';' . both(trickle('@', 20000)));
eventually("$workers = 1", 'one worker shows in pg_stat_activity');
eventually("delta_rows = 0 AND stripes >= 4 FROM columnar.stats('c')", 'delta rows move into stripes');
like(
	PostgreSQL::Test::Utils::slurp_file($server->logfile),
	qr/ERROR.*nonsense.*background compaction of table "broken"/s,
	'an error on one table is logged, and does not stop the others');
is($server->safe_psql('postgres', "DROP TABLE broken; SELECT delta_rows FROM columnar.stats('manual')"),
	3000, 'auto_compact is obeyed');
eventually("$workers = 0", 'it exits when idle');

$server->safe_psql('postgres', both('DELETE FROM @ WHERE id % 5 <> 0'));
eventually("dead_rows = 0 AND stripes = 1 AND free_bytes > 0 FROM columnar.stats('c')",
	'stripes with dead rows are rewritten and merged, and their pages freed');
twins_agree($server, 'after compaction');
eventually("$workers = 0", 'it exits again');

# From here on it rests for an hour after each stripe, with the table locked.
$server->safe_psql('postgres', 'CREATE DATABASE slow');
$server->safe_psql('postgres', "ALTER DATABASE slow SET columnar.worker_delay = '1h'");
$server->safe_psql('slow',
	'CREATE EXTENSION columnar; CREATE TABLE t (id int PRIMARY KEY, body text) USING columnar;' . trickle('t', 20000));
eventually("stripes = 1 FROM columnar.stats('t')", 'worker_delay paces it', 'slow');
is( $server->safe_psql(
		'slow', q{
		SET statement_timeout = '1min';
		UPDATE t SET body = 'u' WHERE id % 1000 = 0;
		ALTER TABLE t ADD extra int;
		SELECT count(*) FROM t}),
	20000,
	'it blocks no writer, and gives way to DDL');
eventually("stripes = 2 FROM columnar.stats('t')", 'it takes the work up again', 'slow');
is($server->psql('postgres', 'DROP DATABASE slow'), 0, 'it gives way to DROP DATABASE');

$server->safe_psql('postgres',
	"CREATE ROLE tenant; CREATE DATABASE leased; ALTER DATABASE leased SET columnar.worker_delay = '1h'");
$server->safe_psql('leased',
	'CREATE EXTENSION columnar; CREATE TABLE t (id int PRIMARY KEY, body text) USING columnar;' . trickle('t', 20000));
eventually("stripes = 1 FROM columnar.stats('t')", 'it rests in another database', 'leased');
$server->safe_psql('postgres', 'ALTER DATABASE leased OWNER TO tenant; SELECT pg_sleep(1)');
is($server->psql('postgres', 'SET ROLE tenant; DROP DATABASE leased (FORCE)'),
	0, 'an owner who is no superuser can force it out');

configure($server, 'max_worker_processes = 0');
$server->safe_psql('postgres', both(trickle('@', 30000)));
cmp_ok($server->safe_psql('postgres', "SELECT delta_rows FROM columnar.stats('c')"),
	'>=', 26000, 'a writer that finds no worker slot commits all the same');
configure($server, 'autovacuum = on', 'autovacuum_naptime = 1');
eventually("delta_rows = 0 FROM columnar.stats('c')", 'without a worker slot, autovacuum does the work');
twins_agree($server, 'after autovacuum');

$server->safe_psql('postgres', 'ALTER TABLE c SET (autovacuum_enabled = off)');
my (undef, undef, $report) = $server->psql('postgres',
	"INSERT INTO c VALUES (0); VACUUM VERBOSE c");
like($report, qr/finished vacuuming "public.c".* 1 moved into stripes, 30001 remain/s,
	'VACUUM VERBOSE reports its work');

done_testing();
