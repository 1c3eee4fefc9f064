# Moves files between servers that share neither their WAL nor their transactions.
package Stored;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(start_to_store stored_commit_log start_with_stored);

# A fixture's transactions come from the start of a commit log segment of their own.
use constant FIRST_XID => 1024 * 1024;
use constant XID_COUNT => 1024;
use constant SEGMENT => 'pg_xact/0001';

sub start_at
{
	my ($server, $xid, $statuses) = @_;
	system_or_bail('pg_resetwal', '-x', $xid, $server->data_dir);
	append_to_file($server->data_dir . '/' . SEGMENT, pack 'a8192', $statuses);
	$server->start;
}

# These three take a stopped server.
sub start_to_store
{
	my ($server) = @_;
	start_at($server, FIRST_XID, '');
}

sub stored_commit_log
{
	my ($server) = @_;
	return substr slurp_file($server->data_dir . '/' . SEGMENT), 0, XID_COUNT / 4;
}

sub start_with_stored
{
	my ($server, $commit_log) = @_;

	# Pages carry LSNs, which must not lie ahead of this server's WAL.
	system_or_bail('pg_resetwal', '-l', '000000010000000100000000', $server->data_dir);
	start_at($server, FIRST_XID + XID_COUNT, slurp_file($commit_log));
}

1;
