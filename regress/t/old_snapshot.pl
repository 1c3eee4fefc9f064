# A rewrite keeps the rows of a snapshot that is past old_snapshot_threshold.
use strict;
use warnings;

use Events qw(start_server);
use Test::More;
use Twins qw(configure);

my $server = start_server('main');
plan skip_all => 'the setting was removed in PostgreSQL 17'
  if $server->safe_psql('postgres', 'SHOW server_version_num') >= 170000;
configure($server, 'old_snapshot_threshold = 0', 'autovacuum = off');

for my $command ('VACUUM FULL t', 'CLUSTER t USING t_pkey', 'VACUUM t')
{
	$server->safe_psql(
		'postgres', q{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int PRIMARY KEY) USING columnar;
		INSERT INTO t SELECT generate_series(1, 2000)});

	# The threshold passes a snapshot once a later transaction has taken one.
	local $ENV{OTHER} = $server->connstr('postgres');
	is( $server->safe_psql(
			'postgres', qq{
			BEGIN ISOLATION LEVEL REPEATABLE READ;
			SELECT 1;
			\\! psql -Xq "\$OTHER" -c 'DELETE FROM t WHERE id > 500' -c 'INSERT INTO t VALUES (0)' -c 'DO \$\$ BEGIN PERFORM txid_current(), pg_sleep(0.1); END \$\$' -c '$command'
			SELECT count(*), min(id) FROM t;
			COMMIT;
			SELECT count(*), min(id) FROM t;
			SELECT * FROM columnar.verify('t')}),
		"1\n2000|1\n501|0",
		$command);
}

done_testing();
