"""The tables in the docs are generated from the code.

`python -m tests.env.test_docs` writes them again.
"""

import re
from pathlib import Path

from chinese_ten_env.engine.layout import FIELDS, OBSERVATION_FIELDS, OBSERVATION_SIZE, STATE_SIZE

PAGE = Path(__file__).parents[2] / "docs" / "environment.md"
TABLES = {"observation": OBSERVATION_FIELDS, "state": FIELDS[len(OBSERVATION_FIELDS) :]}


def table(fields):
    rows = ["| field | bytes | shape | meaning |", "|---|---|---|---|"]
    for field in fields:
        span = f"{field.start}:{field.start + field.size}"
        shape = "×".join(map(str, field.shape))
        rows.append(f"| `{field.name}` | {span} | {shape} | {field.meaning} |")
    return "\n".join(rows)


def with_current_tables(page):
    for name, fields in TABLES.items():
        start, end = f"<!-- generated: {name} -->\n", "<!-- end -->"
        page, found = re.subn(f"(?s){start}.*?{end}", f"{start}\n{table(fields)}\n\n{end}", page)
        assert found == 1, f"the page has no place for the {name} table"
    return page


def test_the_layout_tables_are_current():
    page = PAGE.read_text("utf-8")
    assert page == with_current_tables(page)
    assert f"is {OBSERVATION_SIZE:,} bytes" in page
    assert f"returns {STATE_SIZE:,} bytes" in page


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), "utf-8")
