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

my $server = start_server('main', no_data_checksums => 1);
configure($server, 'autovacuum = off', 'columnar.auto_compact = off');
$server->safe_psql(
	'postgres', q{
	CREATE TABLE t (id int, body text) USING columnar;
	INSERT INTO t SELECT i, md5(i::text) FROM generate_series(1, 1500) i;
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

my (undef, $errors) = with_bytes(VERSION_OFFSET, pack 'L', 99);
like($errors, qr/0A000: columnar table "t" has unknown format version 99/, 'a later format is refused');

done_testing();
