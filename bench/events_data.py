"""A year of product events, with the types that applications use. The rows are deterministic."""

import csv
import json
import random
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from hashlib import md5
from pathlib import Path

from bench.harness import Dataset, Harness

ROWS = 5_000_000
START = datetime(2025, 1, 1)
DAYS = 365

COLUMNS = """event_id uuid, ts timestamptz, user_id uuid, name text, url text, referrer text,
    browser text, ip inet, duration interval, amount numeric, props jsonb, tags text[]"""
TABLE = f"""CREATE TABLE events ({COLUMNS})
-- in DuckDB:
CREATE TABLE events ({COLUMNS.replace("inet", "text").replace("jsonb", "json").replace("[]", "")})
"""
DUCKDB_ARRAYS = "ALTER TABLE events ALTER tags TYPE text[] USING translate(tags, '{}', '[]')"

NAMES = "page_view click scroll search add_to_cart sign_in purchase share sign_up error".split()
BROWSERS = "Chrome Safari Firefox Edge Opera Brave".split()
SYSTEMS = "Android Windows iOS macOS Linux".split()
COUNTRIES = "US IN DE BR GB FR JP ID MX CA ES IT PL TR NL".split()
PLANS = "free team business enterprise".split()
SECTIONS = "products blog docs pricing account checkout help careers".split()
WORDS = "red oak desk lamp steel chair wool rug glass shelf linen sofa pine bed clay vase".split()
SOURCES = "search newsletter social partner video".split()
TAGS = "web mobile returning beta trial promo internal vip".split()


def skewed(draw: random.Random, count: int) -> int:
    """A number below `count`, where n is about as likely as 1 / (n + 1)."""
    return int((count + 1) ** draw.random()) - 1


def pick(draw: random.Random, choices: Sequence[str]) -> str:
    return choices[skewed(draw, len(choices))]


@lru_cache(maxsize=None)
def user(number: int) -> tuple[uuid.UUID, str, str, str, str, str]:
    draw = random.Random(number)
    address = ".".join(["10", *(str(draw.randrange(256)) for _ in range(3))])
    return (uuid.UUID(bytes=md5(b"%d" % number).digest()), address,
            pick(draw, BROWSERS), pick(draw, SYSTEMS), pick(draw, COUNTRIES), pick(draw, PLANS))


@lru_cache(maxsize=None)
def page(number: int) -> str:
    draw = random.Random(number)
    host = pick(draw, ["www", "shop", "app"])
    slug = "-".join(draw.sample(WORDS, 2))
    return f"https://{host}.example.com/{pick(draw, SECTIONS)}/{slug}/{number}"


def occasional_properties(draw: random.Random, name: str) -> dict[str, object]:
    """Keys that some kinds of event have, one of mixed types, and thousands of rare ones."""
    found: dict[str, object] = {}
    if name == "search":
        found["query"] = " ".join(draw.sample(WORDS, 2))
    if name in ("add_to_cart", "purchase"):
        found["items"] = [f"sku{skewed(draw, 2000)}" for _ in range(1 + skewed(draw, 4))]
    if draw.random() < 0.2:
        found["variant"] = draw.choice(["a", "b", 1, 2, None])
    if draw.random() < 0.02:
        found[f"flag_{draw.randrange(3000)}"] = True
    return found


def events(rows: int) -> Iterator[tuple[object, ...]]:
    draw = random.Random(1)
    users = 1 + rows // 25
    for row in range(rows):
        regular = draw.random() < 0.3
        user_id, address, browser, system, country, plan = user(
            skewed(draw, users) if regular else draw.randrange(users))
        name = pick(draw, NAMES)
        url = page(skewed(draw, 50_000))
        if draw.random() < 0.15:
            url += f"?utm_source={pick(draw, SOURCES)}&utm_campaign=c{skewed(draw, 200)}"
        properties = {
            "browser": browser, "plan": plan, "load_ms": 50 + skewed(draw, 8000),
            "device": {"os": system, "mobile": system in ("Android", "iOS")},
            "geo": {"country": country}, **occasional_properties(draw, name),
        }
        yield (
            uuid.UUID(int=draw.getrandbits(128), version=4),
            f"{START + timedelta(milliseconds=row * DAYS * 86_400_000 // rows)}+00",
            user_id, name, url, page(skewed(draw, 50_000)) if draw.random() < 0.4 else None,
            browser, address, timedelta(seconds=skewed(draw, 3600)),
            f"{draw.random() * 500:.{draw.randrange(3)}f}" if draw.random() < 0.25 else None,
            json.dumps(properties),
            "{" + ",".join(sorted({pick(draw, TAGS) for _ in range(draw.randrange(4))})) + "}",
        )


def events_dataset(harness: Harness) -> Dataset:
    rows = harness.scaled(ROWS)

    def generate(folder: Path) -> None:
        (folder / "events.sql").write_text(TABLE)
        with open(folder / "events.csv", "w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(events(rows))

    folder = harness.generated(f"events_{rows}", generate)
    return Dataset(folder.name, folder, ["events"], duckdb_changes=[DUCKDB_ARRAYS], icu=True)


def daily_dataset(harness: Harness) -> Dataset:
    """The same rows in a partition for each day."""
    whole = events_dataset(harness)

    def generate(folder: Path) -> None:
        days = [START + timedelta(days=day) for day in range(DAYS + 1)]
        (folder / "events.csv").symlink_to(whole.folder / "events.csv")
        (folder / "events.sql").write_text(";\n".join([
            f"CREATE TABLE events ({COLUMNS}) PARTITION BY RANGE (ts)",
            *(f"CREATE TABLE events_{day:%Y%m%d} PARTITION OF events"
              f" FOR VALUES FROM ('{day}+00') TO ('{following}+00')"
              for day, following in zip(days, days[1:])),
        ]))

    folder = harness.generated(f"{whole.name}_daily", generate)
    return Dataset(folder.name, folder, ["events"], icu=True)
