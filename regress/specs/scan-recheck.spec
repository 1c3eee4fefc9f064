# After waiting for another transaction's update, a ColumnarScan rechecks the new row version: as
# the statement's target, as a table joined to it, under FOR UPDATE, and in partitions of which the
# first is pruned as the plan starts.

setup
{
	CREATE TABLE account (id int, balance int, owner text) USING columnar;
	CREATE TABLE bonus (id int, amount int) USING columnar;
	INSERT INTO account SELECT i, i, 'o' || i FROM generate_series(1, 5000) i;
	CREATE TABLE ledger (id int, balance int) PARTITION BY RANGE (id) USING columnar;
	CREATE TABLE ledger_1 PARTITION OF ledger FOR VALUES FROM (1) TO (1000);
	CREATE TABLE ledger_2 PARTITION OF ledger FOR VALUES FROM (1000) TO (3001);
	CREATE TABLE ledger_3 PARTITION OF ledger FOR VALUES FROM (3001) TO (5001);
	INSERT INTO ledger SELECT id, balance FROM account;
	INSERT INTO bonus SELECT i, 2 * i FROM generate_series(1, 5000) i;
}

teardown { DROP TABLE account, bonus, ledger; }

session first
step change
{
	BEGIN;
	UPDATE account SET balance = CASE id WHEN 3000 THEN 0 ELSE 9000 END WHERE id IN (3000, 3001);
	UPDATE ledger SET balance = CASE id WHEN 3000 THEN 0 ELSE 9000 END WHERE id IN (3000, 3001);
}
step commit { COMMIT; }

session second
step update
{
	UPDATE account SET balance = balance + (SELECT max(amount) FROM bonus WHERE id < account.id)
	WHERE id BETWEEN 3000 AND 3002 AND balance > 0
	AND EXISTS (SELECT FROM bonus WHERE id = account.id FOR UPDATE) RETURNING id, balance;
}
step join
{
	UPDATE account a SET balance = balance + amount FROM bonus b
	WHERE a.id = b.id AND a.id BETWEEN 3000 AND 3002 AND balance > 0 RETURNING a.id, balance;
}
step lock
{
	SELECT account, tableoid::regclass FROM account
	WHERE id BETWEEN 3000 AND 3002 AND balance > 0 FOR UPDATE;
}
step partitions
{
	UPDATE ledger SET balance = balance + 1
	WHERE id BETWEEN length(current_user) * 0 + 3000 AND 3002 AND balance > 0 RETURNING id, balance;
}

permutation change update commit
permutation change join commit
permutation change lock commit
permutation change partitions commit
