"""Open connections to the engines.

Each engine is driven through its own command-line client over a pipe and timed by the same clock,
so neither needs a driver and both pay the same overhead.
"""

import csv
import subprocess
import time
from pathlib import Path
from typing import Any, TypeVar

from scripts.postgres import CommandError, Server

Rows = list[list[str]]
SessionType = TypeVar("SessionType", bound="Session")
END = "-- end of answer"
THREADS = 2
QUERY_CANCELED = "57014"


class QueryError(CommandError):
    """A statement failed, and the session is still usable."""


class QueryTimeout(QueryError):
    """A statement was cancelled."""


class Session:
    """A client that prints CSV. After each statement, `closing` makes it print END and a state."""

    def __init__(self, command: list[str], closing: str, **options: Any) -> None:
        self.closing = closing
        self.client = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            text=True, errors="replace", **options,
        )

    def __enter__(self: SessionType) -> SessionType:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.client.terminate()
        self.client.communicate()

    def timed(self, statement: str) -> tuple[float, Rows]:
        """Run one statement. Return the seconds until its last row arrived, and the rows."""
        assert self.client.stdin and self.client.stdout
        lines: list[str] = []
        started = time.perf_counter()
        self.client.stdin.write(f"{statement.rstrip().rstrip(';')};\n{self.closing}\n")
        self.client.stdin.flush()
        for line in self.client.stdout:
            if line.startswith(END):
                seconds = time.perf_counter() - started
                if (state := line.split()[-1]) != "00000":
                    failure = QueryTimeout if state == QUERY_CANCELED else QueryError
                    raise failure("".join(lines).strip())
                return seconds, [row or [""] for row in csv.reader(lines)]
            lines.append(line)
        raise CommandError(f"the connection was lost in: {statement[:300]}\n{''.join(lines)}")

    def rows(self, statement: str) -> Rows:
        return self.timed(statement)[1]

    def number(self, query: str) -> float:
        return float(self.rows(query)[0][0])

    def execute(self, *statements: str) -> float:
        """Run the statements in turn, and return the seconds that they took."""
        return sum(self.timed(statement)[0] for statement in statements)


def connect_postgres(server: Server, database: str) -> Session:
    return Session(
        ["psql", "-Xqt", "--csv", "-d", database], f"\\echo {END} :SQLSTATE",
        **server.process_options(PGOPTIONS="-c client_min_messages=error"),
    )


def connect_duckdb(program: str, file: Path) -> Session:
    """DuckDB's client is told to exit on an error, so an answer that ends is a success."""
    session = Session(
        [program, "-init", "/dev/null", "-batch", "-bail", "-csv", "-noheader", "-nullvalue", "",
         str(file)], f".print {END} 00000",
    )
    # All but the first give a query the meaning that it has in PostgreSQL.
    session.execute(f"SET threads = {THREADS}", "SET integer_division = true",
                    "SET TimeZone = 'UTC'",
                    "SET default_null_order = 'nulls_last_on_asc_first_on_desc'")
    return session


def literal(text: object) -> str:
    """The text as an SQL string constant."""
    return "'" + str(text).replace("'", "''") + "'"
