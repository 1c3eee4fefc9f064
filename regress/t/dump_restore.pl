# Dumps and template databases keep a table's rows, access method and options.
use strict;
use warnings;

use Events qw(start_server create_events digest options is_sound_table);
use Test::More;

my $server = start_server('main');
my $folder = $server->basedir;
$server->safe_psql('postgres', 'CREATE DATABASE source');
$server->safe_psql('source', 'CREATE EXTENSION columnar');
create_events($server, 'source');
my $rows = digest($server, 'source', 'events_heap');
my $options = options($server, 'source');
is($options, 'zstd|5|20000|{at}|{kind}|f', 'the options are set');

sub is_copy
{
	my ($database) = @_;
	is_sound_table($server, $database, 'events', $rows, $database);
	is(options($server, $database), $options, "$database: options");
	is( $server->safe_psql(
			$database, 'SET enable_seqscan = off; SELECT amount FROM events WHERE id = 5001'),
		'-1250.25',
		"$database: index");
}

# Dumps the source and restores it into a new database, after running SQL there.
sub dump_and_restore
{
	my ($database, $setup, $dump, $restore) = @_;
	$server->safe_psql('postgres', "CREATE DATABASE $database");
	$server->safe_psql($database, $setup);
	$server->command_ok([ 'pg_dump', '--no-sync', @$dump, '-f', "$folder/$database", 'source' ],
		"$database: dumps");
	$server->command_ok([ @$restore, '-d', $database, "$folder/$database" ], "$database: restores");
}

my @pg_restore = ('pg_restore', '--exit-on-error');
my $extension = 'CREATE EXTENSION columnar';

dump_and_restore('whole', '', ['-Fc'], [ @pg_restore, '--single-transaction' ]);
is_copy('whole');
dump_and_restore('one_table', $extension, [qw(-Fc -t events)], \@pg_restore);
is_copy('one_table');
dump_and_restore('in_parallel', '', [qw(-Fd -j2)], [ @pg_restore, '-j2' ]);
is_copy('in_parallel');

$server->safe_psql('postgres', 'CREATE DATABASE plain');
$server->command_ok([ qw(pg_dump --no-sync -f), "$folder/plain.sql", 'source' ], 'plain: dumps');
$server->command_ok([ qw(psql -X -v ON_ERROR_STOP=1 -d plain -f), "$folder/plain.sql" ],
	'plain: restores');
is_copy('plain');

for my $strategy (qw(wal_log file_copy))
{
	$server->safe_psql('postgres', "CREATE DATABASE $strategy TEMPLATE source STRATEGY $strategy");
	is_copy($strategy);
	$server->safe_psql($strategy,
		q{DELETE FROM events WHERE id > 100; SELECT columnar.compact('events')});
	is($server->safe_psql($strategy, 'SELECT count(*) FROM events'), 100, "$strategy: changes");
}
is_copy('source');

# A restore of one heap table has no reason to load the library, or to have the extension.
$server->safe_psql('source', 'ALTER TABLE events SET ACCESS METHOD heap');
dump_and_restore('heap_whole', '', ['-Fc'], \@pg_restore);
is(digest($server, 'heap_whole', 'events'), $rows, 'heap_whole: rows');
dump_and_restore('heap_table', '', [qw(-Fc -t events)], \@pg_restore);
is(digest($server, 'heap_table', 'events'), $rows, 'heap_table: rows');

done_testing();
