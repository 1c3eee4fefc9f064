# This library serves a database that still has version 1.0 of the extension, and updates it.
use strict;
use warnings;

use Events qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;

my $server = start_server('main');
$server->safe_psql('postgres', 'CREATE DATABASE old');
$server->safe_psql(
	'old', q{
	CREATE EXTENSION columnar VERSION '1.0';
	CREATE TABLE t USING columnar AS SELECT generate_series(1, 5000) AS n;
	SELECT columnar.set_options('t', compression => 'lz4', order_by => '{n}');
	CREATE VIEW of_options AS SELECT * FROM columnar.options WHERE rel = 't'::regclass;
	CREATE VIEW of_functions AS
	SELECT o.order_by, s.live_rows, (SELECT count(*) > 0 FROM columnar.stripes('t')) AS striped,
		(SELECT count(*) FROM columnar.column_stats('t')) AS columns,
		(SELECT count(*) FROM columnar.verify('t')) AS problems
	FROM columnar.table_options('t') o, columnar.stats('t') s;
	CREATE VIEW of_actions AS SELECT columnar.compact('t')::text, columnar.set_options('t')::text});

sub views_work
{
	my ($when) = @_;
	return is($server->safe_psql('old', 'TABLE of_actions; TABLE of_options; TABLE of_functions'),
		"|\nt|lz4|3|131072|8192|{n}|{}|t\n{n}|5000|t|1|0", "users' views work $when the update");
}

views_work('before');
$server->safe_psql('old', 'ALTER EXTENSION columnar UPDATE');
views_work('after');
is($server->safe_psql('old', 'SELECT rel, live_rows, last_compaction IS NOT NULL FROM columnar.tables'),
	't|5000|t', 'a compaction from before the update is shown');

$server->safe_psql(
	'old', q{
	CREATE TABLE p (n int, m int) PARTITION BY LIST (n) USING columnar
	WITH (columnar.compression = none, columnar.order_by = 'm DESC');
	CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1) WITH (columnar.compression = lz4)});

my $dump = PostgreSQL::Test::Utils::tempdir() . '/old.dump';
$server->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'old' ], 'dump');
$server->safe_psql('postgres', 'CREATE DATABASE restored');
$server->command_ok([ 'pg_restore', '-j2', '-d', 'restored', $dump ], 'restore');
is( $server->safe_psql(
		'restored', q{
		CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
		SELECT rel, compression, order_by FROM columnar.options WHERE rel::text ~ '^p' ORDER BY rel::text}),
	qq{p|none|{"m DESC"}\np1|lz4|{"m DESC"}\np2|none|{"m DESC"}},
	'a restored partitioned table passes on its access method and options');

$server->safe_psql('restored', 'CREATE TABLE bare (n int) PARTITION BY LIST (n) WITH (columnar.order_by = n)');
$server->safe_psql('restored', 'DROP TABLE p, t CASCADE');
$server->safe_psql('restored', 'DROP EXTENSION columnar');
is($server->safe_psql('restored', 'SELECT count(*) FROM pg_seclabel'), 0, 'no option outlasts the extension');

done_testing();
