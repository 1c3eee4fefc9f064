# Maintenance of rows that are large but compress well takes memory by a limit, not by the table,
# even if that has no TOAST table.
use strict;
use warnings;

use Events qw(start_server);
use Test::More;
use Twins qw(both configure twins_agree without_toast);

my $server = start_server('main');
configure($server, 'autovacuum = off', 'columnar.auto_compact = off', 'shared_buffers = 16MB',
	'default_toast_compression = lz4');

sub sql
{
	my ($sql) = @_;
	return $server->safe_psql('postgres', $sql);
}

sub fits_in_memory
{
	my ($statement, $what, $megabytes) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $status = sql("$statement; SELECT pg_read_file('/proc/self/status')");
	my %kilobytes = $status =~ /(VmHWM|VmSize|RssShmem):\s*(\d+)/g;
  SKIP:
	{
		# It maps terabytes, and keeps freed memory.
		skip 'AddressSanitizer is loaded', 1 if $kilobytes{VmSize} > 2**30;
		cmp_ok(($kilobytes{VmHWM} - $kilobytes{RssShmem}) / 1024, '<', $megabytes // 110, "$what: megabytes");
	}
}

my $create = q{
	DROP TABLE IF EXISTS c, h;
	CREATE TABLE c (id int PRIMARY KEY) USING columnar;
} . without_toast('c', 'body text') . q{
	CREATE TABLE h (LIKE c) USING heap;
};

# One delta page points to all these rows.
sub one_by_one
{
	my ($rows) = @_;
	return both(
		qq{DO \$\$ BEGIN FOR i IN 1..$rows LOOP
		INSERT INTO @ VALUES (i, repeat(md5(i::text), 65536));
		END LOOP; END \$\$}) . both('DELETE FROM @ WHERE id % 10 = 2');
}

sql($create . one_by_one(100));
fits_in_memory('VACUUM c', 'VACUUM');
is(sql("SELECT delta_rows, stripes > 1 FROM columnar.stats('c')"), '0|t', 'one page makes several stripes');
my $stripes = "SELECT string_agg(ctid::text, '') FROM c; SELECT * FROM columnar.stripes('c')";
my $before = sql($stripes);
is(sql("VACUUM c; $stripes"), $before, 'which then stay as they are');
twins_agree($server, 'after VACUUM');
fits_in_memory('VACUUM FULL c', 'VACUUM FULL');
fits_in_memory('CREATE TEMP TABLE copy USING columnar AS TABLE c', 'a load');

sql(    $create
	  . "SELECT columnar.set_options('c', bloom_columns => '{body}');"
	  . both('INSERT INTO @ SELECT i, CASE WHEN i % 3 > 0 THEN repeat(md5(i::text), 32768) END FROM generate_series(1, 60) i'));
fits_in_memory("SELECT columnar.verify('c')", 'verifying', 45);
is(sql("SELECT count(*) FROM columnar.verify('c')"), 0, 'slices of a vector add up to its zone map');

# The directory's sizes do not include a column that was added later.
sql(    $create
	  . both("INSERT INTO @ SELECT generate_series(1, 1500), 'b'")
	  . both("INSERT INTO @ SELECT generate_series(1501, 3000), 'b'")
	  . both("ALTER TABLE @ ADD extra text DEFAULT repeat('x', 60000)"));
fits_in_memory("SELECT columnar.compact('c')", 'merging rows with a large default');
twins_agree($server, 'after that merge');

sql($create . q{INSERT INTO c SELECT i, CASE WHEN i % 4 > 0 THEN repeat(md5(i::text), 1500) END FROM generate_series(1, 6000) i});
fits_in_memory('ANALYZE c', 'ANALYZE');
is( sql(q{SELECT null_frac, n_distinct FROM pg_stats WHERE tablename = 'c' ORDER BY attname}),
	"0.25|-0.75\n0|-1", 'every row is in the sample');
sql('CREATE INDEX prefix ON c (left(body, 32))');
fits_in_memory('ANALYZE c', 'ANALYZE with an index expression');
is( sql(q{
		SELECT n_distinct < -0.5 FROM pg_stats WHERE tablename = 'prefix';
		SELECT reltuples FROM pg_class WHERE relname = 'c';
		SELECT (histogram_bounds::text::int[])[51] BETWEEN 2000 AND 4000 FROM pg_stats
		WHERE tablename = 'c' AND attname = 'id'}),
	"t\n6000\nt",
	'a smaller sample has real values from all of the table');

sql(q{
	DROP INDEX prefix;
	ALTER TABLE c ADD same int DEFAULT 0;
	CREATE STATISTICS pairs (ndistinct) ON same, body FROM c});
fits_in_memory('ANALYZE c', 'ANALYZE with a statistics object');
my ($pairs) = sql('SELECT n_distinct FROM pg_stats_ext') =~ /(\d+)\D*$/;
cmp_ok($pairs, '>', 1500, 'which tells wide values apart');
is( sql(q{
		DROP STATISTICS pairs;
		CREATE TABLE parent (body text);
		CREATE STATISTICS prefixes ON (left(body, 32)) FROM parent;
		ALTER TABLE c INHERIT parent;
		ANALYZE parent;
		SELECT n_distinct < -0.5 FROM pg_stats_ext_exprs WHERE inherited;
		ALTER TABLE c NO INHERIT parent}),
	't',
	'as does one of a parent by inheritance');

sub create_partitioned
{
	my ($name, $count, $rows, $type, $value) = @_;
	sql("CREATE TABLE $name (part int, body $type) PARTITION BY LIST (part);"
		  . join('', map { "CREATE TABLE $name$_ PARTITION OF $name FOR VALUES IN ($_) USING columnar;" } 1 .. $count)
		  . "INSERT INTO $name SELECT i % $count + 1, $value FROM generate_series(1, $rows) i");
}

create_partitioned('many', 100, 300, 'text', 'repeat(md5(i::text), 32768)');
fits_in_memory('ANALYZE many', 'ANALYZE of many partitions');
create_partitioned('few', 4, 28000, 'int[]', 'array_fill(i, ARRAY[1000])');
is( sql(q{
		ANALYZE few;
		SELECT n_distinct, most_common_freqs[1] < 0.3 FROM pg_stats WHERE tablename = 'few' AND attname = 'part'}),
	'4|t',
	'each partition has its share of a smaller sample');

# A split is interrupted after more and more steps. Then the rows of its first stripe die.
my $interrupted = 0;
for (my $step = 1;; $step += 3)
{
	sql($create . one_by_one(16));
	my ($status) = $server->psql('postgres', "SET columnar.debug_fault_step = $step; SELECT columnar.compact('c')");
	last if $status == 0;
	next if sql("SELECT stripes = 0 OR delta_rows = 0 FROM columnar.stats('c')") eq 't';
	$interrupted++;
	twins_agree($server, "split, stopped at step $step");
	sql(both('DELETE FROM @ WHERE id < 16') . 'VACUUM c');
	twins_agree($server, "split, stopped at step $step and vacuumed");
	last if $interrupted == 2;
}
cmp_ok($interrupted, '>', 0, 'a split was left half done');

done_testing();
