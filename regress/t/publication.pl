# Columnar tables are published: to a columnar subscriber, from there on to a heap one, and to wal2json.
use strict;
use warnings;

use Events qw(start_server digest);
use JSON::PP qw(decode_json);
use Test::More;

my $server = start_server('main', allows_streaming => 'logical');
$server->append_conf(
	'postgresql.conf', join "\n", 'logical_decoding_work_mem = 64kB',
	'max_worker_processes = 16', 'max_logical_replication_workers = 8', "wal_consistency_checking = ''");

# Recent minor versions load only the output plugins that a setting names.
$server->append_conf('postgresql.conf', "output_plugin_libraries = 'pgoutput, wal2json'")
  if $server->safe_psql('postgres', "SELECT current_setting('output_plugin_libraries', true) IS NOT NULL") eq 't';
$server->stop;
$server->start;

my $tables = q{
	CREATE TABLE orders (id int PRIMARY KEY, amount numeric, body text);
	CREATE TABLE log (id int, note text);
	ALTER TABLE log REPLICA IDENTITY FULL;
	CREATE SCHEMA shop;
	CREATE TABLE shop.items (id int PRIMARY KEY, name text);
	CREATE TABLE people (id int PRIMARY KEY, name text, secret text);};
my %methods = (source => 'columnar', middle => 'columnar', sink => 'heap');
for my $database (sort keys %methods)
{
	$server->safe_psql('postgres', "CREATE DATABASE $database");
	$server->safe_psql($database,
		"CREATE EXTENSION columnar; SET default_table_access_method = $methods{$database}; $tables");
}
$server->safe_psql($_, "CREATE TABLE visits (id int PRIMARY KEY, ms int) USING $methods{$_}") for qw(middle sink);
$server->safe_psql(
	'source', q{
	CREATE TABLE visits (id int PRIMARY KEY, ms int) PARTITION BY RANGE (id) USING columnar;
	CREATE TABLE early PARTITION OF visits FOR VALUES FROM (MINVALUE) TO (100);
	CREATE TABLE late (ms int, id int NOT NULL) USING columnar;
	ALTER TABLE visits ATTACH PARTITION late DEFAULT;
	CREATE FUNCTION noise(n int) RETURNS text
	RETURN (SELECT string_agg(md5((i + n)::text), '') FROM generate_series(1, 1500) i);

	INSERT INTO orders SELECT i, i * 0.5, CASE WHEN i % 1000 = 0 THEN noise(i) END FROM generate_series(1, 3000) i;
	INSERT INTO log SELECT i % 50, nullif('n' || i % 3, 'n0') FROM generate_series(1, 200) i;
	INSERT INTO shop.items SELECT i, 'item ' || i FROM generate_series(1, 10) i;
	INSERT INTO people SELECT i, 'person ' || i, 'hidden' FROM generate_series(1, 20) i;
	INSERT INTO visits SELECT i, i % 7 FROM generate_series(1, 200) i;
	CREATE PUBLICATION middle FOR TABLE orders, log, visits, TABLES IN SCHEMA shop
		WITH (publish_via_partition_root = true);
	CREATE PUBLICATION some_people FOR TABLE people (id, name) WHERE (id % 2 = 0)});
$server->safe_psql('middle', 'CREATE PUBLICATION sink FOR ALL TABLES');

# Within one server, a subscription cannot create its own slot.
sub subscribe
{
	my ($database, $publisher, $publications) = @_;
	my $address = $server->connstr($publisher) =~ s/'/''/gr;
	$server->safe_psql($publisher, "SELECT pg_create_logical_replication_slot('$database', 'pgoutput')");
	$server->safe_psql(
		$database, "CREATE SUBSCRIPTION $database CONNECTION '$address' PUBLICATION $publications
		WITH (create_slot = false, streaming = on)");
	$server->wait_for_subscription_sync(undef, undef, $database);
}

sub is_replicated
{
	my ($what) = @_;
	my $digests = sub {
		my ($database, $people) = @_;
		my $all = join ' UNION ALL ', map { "SELECT '$_' || t::text FROM $_ t" } qw(orders log shop.items visits);
		return digest($server, $database, "($all UNION ALL SELECT p::text FROM $people p)");
	};
	my $expected = $digests->('source', '(SELECT id, name, NULL FROM people WHERE id % 2 = 0)');
	for my $database (qw(middle sink))
	{
		$server->wait_for_catchup($database, 'replay', $server->lsn('flush'));
		is($digests->($database, 'people'), $expected, "$what, in the $database");
	}
}

subscribe('middle', 'source', 'middle, some_people');
subscribe('sink', 'middle', 'sink');
is_replicated('initial copy');

$server->safe_psql(
	'source', q{
	UPDATE orders SET amount = 7 WHERE id % 500 = 0;
	UPDATE orders SET id = -id WHERE id IN (9, 2000);
	INSERT INTO orders VALUES (1, 1, noise(1)), (0, 0, noise(0)) ON CONFLICT (id) DO UPDATE SET body = excluded.body;
	DELETE FROM log WHERE id = 3;
	UPDATE log SET note = noise(id) WHERE id = 4;
	UPDATE log SET id = 60 WHERE id = 4;
	DELETE FROM shop.items WHERE id > 8;
	UPDATE people SET id = id + 101 WHERE id < 5;
	UPDATE visits SET id = id + 1000 WHERE id % 30 = 0});
is_replicated('single changes, through a row filter and between partitions');

$server->safe_psql(
	'source', q{
	BEGIN;
	INSERT INTO orders SELECT i, i, CASE WHEN i % 700 = 0 THEN noise(i) END FROM generate_series(4001, 7000) i;
	SAVEPOINT undone;
	DELETE FROM orders WHERE id < 2500;
	ROLLBACK TO undone;
	UPDATE orders SET amount = -1 WHERE id % 7 = 0;
	TRUNCATE visits;
	INSERT INTO visits VALUES (1, 1);
	COMMIT;
	VACUUM FULL orders;
	DELETE FROM orders WHERE id BETWEEN 100 AND 300});
is_replicated('a streamed transaction and a rewrite');
ok($server->poll_query_until('postgres', 'SELECT bool_and(stream_txns > 0) FROM pg_stat_replication_slots'),
	'both servers streamed');

sub wal2json_changes
{
	my ($method) = @_;
	my $lines = $server->safe_psql(
		'postgres', qq{
		SELECT FROM pg_create_logical_replication_slot('json', 'wal2json', temporary => true);
		CREATE TABLE t (id int PRIMARY KEY, tags text[], props jsonb) USING $method;
		INSERT INTO t VALUES (1, '{a,NULL}', '{"n": 1.50}'), (2, NULL, NULL);
		UPDATE t SET id = 3 WHERE id = 1;
		DELETE FROM t WHERE id = 2;
		ALTER TABLE t REPLICA IDENTITY FULL;
		UPDATE t SET tags = '{}';
		TRUNCATE t;
		DROP TABLE t;
		SELECT data FROM pg_logical_slot_get_changes('json', NULL, NULL, 'format-version', '2',
			'include-transaction', 'false', 'include-pk', 'true');
		SELECT FROM pg_drop_replication_slot('json')});
	return [ map { decode_json($_) } grep { /\S/ } split /\n/, $lines ];
}

SKIP:
{
	skip "wal2json is installed only for Debian's server", 2
	  unless -e $server->config_data('--pkglibdir') . '/wal2json.so';
	my $changes = wal2json_changes('columnar');
	is(join('', map { $_->{action} } @$changes), 'IIUDUT', 'wal2json reads each change');
	is_deeply($changes, wal2json_changes('heap'), 'and says what it says for heap');
}

done_testing();
