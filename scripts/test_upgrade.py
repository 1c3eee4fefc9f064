"""Check that pg_upgrade carries a columnar table over, with marks pending and delta rows."""

import argparse
from pathlib import Path

from scripts.postgres import (
    CHECKOUT,
    CommandError,
    Installation,
    Server,
    exit_with,
    run,
    scratch_folder,
)

UNSETTLED = """SELECT delta_rows > 0 AND stripes > 0
    AND (SELECT sum(pending_marks) FROM columnar.stripes('events')) > 0
    FROM columnar.stats('events')"""
MATCHES_TWIN = """SELECT NOT EXISTS (TABLE events EXCEPT ALL TABLE events_heap)
    AND NOT EXISTS (TABLE events_heap EXCEPT ALL TABLE events)
    AND NOT EXISTS (SELECT FROM columnar.verify('events'))"""
OPTIONS = "TABLE columnar.options"
INDEX_IS_CURRENT = """SELECT current_fraction = 1
    AND NOT EXISTS (SELECT FROM columnar.verify(index)) FROM columnar.indexes"""


def expect(server: Server, what: str, query: str, expected: str = "t") -> None:
    if (actual := server.sql(query)) != expected:
        raise CommandError(f"FAILED {what}: {actual}, expected {expected}")
    print(f"ok     {what}")


def installed_server(folder: Path, pg_config: str) -> Server:
    major = run(pg_config, "--version").split()[1].split(".")[0]
    installation = Installation(folder / f"root{major}", pg_config)
    installation.install(build=CHECKOUT / f"build/pg{major}")
    server = Server(installation, folder / major)
    server.create("--data-checksums")  # the default differs between versions
    return server


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old_pg_config")
    parser.add_argument("new_pg_config")
    arguments = parser.parse_args()
    with scratch_folder() as scratch:
        old = installed_server(scratch, arguments.old_pg_config)
        new = installed_server(scratch, arguments.new_pg_config)
        with old.running({}):
            old.sql("CREATE EXTENSION columnar")
            run("psql", "-Xq", "-vON_ERROR_STOP=1", **old.process_options(),
                input=(CHECKOUT / "regress/t/lib/events.sql").read_text())
            old.sql("BEGIN", "DELETE FROM events WHERE id % 3 = 0", "ROLLBACK")
            expect(old, "the table has marks pending and delta rows", UNSETTLED)
            old.sql("CREATE INDEX ON events_heap USING columnstore (columnar.all_columns())")
            options = old.sql(OPTIONS)
            old.stop()

        new.run("pg_upgrade", "--no-sync", "--old-bindir", old.installation.bin,
                "--old-datadir", old.data, "--new-datadir", new.data)

        with new.running({}):
            expect(new, "so it has after the upgrade", UNSETTLED)
            expect(new, "the twin's column index is kept", INDEX_IS_CURRENT)
            expect(new, "its rows are those of its heap twin", MATCHES_TWIN)
            expect(new, "its options are kept", OPTIONS, options)
            for table in ("events", "events_heap"):
                new.sql(f"UPDATE {table} SET amount = 0 WHERE id IN (0, 1, 3, 97, 5001)",
                        f"INSERT INTO {table} VALUES (97), (98) ON CONFLICT DO NOTHING")
            new.sql("SELECT columnar.compact('events')", "VACUUM FREEZE events")
            expect(new, "it can be changed, compacted and frozen", MATCHES_TWIN)
    return 0


if __name__ == "__main__":
    exit_with(main)
