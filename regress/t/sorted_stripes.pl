# The worker sorts a filled table beside its users, VACUUM then shortens the file, and a standby
# reads on through both.
use strict;
use warnings;

use Events qw(start_server);
use Test::More;
use Twins qw(both configure start_standby twins_agree indexes_agree);

my $server = start_server('primary', allows_streaming => 1);
configure($server, 'autovacuum = off', 'wal_consistency_checking = generic', 'max_prepared_transactions = 1',
	'columnar.worker_naptime = 20', 'columnar.worker_idle_timeout = 100', 'columnar.compact_delta_rows = 1000000',
	'columnar.stripe_row_limit = 3000');
$server->safe_psql(
	'postgres', q{
	CREATE EXTENSION amcheck;
	CREATE TABLE c (id int PRIMARY KEY, body text) USING columnar;
	CREATE TABLE h (LIKE c) USING heap;
} . both(q{INSERT INTO @ SELECT i, md5(i::text) FROM generate_series(1, 12000) i}) . 'VACUUM c');
my $standby = start_standby($server, 'max_standby_streaming_delay = -1', 'hot_standby_feedback = on');
my $sorted = "SELECT sorted_fraction > 0.99 FROM columnar.table_status('c')";
my $index = "SELECT pg_relation_filenode('c_pkey'), pg_relation_size('c_pkey'), sum(hashtid(ctid) # id) FROM c";

# A prepared transaction holds the locks of a reader and a writer throughout.
my $before = $server->safe_psql('postgres', $index);
$server->safe_psql(
	'postgres', q{
	BEGIN; SELECT FROM c WHERE id = 1 FOR UPDATE; LOCK c IN ROW EXCLUSIVE MODE; PREPARE TRANSACTION 'open';
	ALTER TABLE c SET (columnar.order_by = 'body DESC')});
ok($server->poll_query_until('postgres', $sorted), 'setting order_by has the worker sort the table');
is($server->safe_psql('postgres', "COMMIT PREPARED 'open'; $index"), $before, 'TIDs and the index stay');
indexes_agree($server, 'sorted');

# Reads part of a cursor on the standby, and the rest after it has replayed the statements.
sub read_across
{
	my ($settings, @statements) = @_;
	my $primary = $server->connstr('postgres');
	my $commands = join ' ', map { qq{-c "$_"} } @statements, 'SELECT pg_switch_wal()';
	$server->wait_for_catchup($standby);
	my $rows = $standby->safe_psql(
		'postgres', qq{
		BEGIN; $settings;
		DECLARE rows NO SCROLL CURSOR FOR SELECT id, body FROM c;
		FETCH 1500 FROM rows;
		\\set lsn `psql -XqAt "$primary" $commands | tail -n 1`
		SELECT set_config('test.lsn', :'lsn', true) AS lsn \\gset
		DO \$\$ BEGIN
			WHILE pg_last_wal_replay_lsn() < current_setting('test.lsn')::pg_lsn LOOP
				PERFORM pg_sleep(0.01);
			END LOOP;
		END \$\$;
		FETCH ALL FROM rows});
	return join "\n", sort split /\n/, $rows;
}

my $all = join "\n", sort split /\n/, $server->safe_psql('postgres', 'TABLE h');
for my $custom (qw(on off))
{
	my @sorts = map { ("ALTER TABLE c SET (columnar.order_by = '$_')", "SELECT columnar.compact('c')") } 'id DESC', 'body';
	ok(read_across("SET columnar.enable_custom_scan = $custom", @sorts) eq $all,
		"a standby's scan returns each row once while stripes are sorted again, custom scans $custom");
}

# A reader's lock keeps the file from being cut, which would wait for the cursor on the standby.
$server->safe_psql(
	'postgres', q{
	ALTER TABLE c SET (columnar.auto_compact = off);
	BEGIN; INSERT INTO c SELECT -i, md5(i::text) FROM generate_series(1, 15000) i; PREPARE TRANSACTION 'filler';
	ALTER TABLE c SET (columnar.order_by = 'body DESC');
	SELECT columnar.compact('c');
	ROLLBACK PREPARED 'filler';
	VACUUM (TRUNCATE off) c;
	BEGIN; LOCK c IN ACCESS SHARE MODE; PREPARE TRANSACTION 'reader'});
ok( read_across('', 'VACUUM c', 'BEGIN; INSERT INTO c SELECT -i, md5(i::text) FROM generate_series(1, 20000) i; ROLLBACK') eq $all,
	'and while they move to the front of the file, and their pages are reused');
$server->safe_psql('postgres', "COMMIT PREPARED 'reader'; VACUUM c");

# Enough delta pages for several leaves of the directory, and then a mark page.
$server->safe_psql(
	'postgres', both(
		q{INSERT INTO @ SELECT i, repeat(md5(i::text), 60) FROM generate_series(20001, 21800) i ON CONFLICT DO NOTHING})
	  . both(q{INSERT INTO @ SELECT i, md5(i::text) FROM generate_series(30001, 33000) i})
	  . both(q{DELETE FROM @ WHERE id % 1000 = 0}));
my $size = "SELECT pg_relation_size('c')";
my $loaded = $server->safe_psql('postgres', $size);
$server->safe_psql('postgres', 'VACUUM c');
$server->wait_for_catchup($standby, 'replay', $server->safe_psql('postgres', 'SELECT pg_switch_wal()'));
$server->stop('immediate');
$server->start;
for my $node ($server, $standby)
{
	cmp_ok($node->safe_psql('postgres', $size), '<', $loaded / 4, $node->name . ': the file is short');
	twins_agree($node, $node->name);
	indexes_agree($node, $node->name);
}

done_testing();
