"""Check columnar tables and column indexes as the shards of a coordinator and two workers.

The scripts of regress/citus/ run in three schemas: on local heap tables, which give the answers,
on distributed columnar tables, and on distributed heap tables with column indexes.
"""

import argparse
import difflib
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from scripts.citus import Cluster, has_citus, node, running_cluster
from scripts.postgres import (
    CHECKOUT,
    CommandError,
    Installation,
    Server,
    exit_with,
    run,
    scratch_folder,
)
from scripts.run_tests import CRASH

SETTINGS = {
    "fsync": "off",
    "statement_timeout": "2min",
    "client_min_messages": "warning",
    "wal_retrieve_retry_interval": "100ms",
    "wal_receiver_status_interval": "1s",
}
SCHEMAS = {
    "plain": {"method": "heap", "shard": "off", "index": "off"},
    "sharded": {"method": "columnar", "shard": "on", "index": "off"},
    "indexed": {"method": "heap", "shard": "on", "index": "on"},
}
OPTIONS = """SELECT concat_ws(' ', compression, stripe_row_limit, order_by, bloom_columns,
    auto_compact) FROM columnar.table_options('%s')"""
SLOTS = "SELECT slot_name FROM pg_replication_slots WHERE confirmed_flush_lsn IS NOT NULL"
CHOSEN = 'lz4 4000 {shop,"day DESC"} {note} f'


def expect(what: str, actual: object, expected: object = True) -> None:
    if actual != expected:
        difference = difflib.unified_diff(str(expected).splitlines(), str(actual).splitlines(),
                                          "expected", "actual", lineterm="")
        raise CommandError("\n".join([f"FAILED {what}", *difference]))
    print(f"ok     {what}", flush=True)


def refusal(server: Server, *statements: str) -> str:
    try:
        server.sql(*statements)
    except CommandError as error:
        return str(error)
    return ""


def run_script(cluster: Cluster, name: str, schema: str) -> str:
    variables = [f"-v{variable}={value}" for variable, value in SCHEMAS[schema].items()]
    text = (CHECKOUT / f"regress/citus/{name}.sql").read_text()
    return run("psql", "-XqAt", "-vON_ERROR_STOP=1", *variables,
               input=f"SET search_path = {schema};\n{text}",
               **cluster.coordinator.process_options())


def on_shards(cluster: Cluster, table: str, query: str) -> str:
    """The distinct results of a query in which %s stands for a shard."""
    return cluster.coordinator.sql(
        f"SELECT DISTINCT result FROM run_command_on_shards('{table}', $q${query}$q$)")


def compare(cluster: Cluster, script: str, when: str) -> None:
    answers = run_script(cluster, script, "plain")
    for schema in ("sharded", "indexed"):
        expect(f"{schema} tables give heap's answers {when}", run_script(cluster, script, schema),
               answers)


def check_shards(cluster: Cluster, when: str) -> None:
    compare(cluster, "queries", when)
    expect(f"the shards are columnar and have their options {when}",
           on_shards(cluster, "sharded.sale", OPTIONS), CHOSEN)
    expect(f"they verify {when}",
           on_shards(cluster, "sharded.sale", "SELECT count(*) FROM columnar.verify('%s')"), "0")
    cluster.coordinator.sql("VACUUM ANALYZE sharded.sale, indexed.sale")
    for schema, line in (("sharded", "ColumnarOwnScan"), ("indexed", "Column Index: sale_columns")):
        plan = cluster.coordinator.sql(
            "SET citus.explain_all_tasks = on",
            f"EXPLAIN ANALYZE SELECT shop, sum(amount) FROM {schema}.sale GROUP BY 1")
        tasks = plan.split("->  Task")[1:]
        vectorized = bool(tasks) and all("ColumnarAgg" in task and line in task for task in tasks)
        expect(f"each task on {schema} tables is vectorized {when}", vectorized or plan)


def check_options(cluster: Cluster) -> None:
    sql = cluster.coordinator.sql
    sql("CREATE TABLE early (id int, note text) USING columnar"
        " WITH (columnar.compression = none, columnar.order_by = 'note')",
        "SELECT create_distributed_table('early', 'id', shard_count => 2)")
    expect("options from before the distribution reach the shards",
           on_shards(cluster, "early", OPTIONS), "none 131072 {note} {} t")
    sql("ALTER TABLE early RESET (columnar.order_by), SET (fillfactor = 90)")
    expect("so does RESET", on_shards(cluster, "early", OPTIONS), "none 131072 {} {} t")
    sql("SELECT alter_distributed_table('early', shard_count => 3, cascade_to_colocated => false)")
    expect("new shards keep them", on_shards(cluster, "early", OPTIONS), "none 131072 {} {} t")
    sql("SELECT undistribute_table('early')")
    expect("so does a table that is local again", sql(OPTIONS % "early"), "none 131072 {} {} t")

    sql("CREATE TABLE parent (id int, day date) PARTITION BY RANGE (day) USING columnar",
        "SELECT create_distributed_table('parent', 'id', shard_count => 2)",
        "ALTER TABLE parent SET (columnar.order_by = 'day')",
        "CREATE TABLE child PARTITION OF parent DEFAULT")
    expect("a new partition's shards are columnar, with its parent's options",
           on_shards(cluster, "child", OPTIONS), "zstd 131072 {day} {} t")

    sql("CREATE TABLE converted AS SELECT generate_series(1, 100) AS id",
        "SELECT create_distributed_table('converted', 'id', shard_count => 2)",
        "ALTER TABLE converted SET ACCESS METHOD columnar, SET (columnar.compression = lz4)")
    expect("SET ACCESS METHOD converts the shards", on_shards(cluster, "converted", OPTIONS),
           "lz4 131072 {} {} t")
    sql("DROP TABLE early, parent, converted")

    sql("ALTER TABLE sharded.sale SET (columnar.compression = lz4, columnar.bloom_columns = note)",
        "SELECT columnar.set_options('sharded.sale', stripe_row_limit => 4000,"
        " order_by => '{shop,day DESC}', auto_compact => false)",
        "BEGIN", "SELECT columnar.set_options('sharded.sale', 'none')", "ROLLBACK")
    expect("ALTER TABLE and set_options reach every server's copy of the table",
           {server.sql(OPTIONS % "sharded.sale") for server in cluster.servers}, {CHOSEN})
    for call in ("verify('sharded.sale')", "stats('sharded.visit')",
                 "compact('indexed.sale_columns')"):
        expect(f"{call} points to the shards",
               "run_command_on_shards" in refusal(cluster.coordinator, f"SELECT columnar.{call}"))


def shard_on(cluster: Cluster, table: str, worker: Server) -> str:
    return cluster.coordinator.sql(
        f"SELECT min(shardid) FROM citus_shards WHERE table_name = '{table}'::regclass"
        f" AND (nodename, nodeport) = ({node(worker)})")


def move(cluster: Cluster, table: str, mode: str) -> str:
    """The statement that moves a shard from the first worker to the second."""
    source, target = cluster.workers
    return (f"SELECT citus_move_shard_placement({shard_on(cluster, table, source)},"
            f" {node(source)}, {node(target)}, '{mode}')")


@contextmanager
def subscriptions_held_up(server: Server) -> Iterator[None]:
    with subprocess.Popen(["psql", "-XqAt"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, **server.process_options()) as session:
        assert session.stdin and session.stdout
        print("BEGIN; LOCK pg_subscription IN SHARE MODE; SELECT 1;", file=session.stdin,
              flush=True)
        session.stdout.readline()
        yield


def write_during(cluster: Cluster, what: str, statement: str, to_the_end: bool = True) -> None:
    """Change all three schemas alike while the statement runs.

    Until the first round has committed, the statement is held between taking its snapshot and
    subscribing. So that round cannot have waited for it, and reaches the copy only by decoding.
    """
    def write() -> None:
        for schema in SCHEMAS:
            run_script(cluster, "traffic", schema)

    with ThreadPoolExecutor(1) as pool:
        with ExitStack() as stack:
            for worker in cluster.workers:
                stack.enter_context(subscriptions_held_up(worker))
            running = pool.submit(cluster.coordinator.sql, statement)
            while not running.done() and not any(worker.sql(SLOTS) for worker in cluster.workers):
                time.sleep(0.1)
            write()
            unfinished = not running.done()
        while to_the_end and not running.done():
            write()
        running.result()
    expect(f"writes commit during {what}", unfinished)
    check_shards(cluster, f"after {what}")


def check_moves(cluster: Cluster) -> None:
    sql = cluster.coordinator.sql
    sql(*(move(cluster, table, "block_writes") for table in ("sharded.sale", "indexed.sale")))
    check_shards(cluster, "after a move that blocks writes")
    for table in ("sharded.sale", "indexed.sale", "sharded.visit"):
        write_during(cluster, f"a move of {table}", move(cluster, table, "force_logical"))
    write_during(cluster, "a rebalance", "SELECT rebalance_table_shards('sharded.sale',"
                 " rebalance_strategy => 'by_shard_count')")
    expect("it has spread the shards",
           sql("SELECT count(*) FROM citus_shards WHERE table_name = 'sharded.sale'::regclass"
               " GROUP BY nodename"), "2\n2")


def check_split(cluster: Cluster) -> None:
    """Steer round two limits that Citus has on heap too.

    A half that stays on the source gets its key too late for the first round, and a write that
    waits for the end of a split fails.
    """
    source, target = cluster.workers
    if source.sql("SELECT current_setting('output_plugin_libraries', true)"):  # in recent minors
        source.sql("ALTER SYSTEM SET output_plugin_libraries = pgoutput, citus",
                   "SELECT pg_reload_conf()")
    write_during(cluster, "a split", f"""SELECT citus_split_shard_by_split_points(shardid,
            ARRAY[(shardminvalue::int + 500000000)::text], ARRAY[nodeid, nodeid], 'force_logical')
        FROM pg_dist_shard, pg_dist_node WHERE (nodename, nodeport) = ({node(target)})
            AND shardid = {shard_on(cluster, "sharded.sale", source)}""", to_the_end=False)


def check(cluster: Cluster) -> None:
    for schema in SCHEMAS:
        cluster.coordinator.sql(f"CREATE SCHEMA {schema}")
        run_script(cluster, "tables", schema)
    check_options(cluster)
    compare(cluster, "changes", "to changes")
    check_shards(cluster, "after them")
    total = "SELECT shop, sum(amount) FROM {}.sale GROUP BY 1 ORDER BY 1"
    expect("a worker coordinates a query", cluster.workers[0].sql(total.format("sharded")),
           cluster.coordinator.sql(total.format("plain")))
    check_moves(cluster)
    check_split(cluster)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=CHECKOUT, help="the folder to compile in")
    arguments = parser.parse_args()
    with scratch_folder() as scratch:
        installation = Installation(scratch / "root")
        if not has_citus(installation):
            raise CommandError("Set PG_CONFIG to a PostgreSQL that has Citus 13.2 or later.")
        installation.install(build=arguments.build)
        with running_cluster(installation, scratch, SETTINGS) as cluster:
            try:
                check(cluster)
            except CommandError as error:
                tails = [f"{each.folder.name}:\n{each.log_tail()}" for each in cluster.servers]
                raise CommandError("\n".join([str(error), *tails])) from None
            expect("no server crashed",
                   [crash[0] for server in cluster.servers
                    if (crash := CRASH.search(server.log.read_text(errors="replace")))], [])
    return 0


if __name__ == "__main__":
    exit_with(main)
