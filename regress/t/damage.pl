# Damage to any page is an error that names the table and the block, without data checksums.
use strict;
use warnings;

use Events qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;
use Twins qw(configure);

use constant BLOCK => 8192;
use constant KIND_OFFSET => 44;
use constant VERSION_OFFSET => 52;
use constant MARKS_OFFSET => 48;

my $server = start_server('main', no_data_checksums => 1);
configure($server, 'autovacuum = off', 'columnar.auto_compact = off');
$server->safe_psql(
	'postgres', q{
	CREATE TABLE t (id int PRIMARY KEY, body text) USING columnar;
	INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 1500) i;
	UPDATE t SET body = 'moved' WHERE id IN (1, 2, 3);
	VACUUM t;
	UPDATE t SET body = 'again' WHERE id = 2;
	DELETE FROM t WHERE id % 100 = 0});
my $file = $server->data_dir . '/' . $server->safe_psql('postgres', "SELECT pg_relation_filepath('t')");
$server->stop;
my $sound = slurp_file($file);

my (%first, %last);
for my $block (0 .. length($sound) / BLOCK - 1)
{
	my $kind = unpack 'S', substr($sound, $block * BLOCK + KIND_OFFSET, 2);
	$first{$kind} //= $block;
	$last{$kind} = $block;
}

# Runs a scan and a load, and verifies, on a file in which some bytes are replaced.
sub with_bytes
{
	my ($offset, $bytes) = @_;
	my $content = $sound;
	substr($content, $offset, length $bytes, $bytes);
	open my $out, '>:raw', $file or die "cannot write $file: $!";
	print {$out} $content;
	close $out or die "cannot write $file: $!";

	$server->start;
	my (undef, $problems, $errors) = $server->psql(
		'postgres', q{
		\set VERBOSITY verbose
		SELECT problem FROM columnar.verify('t');
		CREATE TEMP TABLE copy AS TABLE t;
		SET enable_seqscan = off;
		CREATE TEMP TABLE keyed AS SELECT * FROM t WHERE id = 1;
		SELECT total_bytes AS size FROM columnar.stats('t') \gset}, on_error_stop => 0);
	$server->stop;
	return ($problems, $errors);
}

sub is_reported
{
	my ($block, $what, $problems, $errors) = @_;
	my $message = qr/block $block of columnar table "t" is damaged/;
	like($errors, qr/XX001: $message/, "$what: reading fails");
	like($problems, $message, "$what: verify() reports it");
}

is(join('', with_bytes(0, '')), '', 'the sound file has no problem');
is(join(',', sort keys %first), '1,2,3,4,5,6', 'it has pages of each kind');
for my $kind (sort keys %first)
{
	my $block = $first{$kind};
	my $offset = $block * BLOCK + 60;
	is_reported($block, "a flipped bit in a page of kind $kind",
		with_bytes($offset, substr($sound, $offset, 1) ^ "\x10"));
	is_reported($block, "a zeroed page of kind $kind", with_bytes($block * BLOCK, "\0" x BLOCK));
}
is_reported($last{5}, 'a page of a stripe in the wrong place',
	with_bytes($last{5} * BLOCK, substr($sound, ($last{5} - 1) * BLOCK, BLOCK)));

# An update that copies a column's bytes must not give damaged ones a new checksum.
my $copied = $first{5} + 3;
with_bytes($copied * BLOCK + 4000, substr($sound, $copied * BLOCK + 4000, 1) ^ "\x10");
$server->start;
like(
	($server->psql('postgres', 'BEGIN; ALTER TABLE t ADD added int; UPDATE t SET added = 1'))[2],
	qr/block $copied of columnar table "t" is damaged/,
	'an update of another column fails on a damaged stripe');
$server->stop;

# Replaces bytes in a page, and gives it the checksum that it then needs.
sub with_valid_bytes
{
	my ($block, $offset, $bytes) = @_;
	my $page = substr $sound, $block * BLOCK, BLOCK;
	substr($page, $offset, length $bytes, $bytes);

	use integer;
	my @words = unpack 'L*', $page;
	my $sum = unpack 'q>', 'columnar';
	$sum += $words[$_] * ((2 * $_ + 1) * 0x9E3779B1 & 0xFFFFFFFF) for 3 .. 5, 8 .. $#words;
	substr($page, 24, 8, pack 'q', $sum);
	return with_bytes($block * BLOCK, $page);
}

my $marks = $first{6};
my $bitmap_bytes = unpack 'x6 S', substr $sound, $marks * BLOCK + MARKS_OFFSET, 16;
my $redirects = MARKS_OFFSET + 16 + ($bitmap_bytes + 3 & ~3);
is(join('', with_valid_bytes($marks, 0, '')), '', 'a page with a new checksum is sound');
is_reported($marks, 'a table of links of the wrong size', with_valid_bytes($marks, $redirects + 14, "\x28"));
my $least = unpack 'q', substr $sound, $marks * BLOCK + $redirects, 8;
like(
	(with_valid_bytes($marks, $redirects, pack 'q', $least - 100))[0],
	qr/a root leads to a row of another chain/,
	'verify() reports a redirect that has gone astray');

my $roots = $redirects + unpack 'x12 S', substr $sound, $marks * BLOCK + MARKS_OFFSET, 16;
$least = unpack 'q', substr $sound, $marks * BLOCK + $roots, 8;
like(
	(with_valid_bytes($marks, $roots, pack 'q', $least + 100))[0],
	qr/a root leads to a row of another chain|a row's root does not lead to it/,
	'and a version that names the wrong root');

my (undef, $errors) = with_bytes(VERSION_OFFSET, pack 'L', 99);
like($errors, qr/0A000: columnar table "t" has unknown format version 99/, 'a later format is refused');

# A sorted stripe in one page and with a permutation.
with_bytes(0, '');
$server->start;
$file = $server->data_dir . '/' . $server->safe_psql(
	'postgres', q{
	DROP TABLE t;
	CREATE TABLE t (id int PRIMARY KEY, body text) USING columnar WITH (columnar.order_by = id);
	INSERT INTO t SELECT generate_series(1500, 1, -1);
	SELECT pg_relation_filepath('t')});
$server->stop;
$sound = slurp_file($file);

my ($blob) = grep { unpack('S', substr $sound, $_ * BLOCK + KIND_OFFSET, 2) == 5 } 0 .. length($sound) / BLOCK - 1;
my $stripe = 48 + 16 + 8;
my ($column, $ranks, $positions) = map { $stripe + $_ } unpack 'Q x8 Q Q', substr $sound, $blob * BLOCK + $stripe + 40, 32;
my $first_base = 48 + 2 * 24 + 16;
is_reported($blob, 'a sort key past the columns', with_valid_bytes($blob, $stripe + 40 + 5 * 8, pack 's', 9));
is_reported($blob, 'a position past the rows', with_valid_bytes($blob, $positions + $first_base + 32, pack 'q', 1 << 30));
like((with_valid_bytes($blob, $ranks + $first_base, pack 'q', 1242))[0],
	qr/malformed permutation/, 'verify() reports ranks that do not match the positions');
like((with_valid_bytes($blob, $column + 48 + 2 * 40 + 32, pack 'q', 5))[0],
	qr/outside its zone map/, "verify() reports a vector's wrong zone map");

# A stripe whose list of toasted values has one entry, followed by its pointer.
with_bytes(0, '');
$server->start;
$file = $server->data_dir . '/' . $server->safe_psql(
	'postgres', q{
	TRUNCATE t;
	ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
	INSERT INTO t VALUES (1, repeat('x', 5000)), (2, 'small');
	VACUUM FULL t;
	SELECT pg_relation_filepath('t')});
$server->stop;
$sound = slurp_file($file);

my $at = index $sound, pack 'C C L', 1, 18, 5004;
my ($holder, $pointer) = (int($at / BLOCK), $at % BLOCK);
is_reported($holder, 'a pointer into memory', with_valid_bytes($holder, $pointer + 1, "\x01"));
is_reported($holder, 'a toasted value past the rows', with_valid_bytes($holder, $pointer - 16, pack 'L', 2));
like((with_valid_bytes($holder, $pointer + 14, pack 'L', 2840))[0],
	qr/not its TOAST table/, "verify() reports a pointer into another table's chunks");
like(
	join('', with_valid_bytes($holder, $pointer + 10, pack 'L', 7)),
	qr/^missing chunk number 0.*XX001: missing chunk/s,
	'a value without chunks is reported, and cannot be read');

# A summary of 16 stripes, in the last page.
with_bytes(0, '');
$server->start;
$file = $server->data_dir . '/' . $server->safe_psql(
	'postgres', q{
	DROP TABLE t;
	CREATE TABLE t (id int) USING columnar WITH (columnar.stripe_row_limit = 1000);
	INSERT INTO t SELECT generate_series(1, 16256);
	SELECT pg_relation_filepath('t')});
$server->stop;
$sound = slurp_file($file);

my $summary = length($sound) / BLOCK - 1;
my $list = $stripe + 8 + 16 * 24 + 2 * 4;
is_reported($summary, 'a zeroed summary', with_bytes($summary * BLOCK, "\0" x BLOCK));
is_reported($summary, 'a summary of too many stripes', with_valid_bytes($summary, $stripe, pack 'L', 1 << 30));
is_reported($summary, 'a list of zone maps of the wrong size', with_valid_bytes($summary, $list + 4, pack 'L', 16));
is_reported(0, "a summary's entry of the wrong kind", with_valid_bytes(0, 48 + 48 + 36, "\x03"));
like((with_valid_bytes($summary, $list + 8 + 24, pack 'q', 2))[0],
	qr/summary disagrees with a stripe/, "verify() reports a summary's wrong bound");

# With so few buffers, the rewrite's scan estimates its size.
with_bytes($summary * BLOCK, "\0" x BLOCK);
$server->append_conf('postgresql.conf', 'shared_buffers = 512kB');
$server->start;
is($server->safe_psql('postgres', "VACUUM FULL t; SELECT count(*) FROM t WHERE id > 6; SELECT columnar.verify('t')"),
	16250, 'a rewrite repairs a table whose summary is damaged');

done_testing();
