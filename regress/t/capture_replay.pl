# The records for logical decoding replay as nothing: on a standby, after a crash and under pg_rewind.
use strict;
use warnings;

use Events qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(both configure start_standby twins_agree);

my $primary = start_server('primary', allows_streaming => 'logical', extra => ['--data-checksums']);
configure($primary, 'autovacuum = off', 'columnar.auto_compact = off', 'wal_keep_size = 256MB',
	'wal_consistency_checking = all', 'wal_compression = lz4');
$primary->safe_psql(
	'postgres', q{
	CREATE TABLE c (id int PRIMARY KEY, body text) USING columnar;
	CREATE TABLE h (LIKE c INCLUDING INDEXES) USING heap;
	SELECT pg_create_logical_replication_slot('feed', 'test_decoding')});
my $standby = start_standby($primary);

# Writes each kind of record, for keys from a number on.
sub change
{
	my ($server, $first) = @_;
	$server->safe_psql(
		'postgres', join '',
		map { both($_) } "COPY @ (id) FROM PROGRAM 'seq $first @{[$first + 49]}'",
		"INSERT INTO @ VALUES ($first + 50, 'one')",
		"INSERT INTO @ VALUES ($first), ($first + 51) ON CONFLICT (id) DO UPDATE SET body = 'again'",
		"UPDATE @ SET id = -id WHERE id = $first + 1",
		"DELETE FROM @ WHERE id = $first + 2");
}

my $start = $primary->lsn('insert');
change($primary, 100);
$primary->wait_for_catchup($standby);
my $replayer = $standby->safe_psql('postgres', "SELECT pid FROM pg_stat_activity WHERE backend_type = 'startup'");
unlike(slurp_file("/proc/$replayer/maps"), qr/columnar\.so/, 'a standby replays without the library');
twins_agree($standby, 'the standby');

my ($file) = $primary->safe_psql('postgres', "SELECT pg_relation_filenode('c')");
my @waldump = ('pg_waldump', '-p', $primary->data_dir, '-s', $start, '-e', $primary->lsn('flush'));
my ($dump) = run_command(\@waldump);
is( join(' ', $dump =~ m{^rmgr: Heap.* desc: (\w+) .*/$file fork fsm blk 0 FPW$}mg),
	'MULTI_INSERT INSERT UPDATE INSERT HEAP_CONFIRM UPDATE DELETE',
	'pg_waldump describes the records');
my ($blocks) = run_command([ @waldump, '--bkp-details' ]);
unlike($blocks, qr{/$file fork fsm .*compression saved}, 'no time is spent on compressing their images');
like($blocks, qr{fork fsm .*/$file fork main [^\n]*compression saved}s, 'later pages are compressed');

# Truncating the file, and replacing it, meet the block that only replay has made.
$primary->safe_psql('postgres', both('DELETE FROM @') . 'VACUUM c');
change($primary, 200);
$primary->safe_psql('postgres', 'VACUUM FULL c');
change($primary, 300);
my $dropped = $primary->safe_psql(
	'postgres', q{
	CREATE TABLE gone USING columnar AS SELECT 1 AS id;
	SELECT pg_relation_filepath('gone');
	BEGIN; TRUNCATE gone; INSERT INTO gone VALUES (2); TRUNCATE gone; INSERT INTO gone VALUES (3); COMMIT;
	DROP TABLE gone});
$primary->stop('immediate');
$primary->start;
twins_agree($primary, 'after a crash');
is( $primary->safe_psql(
		'postgres', q{
		SELECT count(*) FILTER (WHERE data LIKE 'table public.c:%'), count(*) FILTER (WHERE data LIKE 'table public.h:%')
		FROM pg_logical_slot_get_changes('feed', NULL, NULL)}),
	'216|216',
	'the slot has every change from before the crash');

$primary->wait_for_catchup($standby);
ok(!-e $_->data_dir . "/${dropped}_fsm", $_->name . ' keeps no map of a file that is gone') for $primary, $standby;
$standby->promote;
change($primary, 400);
change($standby, 500);
$standby->safe_psql('postgres', 'CHECKPOINT');
$primary->stop;
command_ok(
	[ 'pg_rewind', '--no-sync', '-D', $primary->data_dir, '--source-server', $standby->connstr('postgres') ],
	'pg_rewind reads the records');
$primary->append_conf('postgresql.conf', 'port = ' . $primary->port);
$primary->enable_streaming($standby);
$primary->start;
change($standby, 600);
$standby->wait_for_catchup($primary);
twins_agree($primary, 'the rewound server');
is($primary->safe_psql('postgres', 'SELECT array_agg(DISTINCT abs(id) / 100) FROM c'),
	'{2,3,5,6}', 'it has the rows of the new timeline');

done_testing();
