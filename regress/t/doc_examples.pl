# The sql blocks of each page of the manual run without an error, in order, in a fresh database.
use strict;
use warnings;

use Events qw(start_server);
use PostgreSQL::Test::Utils;
use Test::More;

my $server = start_server('main');

for my $page (glob '*.md docs/*.md')
{
	my $examples = join '', slurp_file($page) =~ /^ *```sql\n(.*?)^ *```$/msg;
	next if $examples eq '';

	$server->safe_psql('postgres', 'DROP DATABASE IF EXISTS page (FORCE); CREATE DATABASE page');
	$server->safe_psql('page', 'CREATE EXTENSION columnar')
	  if $examples !~ /CREATE EXTENSION columnar/;
	my ($status, undef, $messages) = $server->psql('page', $examples);
	is($status, 0, $page) or diag $messages;
}

done_testing();
