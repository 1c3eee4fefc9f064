# Several connections make seeded random changes to a table and its heap twin, while the worker,
# VACUUM and compact() move its rows, a standby follows, and the server is killed now and then.
use strict;
use warnings;

use Events qw(start_server);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(both configure start_standby twins_agree indexes_agree is_long);

my $server = start_server('primary', allows_streaming => 1);
configure(
	$server, 'shared_buffers = 16MB', 'max_connections = 30', 'log_statement = none',
	'deadlock_timeout = 50ms', 'wal_keep_size = 1GB', 'columnar.stripe_row_limit = 1000',
	'columnar.compact_delta_rows = 200', 'columnar.worker_naptime = 20');
$server->safe_psql(
	'postgres', q{
	CREATE TABLE c (id int PRIMARY KEY, balance int, body text) USING columnar;
	ALTER TABLE c ALTER body SET STORAGE EXTERNAL;
	CREATE INDEX ON c (balance);
	CREATE TABLE h (LIKE c INCLUDING INDEXES INCLUDING STORAGE) USING heap;
	CREATE SEQUENCE loads;
	CREATE EXTENSION amcheck;
	CREATE FUNCTION require(ok bool, what text) RETURNS void LANGUAGE plpgsql
		AS $$ BEGIN ASSERT ok, what; END $$;
} . both(q{INSERT INTO @ SELECT i, 0, repeat('b' || i % 9, CASE WHEN i % 31 = 1 THEN 1500 ELSE 1 END) FROM generate_series(1, 5000) i}));
my $standby = start_standby($server, 'hot_standby_feedback = on', 'max_standby_streaming_delay = -1');

# Under REPEATABLE READ both twins get the same change, or the transaction is tried again.
my $begin = "\\set a random(1, 5000)\n\\set b random(1, 5000)\nBEGIN ISOLATION LEVEL REPEATABLE READ;\n";
my $compare = q{
	SELECT require((SELECT (count(*), sum(balance), sum(hashtext(body))) FROM c) IS NOT DISTINCT FROM
	               (SELECT (count(*), sum(balance), sum(hashtext(body))) FROM h), 'scan');
	SELECT require(ARRAY(SELECT c FROM c WHERE id BETWEEN :a AND :a + 40 ORDER BY id)::text =
	               ARRAY(SELECT h FROM h WHERE id BETWEEN :a AND :a + 40 ORDER BY id)::text, 'index');
};
my %scripts = (
	'transfer@20' => "\\set a random(1, 20)\n\\set b random(21, 40)\nBEGIN;\n"
	  . join('', reverse split /^/, both(q{UPDATE @ SET balance = balance - 1 WHERE id = :a}))
	  . join('', reverse split /^/, both(q{UPDATE @ SET balance = balance + 1 WHERE id = :b}))
	  . 'COMMIT;',
	'upsert@10' => $begin . both(
		q{INSERT INTO @ AS t SELECT i, 0, 'new' FROM generate_series(:a + 40, :a + 90) i
		  ON CONFLICT (id) DO UPDATE SET body = 'u' || :b}) . 'COMMIT;',
	'delete@4' => $begin
	  . both(q{DELETE FROM @ WHERE id > 40 AND id % 97 = :a % 97})
	  . "SAVEPOINT s;\n"
	  . both(q{DELETE FROM @ WHERE id BETWEEN :b AND :b + 300})
	  . "ROLLBACK TO s;\nCOMMIT;",
	'update@2' => $begin . both(q{UPDATE @ SET body = :b WHERE id BETWEEN :a + 40 AND :a + 1500}) . 'COMMIT;',
	'chain@10' => $begin . both(q{UPDATE @ SET body = :b WHERE id = :a % 8 + 41}) x 2 . 'COMMIT;',
	'wide@1' => $begin . both(q{UPDATE @ SET body = repeat(:b::text, 4000) WHERE id = :a + 40}) . 'COMMIT;',
	'lock@3' => $begin . "SELECT count(*) FROM (SELECT FROM c WHERE id % 7 = :a % 7 FOR KEY SHARE) s;\nCOMMIT;",
	'load@2' => $begin
	  . "SELECT 10000 * nextval('loads') AS base \\gset\n"
	  . both(q{INSERT INTO @ SELECT :base + i, 0, 'l' FROM generate_series(1, :a / 2) i})
	  . both(q{DELETE FROM @ WHERE id BETWEEN 10000 AND :base - 30000})
	  . "\\if :b % 3 = 0\nROLLBACK;\n\\else\nCOMMIT;\n\\endif",
	'read@8' => "$begin$compare" . 'COMMIT;',
	'amcheck@1' => "SELECT bt_index_check('c_pkey', true);",
	'sort@1' => "\\set a random(1, 4)\n"
	  . "SELECT columnar.set_options('c', order_by => ARRAY(SELECT unnest(keys[:a : 3]))) "
	  . "FROM (VALUES (ARRAY['body', 'balance', 'id DESC'])) k (keys);",
	'vacuum@1' => "\\set cut random(1, 4) / 4\nVACUUM (TRUNCATE :cut) c;",
	'compact@1' => "SELECT columnar.compact('c');\n"
	  . "SELECT require(count(*) = 0, min(problem)) FROM columnar.verify('c');");

sub start_clients
{
	my ($node, $clients, $seed, $output, @names) = @_;
	my @files = map { ('-f', $server->basedir . "/$_") } @names;
	return IPC::Run::start(
		[
			'pgbench', '-n', "-c$clients", '-T4', "--random-seed=$seed", '--max-tries=1000', @files,
			$node->connstr('postgres')
		],
		'>&', $output);
}

sub count_chunks
{
	my ($table) = @_;
	return $server->safe_psql('postgres',
		"SELECT 'SELECT count(*) FROM ' || reltoastrelid::regclass FROM pg_class WHERE relname = '$table' \\gexec");
}

append_to_file($server->basedir . '/' . s/@.*//r, "$scripts{$_}\n") for keys %scripts;
for my $round (1 .. (is_long() ? 60 : 3))
{
	my ($written, $read);
	my $killed = $round % 2 == 0;
	my $writers = start_clients($server, 5, $round, \$written, sort keys %scripts);
	my $readers = start_clients($standby, 1, $round, \$read, 'read');

	if ($killed)
	{
		sleep 3;
		$server->stop('immediate');
	}
	my $succeeded = $writers->finish;
	$readers->finish;
	$server->start if $killed;

	unlike($written, qr/ERROR/, "round $round: no statement fails");
	ok($succeeded, "round $round: the writers finish") or diag $written unless $killed;
	unlike($read, qr/ERROR(?!.*conflict with recovery)/, "round $round: the standby gives heap's answers");
	twins_agree($server, "round $round");
	indexes_agree($server, "round $round");
	is($server->safe_psql('postgres', 'SELECT sum(balance) FROM c'), 0, "round $round: transfers add up");
	is(count_chunks('c'), count_chunks('h'), "round $round: no chunk is lost or left behind");
	$server->wait_for_catchup($standby, 'replay', $server->lsn('flush'));
	twins_agree($standby, "round $round, standby");
	indexes_agree($standby, "round $round, standby");
}

done_testing();
