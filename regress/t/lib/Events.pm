# Servers, and the tables of events.sql, for tests that copy or move columnar tables.
package Events;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(start_server create_events digest options is_sound_table);

sub start_server
{
	my ($name, %init) = @_;
	my $server = PostgreSQL::Test::Cluster->new($name);
	$server->init(%init);
	$server->start;
	$server->safe_psql('postgres', 'CREATE EXTENSION columnar');
	return $server;
}

sub create_events
{
	my ($server, $database) = @_;
	$server->safe_psql($database, slurp_file('regress/t/lib/events.sql'));
}

# Stands for every row of the table, in any order.
sub digest
{
	my ($server, $database, $table) = @_;
	return $server->safe_psql($database,
		"SELECT count(*), sum(hashtextextended(t::text, 0)) FROM $table t");
}

sub options
{
	my ($server, $database) = @_;
	return $server->safe_psql(
		$database, q{
		SELECT compression, compression_level, stripe_row_limit, order_by, bloom_columns, auto_compact
		FROM columnar.options WHERE rel = 'events'::regclass});
}

# Asserts that the table is columnar, has the rows that the digest stands for, and verifies.
sub is_sound_table
{
	my ($server, $database, $table, $digest, $what) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $method = $server->safe_psql($database,
		"SELECT amname FROM pg_am JOIN pg_class c ON relam = pg_am.oid WHERE c.oid = '$table'::regclass");
	is($method, 'columnar', "$what: access method");
	is(digest($server, $database, $table), $digest, "$what: rows");
	is($server->safe_psql($database, "SELECT * FROM columnar.verify('$table')"), '', "$what: verifies");
}

1;
