import csv
import json
import re
import shutil

import pytest

from chinese_ten_agents import tournament
from chinese_ten_agents.arena.tournament_report import nash_differs, tournament_verdict
from chinese_ten_agents.arena.tournament_report import page as report_page
from chinese_ten_agents.text import short_names
from chinese_ten_env import Rules
from tests.browser import PHONE, SCREENS, chromium, open_page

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
        names = page.eval_on_selector_all("#ladder tbody th", "all => all.map((th) => th.title)")
        assert names == list(HOSTILE)
        assert page.inner_text("h1 + p").startswith("<b>x</b> is best, ")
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


@pytest.mark.parametrize("screen", SCREENS, ids=str)
def test_long_names_that_differ_at_one_end_stay_apart_on_a_short_ladder(browser, tmp_path, screen):
    names = [f"{'experiment/' * 4}seed-{n}/last" for n in range(6)] + [
        n + "/long" * 11 for n in "ab"
    ]
    tournament(dict.fromkeys(names, "greedy"), deals=4, out=tmp_path)
    with open_page(browser, (tmp_path / "report.html").as_uri(), screen) as page:
        assert page.inner_text("h1 + p").startswith("No clear winner")
        shown = page.locator("#ladder tbody th").all_inner_texts()
        assert len(set(shown)) == 8
        assert not any("#" in name for name in shown)
        box = page.locator("#ladder").bounding_box()
        assert box["height"] < 1000
        assert box["x"] + box["width"] <= screen["width"]
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
        if screen["width"] > 1000:
            assert page.eval_on_selector(
                ":has(> #cross)", "box => box.scrollWidth <= box.clientWidth"
            )


def test_the_page_says_what_its_figures_are_and_which_to_trust():
    results = tournament(
        ["counter", "greedy", "random"], players=3, mixed=True, remove_luck=True, deals=30
    )
    html = " ".join(report_page(results).split())
    assert "<small>above par " in html
    assert "Wins, ties and seat effects still have it" in html
    assert "They disagree" not in html
    results["ladder"].reverse()
    assert "They disagree here: counter beats" in " ".join(report_page(results).split())


def test_when_the_rating_and_the_pairs_games_disagree_the_verdict_says_both():
    results = tournament(["counter", "greedy", "random"], deals=200)
    names = {entry["agent"]: entry["agent"] for entry in results["ladder"]}
    assert tournament_verdict(results, names).endswith("the gap is real at 95%.")
    assert not nash_differs(results)
    assert "Nash" not in report_page(results)

    own = next(p for p in results["pairs"] if (p["agent"], p["against"]) == ("counter", "greedy"))
    own |= {"ci95": [-0.1, 0.3], "separated": False}
    assert "its own games don't show that it beats greedy" in tournament_verdict(results, names)

    first, second, _ = results["ladder"]
    first["agent"], second["agent"] = "greedy", "counter"
    first["nash_average"], second["nash_average"] = second["nash_average"], first["nash_average"]
    own |= {"separated": True}
    verdict = tournament_verdict(results, names)
    assert verdict.startswith("greedy has the highest rating, ")
    assert f"loses its own games against counter (by {own['margin']:.2f})" in verdict
    assert nash_differs(results)
    assert "Nash" in report_page(results)


def test_long_names_that_differ_in_two_places_keep_both():
    names = [
        f"experiments/december/rate={rate}/transformer-large/with-history/seed-{seed}/last"
        for rate in (0.01, 0.003)
        for seed in (1, 12)
    ]
    for name, short in short_names(names, 28).items():
        assert len(short) <= 28
        assert all(f"{part}/" in short for part in re.findall(r"[\d.]+", name))
