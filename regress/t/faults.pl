# Each step of a flush, a fold, a compaction and a VACUUM is made to fail in turn. A full disk is
# injected at every step; crashes, cancels and terminations at every step in the long run only.
use strict;
use warnings;

use Events qw(start_server);
use Test::More;
use Twins qw(both configure start_standby twins_agree indexes_agree is_long);

my $server = start_server('primary', allows_streaming => 1);
configure($server, 'restart_after_crash = on', 'autovacuum = off', 'columnar.auto_compact = off',
	'columnar.stripe_row_limit = 1500', 'wal_keep_size = 4GB');
$server->safe_psql('postgres', 'CREATE EXTENSION amcheck');
my $standby = start_standby($server);

my $create = q{
	DROP TABLE IF EXISTS c, h;
	CREATE TABLE c (id int PRIMARY KEY, body text) USING columnar;
	CREATE TABLE h (LIKE c) USING heap;
};
my $fill = both(q{INSERT INTO @ SELECT i, 'b' || i % 50 FROM generate_series(1, 3700) i});
my $stripes = both(q{COPY @ (id) FROM PROGRAM 'seq 3000'}) . 'ANALYZE c;';
my $chains = both(q{UPDATE @ SET body = 'c' WHERE id % 40 = 0}) x 2;
my $churn = $chains . both(q{DELETE FROM @ WHERE id % 3 = 0 AND id < 1700 OR id > 3650})
  . both(q{INSERT INTO @ VALUES (0, repeat('wide', 3000))});

# What comes first, the statement that fails, and how many page changes to step over at a time.
my %operations = (
	'first write' => [ '', q{INSERT INTO @ VALUES (1, repeat('wide', 3000))} ],
	'flush' => [
		both(q{INSERT INTO @ VALUES (0)}),
		q{COPY @ (id) FROM PROGRAM 'seq 2200'}
	],
	'fold' => [
		$fill . both(q{DELETE FROM @ WHERE id % 2 = 0 AND id <= 810}),
		q{DELETE FROM @ WHERE id % 100 = 1 AND id < 600}
	],
	'split' => [
		$fill . "BEGIN;\n" . both(q{DELETE FROM @ WHERE id % 2 = 0 AND id <= 810}),
		q{UPDATE @ SET body = 'u' WHERE id IN (1, 101, 201)}
	],
	'chain' => [ $fill . $chains . 'VACUUM c;', q{UPDATE @ SET body = 'u' WHERE id IN (40, 41)} ],
	'bulk update' => [ $stripes, q{UPDATE @ SET body = 'u' WHERE id % 9 > 0 AND id + 0 < 1500} ],
	'bulk delete' => [ $stripes, q{DELETE FROM @ WHERE id % 3 > 0} ],
	'bulk insert' => [ $stripes . 'ALTER TABLE c DROP CONSTRAINT c_pkey;', q{INSERT INTO @ TABLE @} ],
	'compaction' => [ $fill . $churn, q{SELECT columnar.compact('c')} ],
	'merge' => [
		$fill . both(q{DELETE FROM @ WHERE id % 3 > 0}) . "ALTER TABLE c SET (columnar.order_by = 'body DESC');",
		q{SELECT columnar.compact('c')}
	],
	'shrink' => [
		"ALTER TABLE c SET (columnar.order_by = body);\n"
		  . "BEGIN; INSERT INTO c SELECT -i, repeat('x', 1900) FROM generate_series(1, 24) i ON CONFLICT DO NOTHING; ROLLBACK;\n" x 4
		  . $fill . both(q{DELETE FROM @ WHERE id = 3000}) . 'VACUUM (TRUNCATE off) c;',
		q{VACUUM c}
	],
	'summary' => [
		"SET columnar.stripe_row_limit = 1000; ALTER TABLE c DROP CONSTRAINT c_pkey;\n"
		  . both(q{INSERT INTO @ SELECT generate_series(1, 16300)}),
		q{SELECT columnar.compact('c')}
	],
	'vacuum' => [ $fill . $churn . both(q{DELETE FROM @ WHERE id > 1000}), q{VACUUM c} ]);

# Returns whether the fault struck.
sub run_with_fault
{
	my ($name, $fault, $step) = @_;
	my ($before, $statement) = @{ $operations{$name} };
	my $arm = "SET columnar.debug_fault = $fault; SET columnar.debug_fault_step = $step;\n";
	my $sql = $statement =~ /@/ ? "BEGIN; $arm" . both($statement) . 'COMMIT;' : "$arm$statement;";
	my ($status, undef, $errors) = $server->psql('postgres', $create . $before . $sql);

	return 0 if $status == 0;
	like($errors, qr/injected fault|canceling|terminating|closed the connection/,
		"$name, $fault at step $step: fails for that reason");
	return 1;
}

sub check_after_fault
{
	my ($what, $thorough) = @_;

	# Without a query, since writing one to a psql that was refused could break the pipe.
	$server->poll_query_until('postgres', undef, '') or die 'the server did not come back';
	twins_agree($server, $what);
	if ($thorough)
	{
		$server->wait_for_catchup($standby, 'replay', $server->lsn('flush'));
		twins_agree($standby, "$what, standby");
		indexes_agree($server, $what);
	}

	# Emptying the table shows that VACUUM finds whatever the fault leaked.
	is( $server->safe_psql(
			'postgres', q{
			DO $$ BEGIN PERFORM columnar.compact('c'); END $$;
			SELECT count(*) FROM ((TABLE c EXCEPT ALL TABLE h) UNION ALL (TABLE h EXCEPT ALL TABLE c)) d;
			SELECT * FROM columnar.verify('c');
			DELETE FROM c;
			VACUUM c;
			SELECT pg_relation_size('c') <= 4 * 8192}),
		"0\nt",
		"$what: is cleaned up");
}

srand(4);
for my $name (sort keys %operations)
{
	my $steps = 0;
	while (run_with_fault($name, 'disk_full', $steps + 1))
	{
		$steps++;
		check_after_fault("$name, disk full at step $steps", is_long());
	}
	cmp_ok($steps, '>', 3, "$name has several steps");

	for my $fault (qw(crash crash_unflushed cancel terminate))
	{
		for my $step (is_long() ? 1 .. $steps : 1 + int rand $steps)
		{
			run_with_fault($name, $fault, $step);
			check_after_fault("$name, $fault at step $step", 1);
		}
	}
}

# The rows of a part die while an interrupted merge has left it covered by the new stripe.
for (my $step = 1; run_with_fault('merge', 'disk_full', $step); $step++)
{
	$server->safe_psql('postgres', both('DELETE FROM @ WHERE id <= 1500') . 'VACUUM c');
	twins_agree($server, "rows deleted after a compaction that stopped at step $step");
}

done_testing();
