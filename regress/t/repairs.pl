# The manual's remedies work, on tables that are put into the states which they are for.
use strict;
use warnings;

use Events qw(start_server digest);
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(configure without_toast);

my $server = start_server('main');
configure($server, 'autovacuum = off', 'columnar.auto_compact = off');

my $large = q{(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 999) i)};

sub remedy
{
	my ($page, $lead) = @_;
	my ($sql) = slurp_file("docs/$page.md") =~ /\Q$lead\E\s*```pgsql\n(.*?)```/s or die "$page.md lacks: $lead";
	return $sql;
}

for my $methods ([qw(heap columnar)], [qw(columnar heap)])
{
	my ($own, $default) = @$methods;
	$server->safe_psql(
		'postgres', qq{
		CREATE TABLE repacked USING $own AS SELECT i AS id, 'b' || i AS body FROM generate_series(1, 3000) i;
		CREATE TABLE copy USING $default AS TABLE repacked});
	my $rows = digest($server, 'postgres', 'repacked');
	my $oid = $server->safe_psql('postgres', "CREATE SCHEMA repack; SELECT 'repacked'::regclass::oid");
	my $copy = "CREATE TABLE repack.table_$oid USING %s AS TABLE repacked WITH NO DATA";
	like(
		($server->psql('postgres', 'SELECT FROM repacked; ' . sprintf $copy, $default))[2],
		qr/pg_repack would give table "repacked" a file of another access method/,
		"pg_repack's $default copy of a $own table is refused");
	is($server->psql('postgres', sprintf "$copy; DROP SCHEMA repack CASCADE", $own), 0, "a $own copy is not");

	# This is what pg_repack goes on to do to the catalog.
	$server->safe_psql(
		'postgres', q{
		UPDATE pg_class a SET relfilenode = b.relfilenode FROM pg_class b
		WHERE (a.relname, b.relname) IN (('repacked', 'copy'), ('copy', 'repacked'));
		DROP TABLE copy});
	$server->safe_psql('postgres', remedy('operations', "For a $own table that got a $default file:"));
	is(digest($server, 'postgres', 'repacked'), $rows, "a $own table with a $default file gets its rows back");
	is( $server->safe_psql(
			'postgres', qq{
			INSERT INTO repacked VALUES (0, $large);
			SELECT amname FROM pg_am JOIN pg_class ON relam = pg_am.oid WHERE relname = 'repacked';
			ALTER TABLE repacked SET ACCESS METHOD $default;
			DROP TABLE repacked}),
		$own,
		'and its access method');
}

$server->safe_psql(
	'postgres', 'CREATE TABLE converted () USING columnar;' . without_toast('converted', 'body text') . q{
	UPDATE pg_class SET relam = (SELECT oid FROM pg_am WHERE amname = 'heap') WHERE relname = 'converted'});
my $insert = "INSERT INTO converted VALUES ($large)";
like(($server->psql('postgres', $insert))[2], qr/row is too big/, 'a heap table without a TOAST table');
$server->safe_psql('postgres', remedy('operations', 'any other heap table:'));
is($server->psql('postgres', $insert), 0, 'gets one');

# The monitoring query is not stopped by a table that it cannot open.
local $ENV{OTHER} = $server->connstr('postgres');
is( $server->safe_psql(
		'postgres', q{
		CREATE TABLE shared USING columnar AS SELECT 1;
		CREATE TEMP TABLE private USING columnar AS SELECT 1;
		\! psql -XqAt "$OTHER" -c 'SET ROLE pg_monitor' -c 'SELECT rel, live_rows FROM columnar.options, columnar.stats(rel)'
	}),
	'shared|1',
	"monitoring passes over another session's temporary table");

done_testing();
