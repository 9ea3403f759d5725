"""Advice, hints and `expert` run one search on one posterior, so their figures agree."""

import numpy as np
import pytest

from chinese_ten_agents import advise, infer_hands, make_agent, replay
from chinese_ten_agents.analysis.advice.estimates import quick_advice
from chinese_ten_agents.analysis.local_response import _Responder
from chinese_ten_agents.cli import main
from chinese_ten_agents.evaluation.data_set import record_games
from chinese_ten_agents.players.guide import Guide, default_guide
from chinese_ten_env import Card, Game, InputError
from chinese_ten_env.records import read_record
from chinese_ten_env.sim.array import GameArray
from tests.players.positions import choice


@pytest.mark.parametrize(("opponent", "turns"), [("ppo", 14), ("greedy", 18), ("random", 19)])
def test_their_gaps_agree_within_the_intervals(opponent, turns):
    expert, ratios = make_agent("expert@2000"), []
    for seed in range(4):
        game, agent = Game(seed=seed, auto_capture=True), make_agent(opponent)
        for _ in range(turns):
            game.apply(choice(agent, game))
        view = game.view()
        rows = {Card(row["card"]): row for row in advise(view, samples=600)["cards"]}
        hint = quick_advice(view, default_guide(view.rules), seed=1, work=50_000)
        own = expert.preferences(*(part[None] for part in game.observe()))[0]
        best, second = list(rows)[:2]
        gap, reach = rows[second]["gap"], np.ptp(rows[second]["gap_ci95"]) / 2
        hinted = hint.of(second).gap.mean - hint.of(best).gap.mean
        reach = np.hypot(reach, hint.of(second).gap.half_width + hint.of(best).gap.half_width)
        ratios += [abs(each - gap) / (reach + 1e-4) for each in (hinted, own[second] - own[best])]
    assert max(ratios) < 2
    assert np.mean(ratios) < 0.8


def test_search_and_the_local_best_response_choose_a_card_that_a_hint_finds_clearly_best():
    search, counter, clear = make_agent("search"), make_agent("counter"), 0
    for seed in range(12):
        game = Game(seed=seed, auto_capture=True)
        for _ in range(14):
            game.apply(choice(counter, game))
        view, seen = game.view(), [part[None] for part in game.observe()]
        best, second, *_ = quick_advice(view, Guide(), seed=1).cards
        if -second.gap.mean > max(3 * second.gap.half_width, 1.5):
            clear += 1
            responder = _Responder(counter, "it", view.rules, True, 1, np.random.default_rng(0))
            response, _ = responder.respond(GameArray.of([game]), counter.probabilities(*seen)[0])
            assert search.act(*seen)[0] == response == best.card
    assert clear >= 3


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    record_games(
        "counter", path := tmp_path_factory.mktemp("games") / "games.jsonl", games=1, players=3
    )
    return path


def printed_by(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    assert not stopped.value.code
    return " ".join(capsys.readouterr().out.split())


def test_advice_says_what_each_opponent_probably_holds(record, capsys):
    game = read_record(record, 1).game_at(len(read_record(record, 1).actions) - 7)
    chances = infer_hands(game.view()).probabilities
    holdings = advise(game.view(), samples=16)["holdings"]
    for place, hand in enumerate(holdings, 1):
        assert len(hand) == len(game.hands[(game.mover + place) % 3])
        assert list(hand.values()) == pytest.approx(
            np.sort(chances[place - 1])[::-1][: len(hand)], abs=0.06
        )
    assert len(holdings) == 2
    assert advise(Game(seed=0).view(), samples=16)["holdings"] == []
    text = printed_by(capsys, "advise", "--record", record, "--move", 9, "--samples", 16)
    assert "The player after that most likely holds " in text


def test_nothing_is_said_of_a_seat_that_has_not_played(record, capsys):
    game = Game(3, seed=0, auto_capture=True)
    game.apply(game.legal_actions()[0])
    assert [len(hand) for hand in infer_hands(game.view()).likeliest()] == [0, 7]
    text = printed_by(capsys, "advise", "--record", record, "--move", 2, "--samples", 16)
    assert "The next player" not in text


def test_a_replay_shows_the_beliefs_beside_the_truth(record, tmp_path, capsys):
    frames = replay(record, seat=1, beliefs=True, html=tmp_path / "game.html")["frames"]
    positions = list(read_record(record, 1).positions())
    hits = []
    for frame, (game, _) in list(zip(frames, positions, strict=False))[12:20]:
        for belief, seat in zip(frame["beliefs"], (2, 0), strict=True):
            assert belief["held"] == [card.name for card in game.hands[seat]]
            assert set(map(Card, belief["cards"])) <= set(game.view(1).unseen)
            hits += [card in belief["held"] for card in belief["cards"]]
    assert frames[0]["beliefs"] == []
    assert 0.25 < np.mean(hits) < 1
    assert "most likely holds" in (tmp_path / "game.html").read_text("utf-8")
    assert not any(frame["beliefs"] for frame in replay(record)["frames"])
    with pytest.raises(InputError, match="no room for the beliefs"):
        replay(record, beliefs=True, gif=tmp_path / "game.gif")
