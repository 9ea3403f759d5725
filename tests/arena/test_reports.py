import csv
import json
import shutil

import pytest

from chinese_ten_agents import tournament
from chinese_ten_env import Rules
from tests.browser import PHONE, chromium, open_page

HOSTILE = {
    "<b>x</b>": "counter",
    "=1+1": "greedy",
    '"><script>throw 1</script>{{ 7 * 7 }}': "greedy",
    "@撿紅點,\n": "random",
}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    out = tmp_path_factory.mktemp("report")
    return out, tournament(HOSTILE, deals=200, rules=Rules(must_capture=True), out=out)


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def test_the_json_is_what_the_function_returns(report):
    out, results = report
    assert json.loads((out / "results.json").read_text()) == results


def test_the_csv_has_every_pair_and_no_formula(report):
    out, results = report
    with open(out / "results.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["margin"]) for row in rows] == [pair["margin"] for pair in results["pairs"]]
    names = {f"'{name}" if name[0] in "=@" else name for name in HOSTILE}
    assert {row["agent"] for row in rows} == {row["against"] for row in rows} == names


def test_the_page_shows_the_results_and_names_as_text(report, browser):
    out, results = report
    with open_page(browser, (out / "report.html").as_uri()) as page:
        assert page.locator("#ladder tbody th").all_text_contents() == list(HOSTILE)
        assert page.locator("b, script, [src], link[rel=stylesheet]").count() == 0
        assert f"{results['ladder'][0]['rating']:+.2f}" in page.inner_text("#ladder")
        assert page.locator("#cross .unclear").all_inner_texts()[0].startswith("≈ +0.00")
        assert page.locator("#cross .unclear").count() == 2
        shades = page.locator("#cross .ahead").evaluate_all(
            "cells => cells.map(cell => getComputedStyle(cell).backgroundColor)"
        )
        assert len(set(shades)) == 3
        assert f"{results['seats'][1]['margin']:+.2f}" in page.inner_text("#seats")
        assert "must_capture: True" in page.inner_text("#settings")


def test_the_page_fits_a_phone(report, browser):
    with open_page(browser, (report[0] / "report.html").as_uri(), PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_terminal_shows_the_ladder_with_names_as_text(cli):
    shutil.copy("mine.py", "[b]x\x1b[0m.py")
    agents = ("greedy", "greedy", "[b]x\x1b[0m.py:hoarder")
    run = cli("tournament", *agents, "--deals", 20, "--workers", 1, "--out", "[i]out")
    assert run.status == 0
    assert "[b]x\\x1b[0m.py:hoarder" in run.out
    assert "Not separated: greedy from greedy #2" in run.out
    assert "[i]out/report.html" in run.out
