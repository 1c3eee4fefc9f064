# Scans through a column index keep their snapshots, and take part in serializable transactions,
# while the index is refreshed and dropped.

setup
{
	CREATE TABLE duty WITH (autovacuum_enabled = off) AS SELECT i AS id, true AS present FROM generate_series(1, 2) i;
	CREATE INDEX duty_columns ON duty USING columnstore (columnar.all_columns()) WITH (auto_compact = off);
}
teardown { DROP TABLE duty; }

session a
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step a_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step a_plan { EXPLAIN (COSTS OFF) SELECT id FROM duty WHERE present; }
step a_read { SELECT id FROM duty WHERE present; }
step a_leave { UPDATE duty SET present = false WHERE id = 1; }
step a_commit { COMMIT; }

session b
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step b_read { SELECT id FROM duty WHERE present; }
step b_leave { UPDATE duty SET present = false WHERE id = 2; }
step b_commit { COMMIT; }
step b_vacuum { VACUUM (TRUNCATE off) duty; }
step b_refresh { SELECT columnar.compact('duty_columns'); }
step b_drop { DROP INDEX CONCURRENTLY duty_columns; }

# Write skew, found by the reader's lock and by the reader's look at a changed tuple.
permutation b_vacuum a_plan a_serializable b_serializable a_read b_read a_leave b_leave a_commit b_commit
permutation b_vacuum a_serializable b_serializable a_read a_leave b_leave b_read a_commit b_commit

# The old snapshot's row is no longer in the stripe.
permutation a_repeatable a_read b_leave b_refresh a_read a_commit a_read

permutation a_repeatable a_read b_drop a_read a_commit a_plan
