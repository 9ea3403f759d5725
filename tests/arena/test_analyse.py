import json
import shlex

import numpy as np
import pytest

from chinese_ten_agents import analyse, evaluate, make_agent
from chinese_ten_agents.analysis.advice import read_position
from chinese_ten_agents.analysis.advice.typed import typed_options
from chinese_ten_agents.analysis.departures import KINDS, Choices
from chinese_ten_env import Game, InputError, Rules, View
from chinese_ten_env.core.cards import is_sweep
from chinese_ten_env.sim.array import GameArray
from tests.browser import PHONE, chromium, open_page


class Planted:
    """The reference, but for the decisions at which `fault(view, its card)` gives another card."""

    def __init__(self, reference, fault, players=2, rules="standard"):
        self.reference, self.fault = make_agent(reference, players, rules), fault

    def act(self, observations, masks, seeds=None):
        cards = self.reference.act(observations, masks, seeds)
        faults = [
            self.fault(View(row), card) for row, card in zip(observations, cards, strict=True)
        ]
        return np.array([c if f is None else f for c, f in zip(cards, faults, strict=True)])


def dearest_discard(view, _):
    return max((c for c in view.legal if not view.matches(c)), key=view.value, default=None)


def least_capture(view, _):
    def worth(card):
        return view.value(card) + max(map(view.value, view.matches(card)))

    return min(filter(view.matches, view.legal), key=worth)


def playing(captures, fault):
    def planted(view, card):
        return (
            fault(view, card)
            if view.pending is None and bool(view.matches(card)) == captures
            else None
        )

    return planted


FAULTS = {
    "which capture": playing(True, least_capture),
    "capture or discard": playing(True, dearest_discard),
    "which discard": playing(False, dearest_discard),
    "which pick": lambda view, _: None if view.pending is None else min(view.legal, key=view.value),
}


def blamed(parts, key):
    assert all(part["margin"] == 0 or part["ci95"][1] < 0 for part in parts)
    return [part[key] for part in parts if part["margin"]]


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_in_one_kind_of_decision_is_blamed_there_alone(kind):
    result = analyse(Planted("counter", FAULTS[kind]), "counter", deals=60, costliest=2)
    assert blamed(result["by_kind"], "kind") == [kind]
    assert [each["kind"] for each in result["costliest"]] == [kind] * 2
    for parts in (result["by_kind"], result["by_turn"]):
        assert sum(part["margin"] for part in parts) == pytest.approx(result["margin"])


@pytest.mark.parametrize(
    ("reference", "players", "rules", "turn"),
    [("ppo~1", 2, "standard", 7), ("counter", 3, "red-frog", 1), ("greedy", 4, "taiwan", 4)],
)
def test_a_fault_at_one_turn_is_blamed_there_alone(reference, players, rules, turn):
    def fault(view, card):
        is_due = view.pending is None and view.rules.hand_size - len(view.hand) + 1 == turn
        return dearest_discard(view, card) if is_due else None

    agent = Planted(reference, fault, players, rules)
    result = analyse(agent, reference, players=players, rules=rules, deals=60, costliest=0)
    assert blamed(result["by_turn"], "turn") == [turn]
    assert len(result["by_turn"]) == 24 // players


@pytest.mark.parametrize(
    ("agent", "reference", "game"),
    [
        pytest.param("greedy", "counter", {}, marks=pytest.mark.slow),
        ("counter", "random", {"rules": "short"}),
        ("counter", "league.toml", {"rules": Rules("short", bottom_card=True), "players": 3}),
    ],
)
def test_the_parts_add_up_to_the_true_margin(folder, agent, reference, game):
    (folder / "league.toml").write_text('agents = ["greedy", "random"]')
    result = analyse(agent, reference, deals=300, costliest=0, **game)
    truth = evaluate(agent, reference, deals=30_000, seed=1, **game)
    assert abs(result["margin"] - truth["margin"]) < 0.75 * np.ptp(result["ci95"])
    assert result["with_luck"]["ci95"] == evaluate(agent, reference, deals=300, **game)["ci95"]


@pytest.mark.parametrize("agent", ["league.toml", "mine.py:dice"])
def test_an_agent_does_not_depart_from_itself(folder, agent):
    (folder / "league.toml").write_text('agents = ["greedy", "random"]')
    result = analyse(agent, agent, deals=8)
    assert (result["margin"], result["ci95"], result["costliest"]) == (0, [0, 0], [])
    assert all(row["agent"] == row["reference"] for row in result["style"])


def test_choosing_the_costliest_does_not_inflate_their_costs():
    """Twins cost nothing, but a random reference's playouts of them differ widely."""

    def twin(view, card):
        twins = [c for c in view.legal if c // 4 == card // 4 and view.value(c) == view.value(card)]
        return next((c for c in twins if c != card), None)

    costs = [
        each["cost"] for each in analyse(Planted("random", twin), "random", deals=60)["costliest"]
    ]
    assert len(costs) == 10
    assert abs(np.mean(costs)) < 0.6


def test_the_style_tells_a_hoarder_from_greedy(folder):
    style = {
        row["habit"]: row
        for row in analyse("mine.py:hoarder", "greedy", deals=20, costliest=0)["style"]
    }
    assert style["passes up a capture"]["reference"] == 0 < style["passes up a capture"]["ci95"][0]
    assert style["makes a smaller capture"]["reference"] == 0
    assert style["leaves a dear card open"]["ci95"][0] > 0


def test_a_capture_counts_with_its_bonus():
    rules = Rules(red_five_bonus=40)
    style = analyse("greedy", "greedy", rules=rules, deals=200, costliest=0)["style"]
    assert {row["habit"]: row["agent"] for row in style}["makes a smaller capture"] == 0


def test_the_workers_change_nothing():
    one, two = (analyse("random", "counter", deals=40, costliest=2, workers=n) for n in (1, 2))
    assert one == two


def random_positions(players, rules, games):
    rng = np.random.default_rng(0)
    for seed in range(games):
        game = Game(players, rules, seed=seed)
        while not game.done:
            yield game.clone()
            game.apply(rng.choice(game.legal_actions()))


def test_the_habits_agree_with_a_plain_reading_of_the_view():
    def habits(view, card):
        def taken(card):
            matches = view.matches(card)
            return matches if is_sweep(card, matches) else sorted(matches, key=view.value)[-1:]

        def gain(card):
            return sum(map(view.value, [card, *taken(card)])) if taken(card) else 0

        table = set(view.table) - set(taken(card)) if taken(card) else {*view.table, card}
        partners = {8 - c.rank if c.rank < 9 else c.rank for c in view.unseen}
        return [
            not taken(card),
            bool(taken(card)) and gain(card) < max(map(gain, view.legal)),
            not taken(card) and view.value(card) > 0,
            any(view.value(c) >= 10 and c.rank in partners for c in table),
        ]

    games = [game for game in random_positions(2, "standard", 12) if game.view().pending is None]
    pairs = np.array([[game.legal_actions()[end] for game in games] for end in (0, -1)])
    found = Choices(GameArray.of(games)).habits(pairs)
    for game, row in zip(games, found, strict=True):
        does = np.array([habits(game.view(), card) for card in game.legal_actions()])
        is_choice = does.any(axis=0) & ~does.all(axis=0)
        assert ([is_choice, is_choice & does[0], is_choice & does[-1]] == row.T).all()


@pytest.mark.parametrize(
    ("players", "rules"), [(2, "standard"), (4, "taiwan"), (3, "main-merah"), (2, "short")]
)
def test_the_options_of_advise_give_the_same_view_again(players, rules):
    dealt = {
        "hands": ["AC AD AH AS 2C 2D 2H 2S 3C 3D 3H 3S", "4C 4D 4H 4S 5C 5D 5H 5S 6C 6D 6H 6S"]
    }
    dealt |= {"table": "KC KD KH KS", "stock": list(range(24, 48))}
    fours = [Game(deal=dealt)] * (rules == "standard")
    for game in (*random_positions(players, rules, 3), *fours):
        words = typed_options(game.view())
        given = {name[2:]: value for name, value in zip(words[::2], words[1::2], strict=True)}
        view = read_position(given | {"players": players, "rules": rules}).view
        assert (view.observation == game.view().observation).all()


def test_the_command_writes_a_page_and_its_commands_replay_the_decisions(cli, folder):
    (folder / "<b>.py").write_text((folder / "mine.py").read_text())
    flags = "--reference", "counter", "--deals", 20, "--costliest", 2, "--json", "a.json"
    run = cli("analyse", "<b>.py:hoarder", *flags, "--out", "a.html", "--workers", 2)
    result = json.loads((folder / "a.json").read_text())
    assert result == analyse("<b>.py:hoarder", "counter", deals=20, costliest=2)
    assert f"hoarder loses {-result['margin']:.2f}" in run.out
    for each in result["costliest"]:
        assert each["command"] in run.out
        assert cli(*shlex.split(each["command"])[1:], "--json", "advice.json").status == 0
        cards = {
            row["card"]: row for row in json.loads((folder / "advice.json").read_text())["cards"]
        }
        cost = cards[each["reference_card"]]["margin"] - cards[each["card"]]["margin"]
        assert cost == pytest.approx(each["cost"], abs=np.ptp(each["ci95"]) + 0.5)

    with chromium() as browser, open_page(browser, (folder / "a.html").as_uri(), PHONE) as page:
        assert page.inner_text(".verdict").startswith("<b>.py:hoarder loses")
        assert page.locator("#by-turn svg").count() == 12
        assert page.locator("#costliest li").count() == 2
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_page_replaces_only_an_earlier_one(folder):
    for _ in range(2):
        analyse("greedy", rules="short", deals=2, costliest=0, out="pages")
    assert "from counter" in (folder / "pages/report.html").read_text()
    (folder / "mine.html").write_text("<!doctype html>")
    with pytest.raises(InputError, match="holds no earlier page of analyse"):
        analyse("greedy", out="mine.html")


def test_a_failing_reference_is_named(cli):
    run = cli("analyse", "greedy", "--reference", "mine.py:Batched", "--workers", 1)
    assert run.status == 2
    assert "mine.py:Batched failed" in run.err
