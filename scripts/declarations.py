"""Holds a twin script to the errors and the plan nodes that its comments declare.

Equal output on heap and columnar proves nothing if a statement fails on both by accident, or if
core's executor ran it on both. docs/development.md describes the comments.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

# With these, each plan that ran to its end appears in psql's output, ahead of its rows.
PLAN_SETTINGS = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": "0",
    "auto_explain.log_level": "info",
    "auto_explain.log_format": "json",
    "auto_explain.log_analyze": "on",
    "auto_explain.log_timing": "off",
    "auto_explain.log_nested_statements": "on",
}

PLAN = re.compile(r"^INFO:  duration: .* plan:\n(\{\n(?: .*\n)*\})\n", re.MULTILINE)
PLAN_OR_LINE = re.compile(rf"{PLAN.pattern}|^.*\n", re.MULTILINE)
# Core prints these inside the list of a MERGE's partitions, which is not valid JSON.
MERGE_COUNT = re.compile(r',\n *"Tuples (Inserted|Updated|Deleted|Skipped)": \d+')
ERROR = re.compile(r"(ERROR|FATAL|error): |invalid command \\")
ROW_COUNT = re.compile(r"\(\d+ rows?\)$")
FAILS = re.compile(r"; *-- fails\b:? *(.*)")
RUNS = re.compile(r"(^|;) *-- runs: *(.*)")

DEFAULT_NODES = frozenset({"ColumnarScan"})


@dataclass
class Statement:
    """What psql printed for a line of the script, or for one query that \\gexec made there."""

    number: int  # of the line, on which the statement ends
    text: str
    section_nodes: frozenset[str]
    errors: list[str] = field(default_factory=list)
    nodes: set[str] = field(default_factory=set)  # the vectorized ones that ran
    reads_table: bool = False
    writes_table: bool = False
    returns_rows: bool = False

    def __str__(self) -> str:
        return f"line {self.number}: {self.text.strip()[:150]}"

    def note_plan(self, plan: dict[str, Any]) -> None:
        if "Custom Plan Provider" in plan and plan["Actual Loops"] > 0:
            self.nodes.add(plan["Custom Plan Provider"])
            if plan["Parallel Aware"]:
                self.nodes.add(f"Parallel {plan['Custom Plan Provider']}")
        self.reads_table |= not plan.get("Relation Name", "pg_").startswith("pg_")
        self.writes_table |= plan["Node Type"] == "ModifyTable"
        for child in plan.get("Plans", []):
            self.note_plan(child)

    @property
    def declared_nodes(self) -> frozenset[str]:
        if own := RUNS.search(self.text):
            return node_names(own[2]) if own[1] else frozenset()
        is_query = self.returns_rows and self.reads_table and not self.writes_table
        return self.section_nodes if is_query else frozenset()


def node_names(declaration: str) -> frozenset[str]:
    return frozenset() if declaration == "any plan" else frozenset(re.split(", *", declaration))


def without_plans(output: str) -> str:
    return PLAN.sub("", output)


def read_statements(script: str, output: str) -> list[Statement]:
    """Divide the output at the script's lines, which psql echoes as it reads them."""
    # The data of COPY is not echoed.
    echoed = re.sub(r"(?ims)(\bFROM stdin\b[^\n]*\n)(.*?^\\\.$)",
                    lambda copy: copy[1] + "\n" * copy[2].count("\n"), script)
    unread = [(number, line) for number, line in enumerate(echoed.split("\n"), 1) if line][::-1]
    section = DEFAULT_NODES
    statements = [Statement(0, "", section)]
    for piece in PLAN_OR_LINE.finditer(output):
        line, last = piece[0].rstrip("\n"), statements[-1]
        if piece[1]:
            last.note_plan(json.loads(MERGE_COUNT.sub("", piece[1]))["Plan"])
        elif unread and line == unread[-1][1]:
            if heading := RUNS.match(line):
                section = node_names(heading[2])
            statements.append(Statement(*unread.pop(), section))
        elif ERROR.match(line):
            last.errors.append(line)
        elif ROW_COUNT.match(line):
            last.returns_rows = True
        elif line and last.returns_rows and not FAILS.search(last.text):
            statements.append(Statement(last.number, line, section))
    if unread:
        statements.append(Statement(*unread[-1], section, ["psql never read this line"]))
    return statements


def error_faults(statements: list[Statement]) -> Iterator[str]:
    for statement in statements:
        declared = FAILS.search(statement.text)
        if declared and not statement.errors:
            yield f"{statement}\n  is declared to fail, but did not\n"
        for error in statement.errors:
            if not (declared and declared[1] and declared[1] in error):
                yield f'{statement}\n  lacks "-- fails: PART OF THE MESSAGE" for {error}\n'


def node_faults(statements: list[Statement]) -> Iterator[str]:
    for statement in statements:
        if missing := statement.declared_nodes - statement.nodes:
            yield f"{statement}\n  did not run {listed(missing)}, but {listed(statement.nodes)}\n"
    if not any(statement.declared_nodes for statement in statements):
        yield "No statement of the script has to run a vectorized node.\n"


def listed(nodes: set[str] | frozenset[str]) -> str:
    return ", ".join(sorted(nodes)) or "no vectorized node"


def node_report(statements: list[Statement]) -> str:
    return "".join(f"{each}\n  {listed(each.nodes)}\n" for each in statements if each.reads_table)
