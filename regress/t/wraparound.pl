# Rows stay right while the XID counter goes all the way round and the commit log is truncated.
use strict;
use warnings;

use Events qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(both configure twins_agree);

use constant XIDS_PER_SEGMENT => 1024 * 1024;
use constant SEGMENT_BYTES => 256 * 1024;

my $server = start_server('main');
configure($server, 'autovacuum = off', 'autovacuum_freeze_max_age = 2000000000');
$server->safe_psql(
	'postgres', q{
	ALTER DATABASE template0 ALLOW_CONNECTIONS true;
	CREATE TABLE c (id int PRIMARY KEY, body text) USING columnar;
	CREATE TABLE h (LIKE c INCLUDING INDEXES) USING heap});

# The counter moves to the start of a segment of the commit log, which has to exist.
sub jump_to
{
	my ($xid) = @_;
	my $segment = ($xid % 2**32) / XIDS_PER_SEGMENT;
	$server->stop;
	system_or_bail('pg_resetwal', '-x', $xid % 2**32, '-e', int($xid / 2**32), $server->data_dir);
	append_to_file(sprintf('%s/pg_xact/%04X', $server->data_dir, $segment), "\0" x SEGMENT_BYTES);
	$server->start;
}

for my $round (1 .. 4)
{
	my $first = $round * 10000;
	$server->safe_psql('postgres',
		    both(qq{INSERT INTO @ SELECT i, 'b' FROM generate_series($first, $first + 3000) i})
		  . both(qq{UPDATE @ SET body = 'r$round' WHERE id % 50 = $round})
		  . "SELECT FROM c WHERE id % 9 = 0 FOR SHARE; BEGIN;"
		  . both(qq{INSERT INTO @ SELECT -i, 'no' FROM generate_series($first, $first + 3000) i})
		  . both(q{DELETE FROM @ WHERE id % 2 = 0})
		  . 'ROLLBACK');
	jump_to($round * 1200 * XIDS_PER_SEGMENT);
	$server->safe_psql($_, 'VACUUM FREEZE') for qw(postgres template0 template1);

	is( $server->safe_psql(
			'postgres', "SELECT age(relfrozenxid) < 100, mxid_age(relminmxid) FROM pg_class WHERE relname = 'c'"),
		't|0',
		"round $round: VACUUM advances the table's horizons");
	is($server->safe_psql('postgres', "SELECT count(*) FROM pg_ls_dir('pg_xact')"),
		1, "round $round: the old commit log is gone");
	twins_agree($server, "round $round");
}

done_testing();
