# Statements that change rows in batches wait, recheck and fail as they do on heap: with heap
# tables the output lacks only what run() reports.

setup
{
	SET columnar.stripe_row_limit = 2000;
	CREATE TABLE account (id int, balance int, owner text) USING columnar;
	CREATE TABLE bonus (id int, amount int) USING columnar;
	DO $$ BEGIN PERFORM columnar.set_options('account', auto_compact => false); END $$;
	INSERT INTO account SELECT i, i, 'o' || i FROM generate_series(1, 6000) i;
	INSERT INTO bonus SELECT i, 2 * i FROM generate_series(1, 6000) i;
	CREATE INDEX ON account (id);
	ANALYZE account, bonus;

	CREATE FUNCTION run(statement text) RETURNS SETOF text LANGUAGE plpgsql AS $$
	DECLARE line text;
	BEGIN
		FOR line IN EXECUTE 'EXPLAIN ANALYZE ' || statement LOOP
			RETURN QUERY SELECT (regexp_matches(line, 'Columnar(?:Update|Delete|HashJoin)|Rows (?:Changed|Not).*'))[1];
		END LOOP;
	END $$;
}

teardown { DROP TABLE account, bonus; DROP FUNCTION run; }

session first
setup { BEGIN; }
step change { UPDATE account SET balance = CASE id WHEN 3900 THEN 0 ELSE 9000 END WHERE id IN (3900, 3901); }
step remove { DELETE FROM account WHERE id = 10; }
step lock { SELECT id FROM account WHERE id = 3900 FOR SHARE; }
step lock_key { SELECT id FROM account WHERE id = 3900 FOR KEY SHARE; }
step later { UPDATE account SET balance = -1 WHERE id = 3950; }
step try_earlier { SELECT id FROM account WHERE id IN (3899, 3950) FOR UPDATE SKIP LOCKED; }
step follow { UPDATE account SET balance = balance * 2 WHERE id = 3000 RETURNING balance; }
step serial_read { SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT balance FROM account WHERE id = 3000; }
step serial_write { INSERT INTO bonus VALUES (0, 0); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
setup { SET enable_indexscan = off; SET enable_bitmapscan = off; }
step begin { BEGIN; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serial { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM bonus; }
step update { SELECT run('UPDATE account SET balance = balance + 1 WHERE balance > 0'); }
step delete { SELECT run('DELETE FROM account WHERE balance BETWEEN 1 AND 5000'); }
step join
{
	SELECT run('UPDATE account a SET balance = balance + amount FROM bonus b WHERE a.id = b.id AND balance > 0');
}
step using { SELECT run('DELETE FROM account a USING bonus b WHERE a.balance = b.amount AND b.id > 9'); }
step merge
{
	SELECT run('MERGE INTO account a USING bonus b ON a.balance = b.id
	            WHEN MATCHED THEN UPDATE SET balance = amount WHEN NOT MATCHED THEN INSERT VALUES (-b.id, 1)');
}
step end { COMMIT; }
step totals { SELECT count(*), sum(balance) FROM account; }

session third
step compact { SELECT columnar.compact('account') IS NULL; }
step remove_locked { DELETE FROM account WHERE id = 3900; }

permutation change update commit totals
permutation change update rollback totals
permutation remove update commit totals
permutation change delete commit totals
permutation change join commit totals
permutation change using commit totals
permutation change merge commit totals
permutation change repeatable update commit end totals

# While it waits, a statement holds the rows before the one that it waits for, and none after it.
permutation lock update try_earlier later commit totals
permutation lock delete try_earlier commit totals
permutation lock_key update commit totals

# Others wait for it, and find the new versions.
permutation begin update follow end commit totals
permutation begin delete follow end commit totals

# A key share lock does not wait for it, and passes to the new version.
permutation begin update lock_key end remove_locked commit totals

# The stripes that it has read from are replaced while it waits.
permutation change update compact commit totals

permutation serial_read serial update serial_write commit end
permutation serial_read serial delete serial_write commit end
