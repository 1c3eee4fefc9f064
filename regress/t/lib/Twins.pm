# Servers with a columnar table "c" and its heap twin "h", for tests of faults and concurrency.
package Twins;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use Test::More;

our @EXPORT_OK = qw(both configure start_standby twins_agree indexes_agree is_long without_toast);

sub is_long
{
	return $ENV{COLUMNAR_TEST_LONG};
}

# The statement once for each twin, which it names as @.
sub both
{
	my ($sql) = @_;
	return join '', map { ($sql =~ s/@/$_/gr) . ";\n" } qw(h c);
}

# Adds columns so that the table gets no TOAST table, as in release 1.0.
sub without_toast
{
	my ($table, @columns) = @_;
	return "BEGIN; LOCK $table IN SHARE UPDATE EXCLUSIVE MODE; ALTER TABLE $table "
	  . join(', ', map { "ADD $_" } @columns) . '; COMMIT;';
}

sub configure
{
	my ($server, @settings) = @_;
	$server->append_conf('postgresql.conf', join "\n", @settings);

	# A restart would run the server's binary directly, and so bypass a sanitizer's wrapper.
	$server->stop;
	$server->start;
}

sub start_standby
{
	my ($primary, @settings) = @_;
	my $standby = PostgreSQL::Test::Cluster->new('standby');
	$primary->backup('standby');
	$standby->init_from_backup($primary, 'standby', has_streaming => 1);
	$standby->append_conf('postgresql.conf', join "\n", @settings);
	$standby->start;
	return $standby;
}

sub twins_agree
{
	my ($server, $what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($heap, @columnar) = split /\n/, $server->safe_psql(
		'postgres', both('SELECT count(*), sum(hashtextextended(t::text, 0)) FROM @ t') . q{
		SET enable_seqscan = off;
		SELECT count(*), sum(hashtextextended(t::text, 0)) FROM c t WHERE id > -1000000000;
		SELECT * FROM columnar.verify('c')});
	return is("@columnar", "$heap $heap", "$what: equals heap by scan and by index, and verifies");
}

# Needs the extension amcheck.
sub indexes_agree
{
	my ($server, $what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (undef, undef, $errors) = $server->psql('postgres',
		"SELECT bt_index_check(indexrelid, true) FROM pg_index WHERE indrelid = 'c'::regclass");
	return is($errors, '', "$what: every row is in every index");
}

1;
