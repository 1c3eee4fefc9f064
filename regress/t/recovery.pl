# Standbys, point-in-time recovery, wal_level = minimal, unlogged tables and prepared transactions.
use strict;
use warnings;

use Events qw(start_server digest);
use PostgreSQL::Test::Cluster;
use Test::More;
use Twins qw(both configure start_standby twins_agree indexes_agree);

my $create = q{
	CREATE EXTENSION amcheck;
	CREATE TABLE c (id int PRIMARY KEY, body text) USING columnar;
	CREATE TABLE h (LIKE c INCLUDING INDEXES) USING heap;
} . both(q{INSERT INTO @ SELECT i, md5(i::text) FROM generate_series(1, 20000) i});

my $server = start_server('primary', allows_streaming => 1, has_archiving => 1);
configure($server, 'autovacuum = off', 'columnar.auto_compact = off', 'max_prepared_transactions = 500');
$server->safe_psql('postgres', $create);
my $standby = start_standby($server, 'max_standby_streaming_delay = 0');

like(
	$standby->safe_psql('postgres', 'EXPLAIN SELECT count(*) FROM c WHERE id % 2 = 0'),
	qr/ColumnarAgg.*ColumnarScan/s,
	'a standby runs vectorized plans');

# Holds a snapshot on the standby while the primary runs two statements.
sub under_standby_snapshot
{
	my ($change, $maintenance) = @_;
	my $primary = $server->connstr('postgres');
	$change =~ tr/\n/ /;
	$server->wait_for_catchup($standby);
	my (undef, $rows, $errors) = $standby->psql(
		'postgres', qq{
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		SELECT count(*) FROM c;
		\\set lsn `psql -XqAt "$primary" -c "$change" -c "$maintenance" -c "SELECT pg_switch_wal()" | tail -n 1`
		SELECT set_config('test.lsn', :'lsn', true) AS lsn \\gset
		DO \$\$ BEGIN
			WHILE pg_last_wal_replay_lsn() < current_setting('test.lsn')::pg_lsn LOOP
				PERFORM pg_sleep(0.01);
			END LOOP;
		END \$\$;
		SELECT count(*) FROM c});
	return $errors || $rows;
}

is(under_standby_snapshot(both('DELETE FROM @ WHERE id > 19000'), 'SELECT'),
	"20000\n20000", 'a standby keeps its snapshot across deletes');
$server->safe_psql('postgres', 'VACUUM c');
like(under_standby_snapshot(both('DELETE FROM @ WHERE id > 18000'), "SELECT columnar.compact('c')"),
	qr/conflict with recovery/, 'folding cancels a snapshot that would miss the rows');
like(under_standby_snapshot(both('INSERT INTO @ VALUES (0)'), "SELECT columnar.compact('c')"),
	qr/conflict with recovery/, 'freezing cancels a snapshot that would see the rows');
$server->safe_psql('postgres', both('UPDATE @ SET body = id WHERE id % 9 = 0') . 'VACUUM c');
like(under_standby_snapshot(both('UPDATE @ SET body = -id WHERE id % 18 = 0'), "SELECT columnar.compact('c')"),
	qr/conflict with recovery/, 'moving a redirect cancels a snapshot that needs the version before');
$server->wait_for_catchup($standby);
twins_agree($standby, 'standby');
indexes_agree($standby, 'standby');

$server->safe_psql('postgres', 'CREATE UNLOGGED TABLE local USING columnar AS SELECT 1 AS id');
$server->wait_for_catchup($standby);
is($standby->safe_psql('postgres', 'SELECT o.rel FROM columnar.options o, columnar.stats(o.rel) s'),
	'c', 'monitoring on a standby passes over unlogged tables');
like(
	($standby->psql('postgres', "SELECT columnar.stats('local')"))[2],
	qr/cannot access temporary or unlogged relations during recovery/,
	'which it refuses to open');
$server->safe_psql('postgres', 'DROP TABLE local');

my $earlier = digest($server, 'postgres', 'h');
$server->safe_psql('postgres',
	"SELECT pg_create_restore_point('earlier'); DELETE FROM c; VACUUM c; TRUNCATE h; SELECT pg_switch_wal()");
$server->poll_query_until('postgres', "SELECT count(*) = 0 FROM pg_ls_archive_statusdir() WHERE name ~ 'ready'");
my $restored = PostgreSQL::Test::Cluster->new('restored');
$restored->init_from_backup($server, 'standby', has_restoring => 1, standby => 0);
$restored->append_conf('postgresql.conf',
	"recovery_target_name = earlier\nrecovery_target_action = promote\narchive_mode = off");
$restored->start;
$restored->poll_query_until('postgres', 'SELECT NOT pg_is_in_recovery()');
is(digest($restored, 'postgres', 'c'), $earlier, 'point-in-time recovery stops where it should');
$restored->safe_psql('postgres', both('UPDATE @ SET id = -id WHERE id % 3 = 1') . 'VACUUM c');
twins_agree($restored, 'changed after recovery');
indexes_agree($restored, 'changed after recovery');
$restored->stop;

# More lockers of one row than a mark page holds, which must survive an update and a crash.
$server->safe_psql('postgres', both('INSERT INTO @ VALUES (1), (2)')
	  . join('', map { "BEGIN; SELECT FROM c WHERE id = 1 FOR KEY SHARE; PREPARE TRANSACTION 'p$_';" } 1 .. 450)
	  . both("UPDATE @ SET body = 'u' WHERE id = 1")
	  . 'CREATE UNLOGGED TABLE u USING columnar AS TABLE c; VACUUM c');
$server->stop('immediate');
$server->start;
my $free_rows = 'SELECT id FROM c ORDER BY id FOR UPDATE SKIP LOCKED';
$server->safe_psql('postgres', join '', map { "COMMIT PREPARED 'p$_';" } 2 .. 450);
is($server->safe_psql('postgres', "VACUUM c; $free_rows"), 2, 'the first of many locks outlives a crash');
$server->safe_psql('postgres', "ROLLBACK PREPARED 'p1'");
is($server->safe_psql('postgres', $free_rows), "1\n2", 'the row is free once every locker has ended');
twins_agree($server, 'after the lockers');
indexes_agree($server, 'after the lockers');
is($server->safe_psql('postgres', 'INSERT INTO u VALUES (7); SELECT id FROM u'),
	7, 'a crash empties an unlogged table');
$standby->stop;
$server->stop;

my $minimal = start_server('minimal');
configure($minimal, 'wal_level = minimal', 'max_wal_senders = 0', 'wal_skip_threshold = 0');
$minimal->safe_psql('postgres', "BEGIN; $create" . both('DELETE FROM @ WHERE id % 7 = 0') . 'COMMIT');
$minimal->safe_psql('postgres', both('UPDATE @ SET body = NULL WHERE id % 5 = 0'));
$minimal->stop('immediate');
$minimal->start;
twins_agree($minimal, 'wal_level = minimal');
indexes_agree($minimal, 'wal_level = minimal');

done_testing();
