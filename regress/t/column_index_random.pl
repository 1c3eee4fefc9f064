# Writers, vacuums, refreshes and crashes work on heap tables with column indexes, while readers on
# the primary and on a standby compare the index's answer with a sequential scan's in one snapshot.
# Then the same readers must find a wrong answer with each one of the index's checks taken out: in
# scripted situations, and in the long variant under the random load too.
use strict;
use warnings;

use Events qw(start_server);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);
use Twins qw(configure start_standby is_long);

my @checks = qw(map_bit map_lsn page_lsn logged settled snapshot xmin heap_end);
my $server = start_server('primary', allows_streaming => 1);

# Newer servers log the clearing of a bit. That moves the map's LSN, whose check then stands in.
@checks = grep { $_ ne 'map_bit' } @checks if $server->pg_version >= 17;
configure(
	$server, 'shared_buffers = 16MB', 'max_connections = 30', 'log_statement = none',
	'autovacuum = off', 'deadlock_timeout = 50ms', 'wal_keep_size = 1GB',
	'columnar.stripe_row_limit = 1000', 'columnar.worker_naptime = 20');
$server->safe_psql(
	'postgres', q{
	CREATE TABLE t (id int, balance int, body text) WITH (fillfactor = 90);
	INSERT INTO t SELECT i, 0, 'b' || i % 9 FROM generate_series(1, 3000) i;
	CREATE UNLOGGED TABLE u AS SELECT * FROM t LIMIT 500;
	CREATE INDEX t_index ON t USING columnstore (columnar.all_columns());
	CREATE INDEX u_index ON u USING columnstore (columnar.all_columns());

	-- Being stable, these read in the snapshot of the statement that calls them.
	CREATE FUNCTION digest(rel regclass, by_index bool) RETURNS text LANGUAGE plpgsql STABLE AS $$
	DECLARE answer text;
	BEGIN
		PERFORM set_config('columnar.enable_custom_scan', by_index::text, true);
		EXECUTE format('SELECT (count(*), sum(hashtid(ctid)::int8 * (id + balance)), sum(hashtext(body)))::text
		                FROM %s', rel) INTO answer;
		RETURN answer;
	END $$;
	CREATE FUNCTION agrees(rel regclass) RETURNS bool LANGUAGE sql STABLE
		RETURN digest(rel, true) = digest(rel, false);
	CREATE FUNCTION require(ok bool, what text) RETURNS void LANGUAGE plpgsql
		AS $$ BEGIN ASSERT ok, what; END $$;

	-- The checks without which a reader goes wrong just now.
	CREATE FUNCTION needed_checks(names text[]) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
	DECLARE name text; rel regclass; expected text[] := ARRAY[digest('t', false), digest('u', false)];
	BEGIN
		FOREACH name IN ARRAY names LOOP
			PERFORM set_config('columnar.debug_skip_check', name, true);
			BEGIN
				IF ARRAY[digest('t', true), digest('u', true)] <> expected THEN RETURN NEXT name; END IF;
			EXCEPTION WHEN data_corrupted THEN RETURN NEXT name;
			END;
		END LOOP;
		PERFORM set_config('columnar.debug_skip_check', 'none', true);
	END $$;
	CREATE TABLE noticed (name text)});
my $standby = start_standby($server, 'hot_standby_feedback = on', 'max_standby_streaming_delay = -1');

my $pick = "\\set a random(1, 3000)\n";
my $end = "\\sleep 3 ms\n\\if :a % 5 = 0\nROLLBACK;\n\\elif :a % 5 = 1\n"
  . "PREPARE TRANSACTION 'p:client_id';\n\\sleep 3 ms\nCOMMIT PREPARED 'p:client_id';\n\\else\nCOMMIT;\n\\endif";
my $compare = "SELECT require(agrees('t'), 'wrong answer');\n";
my %scripts = (
	'update@8' => "${pick}BEGIN;\nUPDATE t SET balance = balance + 1 WHERE id = :a;\n"
	  . "SAVEPOINT s;\nDELETE FROM t WHERE id = :a + 1;\nROLLBACK TO s;\n$compare$end",
	'replace@3' => "${pick}BEGIN;\nWITH gone AS (DELETE FROM t WHERE id BETWEEN :a AND :a + 8 RETURNING id)\n"
	  . "INSERT INTO t SELECT id, :a, 'r' FROM gone;\n$end",
	'toast@1' => "${pick}UPDATE t SET body = (SELECT string_agg(md5(i::text), '') FROM generate_series(:a, :a + 200) i)\n"
	  . "WHERE id = :a % 20;",
	'lock@1' => "${pick}BEGIN;\nSELECT FROM t WHERE id % 500 = :a % 500 FOR SHARE;\n$end",
	'grow@1' => "INSERT INTO t SELECT 0, 0, 'tail' FROM generate_series(1, 600);",
	'shrink@2' => 'DELETE FROM t WHERE id = 0;',
	'unlogged@1' => "${pick}UPDATE u SET balance = :a WHERE id = :a % 500;\n"
	  . "SELECT require(agrees('u'), 'wrong answer');\n\\if :a % 3 = 0\nVACUUM (TRUNCATE off) u;\n\\endif",
	'vacuum@2' => "${pick}\\if :a % 3 = 0\nVACUUM (TRUNCATE off, FREEZE) t;\n"
	  . "\\else\nVACUUM (TRUNCATE off, INDEX_CLEANUP off) t;\n\\endif",
	'compact@3' => "${pick}SELECT columnar.compact('t_index');\n\\if :a % 4 = 0\n"
	  . "SELECT require(count(*) = 0, min(problem)) FROM columnar.verify('t_index');\n\\endif",
	'read@4' => "BEGIN ISOLATION LEVEL REPEATABLE READ;\n$compare\\sleep 20 ms\n${compare}COMMIT;",
	'serializable@1' => "BEGIN ISOLATION LEVEL SERIALIZABLE;\n${compare}COMMIT;");
my $sabotage = 'sabotage@10';

append_to_file($server->basedir . '/' . s/@.*//r, "$scripts{$_}\n") for keys %scripts;

sub start_clients
{
	my ($node, $clients, $seed, $output, @names) = @_;
	my @files = map { ('-f', $server->basedir . "/$_") } @names;
	return IPC::Run::start(
		[
			'pgbench', '-n', "-c$clients", '-T' . (is_long() ? 2 : 1), "--random-seed=$seed", '--max-tries=1000', @files,
			$node->connstr('postgres')
		],
		'>&', $output);
}

sub finish_prepared
{
	$server->safe_psql('postgres', q{SELECT format('ROLLBACK PREPARED %L', gid) FROM pg_prepared_xacts \gexec});
}

sub is_sound
{
	my ($node, $what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is($node->safe_psql('postgres', "SELECT agrees('t'); SELECT * FROM columnar.verify('t_index')"),
		't', "$what: equals heap, and verifies");
}

like($server->safe_psql('postgres', 'EXPLAIN SELECT ctid, * FROM t'),
	qr/Column Index: t_index/, "a connection's first query uses the index");
for my $round (1 .. (is_long() ? 60 : 2))
{
	my ($written, $read);
	my $killed = $round % 2 == 0;
	my $writers = start_clients($server, 5, $round, \$written, sort keys %scripts);
	my $readers = start_clients($standby, 1, $round, \$read, 'read');

	if ($killed)
	{
		sleep(is_long() ? 1 : 0.6);
		$server->stop('immediate');
	}
	my $succeeded = $writers->finish;
	$readers->finish;
	$server->start if $killed;

	unlike($written, qr/ERROR/, "round $round: the primary gives heap's answers");
	ok($succeeded, "round $round: the writers finish") or diag $written unless $killed;
	unlike($read, qr/ERROR(?!.*conflict with recovery)/, "round $round: so does the standby");
	is_sound($server, "round $round");
	finish_prepared();
	$server->wait_for_catchup($standby, 'replay', $server->lsn('flush'));
	is_sound($standby, "round $round, standby");
}

# The standby's feedback would keep VACUUM from marking blocks all-visible.
$standby->stop;
$server->safe_psql('postgres', 'TRUNCATE u; INSERT INTO u SELECT i, 0 FROM generate_series(1, 500) i; VACUUM u');
append_to_file($server->basedir . '/sabotage', <<"END");
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT 1;
\\sleep 20 ms
INSERT INTO noticed SELECT needed_checks(ARRAY(SELECT unnest('{@{[ join ',', @checks ]}}'::text[]) EXCEPT TABLE noticed));
COMMIT;
END

sub unnoticed
{
	my %noticed = map { $_ => 1 } split /\n/, $server->safe_psql('postgres', 'TABLE noticed');
	return grep { !$noticed{$_} } @checks;
}

# VACUUM cuts the file only when nobody else is at the table, so that is not left to chance.
$server->safe_psql(
	'postgres', qq{
	CREATE FUNCTION notice(name text) RETURNS void LANGUAGE sql AS \$\$
		SELECT require(agrees('t') AND agrees('u'), 'wrong answer');
		INSERT INTO noticed SELECT needed_checks(ARRAY[name]) \$\$;
	INSERT INTO t SELECT 0, 0, 'tail' FROM generate_series(1, 5000);
	SELECT columnar.compact('t_index');
	ALTER INDEX t_index SET (auto_compact = off);
	ALTER INDEX u_index SET (auto_compact = off);
	DELETE FROM t WHERE id = 0;
	VACUUM t;
	SELECT notice('heap_end')});
if (is_long())
{
	for my $round (1 .. 40)
	{
		my @left = unnoticed() or last;
		note "not noticed yet: @left";
		my $written;
		start_clients($server, 5, $round, \$written, $sabotage, sort keys %scripts)->finish;
		unlike($written, qr/ERROR/, "sabotage, round $round: readers with every check are right");
	}
	is(join(' ', unnoticed()), '', 'without any one check, a reader under load is wrong');
}

# An update of the only row is heap-only, and takes the line pointer of the last version but one.
my $change = 'UPDATE t SET balance = balance + 1';
my $refresh = "SELECT columnar.compact('t_index')";
my $prune = 'VACUUM (INDEX_CLEANUP off) t';
$server->safe_psql(
	'postgres', qq{
	DELETE FROM noticed WHERE name <> 'heap_end';
	TRUNCATE t;
	INSERT INTO t VALUES (1, 1, '');
	$change; VACUUM t;
	$change; SELECT notice('map_bit'), notice('page_lsn');
	$prune; SELECT notice('map_lsn');
	$change; SELECT notice('xmin');
	BEGIN; $change; $refresh; SELECT notice('settled'); COMMIT;
	BEGIN ISOLATION LEVEL REPEATABLE READ;
	SELECT 1;
	\\! psql -X "@{[ $server->connstr('postgres') ]}" -c "$change" -c "$refresh"
	SELECT notice('snapshot');
	COMMIT;
	UPDATE u SET balance = balance + 1 WHERE id = 1;
	SELECT notice('logged')});
is(join(' ', unnoticed()), '', 'without any one check, a reader is wrong');

done_testing();
