# A table and a column index that were stored in format 2 open whole. The fixture is never written
# again: if this test fails, the change needs a new format version and a migration.
#
# COLUMNAR_WRITE_FIXTURE names a folder in which to store such a fixture, for a new format.
use strict;
use warnings;

use Archive::Tar;
use Events qw(start_server);
use File::Basename qw(basename);
use PostgreSQL::Test::Utils;
use Stored qw(start_to_store stored_commit_log start_with_stored);
use Test::More;

use constant FIRST_OID => 100_000;

my $server = start_server('main');
my $files = $server->data_dir . '/base/5';
my @tables = qw(stored indexed sorted shifted ranges);
my $changes = slurp_file('regress/fixtures/format-2-rows.sql');

sub answer
{
	my ($sql) = @_;
	return $server->safe_psql('postgres', $sql);
}

$server->append_conf('postgresql.conf', "autovacuum = off\ncolumnar.auto_compact = off");
$server->stop;
system_or_bail('pg_resetwal', '-o', FIRST_OID, $server->data_dir);
$server->start;
answer(slurp_file('regress/fixtures/format-2-tables.sql'));

if (my $folder = $ENV{COLUMNAR_WRITE_FIXTURE})
{
	my $archive = Archive::Tar->new;

	$server->stop;
	start_to_store($server);
	answer($changes);
	$server->stop;
	$archive->add_data(basename($_), slurp_file($_)) for glob "$files/1000??{,_vm}";
	$archive->write("$folder/format-2.tar.gz", COMPRESS_GZIP) or die $archive->error;
	append_to_file("$folder/format-2.xact", stored_commit_log($server));
	plan skip_all => 'the fixture was written';
}

answer(
	qq{
	CREATE EXTENSION amcheck;
	CREATE SCHEMA twin @{[ map { "CREATE TABLE $_ (LIKE public.$_)" } @tables ]};
	ALTER TABLE twin.ranges SET (fillfactor = 98);
	SET search_path = twin;
	$changes});
$server->stop;
my $archive = Archive::Tar->new('regress/fixtures/format-2.tar.gz');
for my $name ($archive->list_files)
{
	unlink "$files/$name";
	append_to_file("$files/$name", $archive->get_content($name));
}
my ($version, $summaries) = map { unpack $_, $archive->get_content(FIRST_OID) } 'x52 L', 'x12 S';
start_with_stored($server, 'regress/fixtures/format-2.xact');

is($version, 2, 'the table is in format 2');
cmp_ok($summaries, '>', 96, 'its meta page lists summaries');
is( answer(
		q{
		SELECT string_agg(DISTINCT e, ' ') FROM columnar.column_stats('stored'), unnest(encodings) e;
		SELECT delta_rows > 0, sorted_fraction > 0.9 FROM columnar.tables WHERE rel = 'stored'::regclass;
		SELECT bool_or(pending_marks > 0) FROM columnar.stripes('stored');
		SELECT string_agg(DISTINCT pg_column_compression(body), ' ') FROM stored;
		SELECT order_by, bloom_columns, stripe_row_limit FROM columnar.options WHERE rel = 'stored'::regclass}),
	"bit-packing constant delta dictionary fields raw run-length scaled symbols toast\n"
	  . "t|t\nt\npglz\n{\"shop DESC\"}|{note}|1000",
	'it has the new encodings, delta rows, sorted stripes, pending marks, toasted values and options');
my $plan = answer('EXPLAIN ANALYZE SELECT count(note) FROM indexed');
like($plan, qr/Blocks $_: [1-9]/, "the column index has blocks $_")
  for 'Proved by Visibility Map', 'Proved by LSN', 'Checked by Tuple', 'Not in Index';

# Each takes another way to the stored bytes.
my %queries = (
	'a scan' => 'SELECT count(*), sum(hashtextextended(t::text, 0)) FROM stored t',
	'the B-tree' => 'SET enable_seqscan = off; SET columnar.enable_custom_scan = off;'
	  . ' SELECT md5(string_agg(t::text, $$$$ ORDER BY id)) FROM stored t WHERE id > -1000',
	'summaries' => q{SELECT count(*), sum(id) FROM stored WHERE day = '2026-03-01'},
	'the sort order' => 'SELECT count(*), sum(id) FROM stored WHERE shop = 7',
	'fields' => q{SELECT props #>> '{client,name}', sum((props ->> 'price')::numeric) FROM stored
		WHERE (props ->> 'n')::int < 1500 GROUP BY 1 ORDER BY 1},
	'the column index' => 'SELECT note, sum(id), max(md5(body)) FROM indexed GROUP BY 1 ORDER BY 1',
	'stripes with holes, and an overflow row' => 'SELECT count(*), sum(hashtextextended(t::text, 0)) FROM sorted t',
	'zone maps of vectors' => 'SELECT count(*), sum(id), sum(n) FROM sorted WHERE shop = 30',
	'fields with exceptions' => q{SELECT props ->> 'n', count(*), count(props -> 'n') FROM sorted GROUP BY 1 ORDER BY 1},
	'links of one distance' => 'SET enable_seqscan = off; SET columnar.enable_custom_scan = off;'
	  . ' SELECT count(*), sum(n) FROM shifted WHERE id > 0',
	"the column index's summary" => 'SELECT part, count(*), sum(n) FROM ranges WHERE part < 3 GROUP BY 1 ORDER BY 1');

sub is_whole
{
	my ($what) = @_;
	is(answer($queries{$_}), answer("SET search_path = twin; $queries{$_}"), "$what: rows by $_")
	  for sort keys %queries;
	is( answer(
			q{
			SELECT v.* FROM unnest('{stored,sorted,shifted,indexed_columns,ranges_columns}'::regclass[]) r, columnar.verify(r) v;
			SELECT bt_index_check('stored_id', true), bt_index_check('shifted_pkey', true)}),
		'|',
		"$what: verifies");
}

is_whole('as stored');
answer("UPDATE $_ SET note = 'later' WHERE id % 4 = 0; DELETE FROM $_ WHERE id % 7 = 0; VACUUM $_")
  for qw(stored indexed twin.stored twin.indexed);
answer("UPDATE $_ SET n = n + 1; VACUUM $_") for map { ($_, "twin.$_") } qw(sorted shifted ranges);
is_whole('changed and vacuumed');

done_testing();
