import re
from collections import defaultdict

import numpy as np
import pytest

from chinese_ten_agents import advise
from chinese_ten_agents.analysis.advice.estimates import quick_advice
from chinese_ten_agents.players.guide import default_guide
from chinese_ten_agents.ui.replay.frames import replay_of
from chinese_ten_env import InputError
from chinese_ten_env.core.view import opening_piles
from chinese_ten_env.rendering.words import face

from ..records.games import recorded


class HighCards:
    """Prefers the highest card, by one for each card number."""

    def act(self, observations, masks, seeds=None):
        return self.preferences(observations, masks).argmax(axis=1)

    def preferences(self, observations, masks):
        return np.where(masks, np.arange(52.0), -np.inf)


class InPoints(HighCards):
    preference_unit = "points"


class Uniform(HighCards):
    def preferences(self, observations, masks):
        return np.where(masks, -np.log(masks.sum(axis=1, keepdims=True)), -np.inf)


class Broken(HighCards):
    def preferences(self, observations, masks):
        return np.full(masks.shape, np.nan)


@pytest.fixture(scope="module")
def record():
    return recorded(3, deals=2)[0]


def decisions(story):
    return [frame for frame in story.frames if frame.move]


def test_every_legal_card_has_a_figure_and_the_worst_moves_are_marked(record):
    story = replay_of(record, agent=InPoints())
    assert "in points" in story.explanation
    losses = defaultdict(list)
    for frame, (game, card) in zip(decisions(story), record.positions(), strict=True):
        legal = game.legal_actions()
        assert list(frame.opinion.labels.items()) == [
            (c, f"−{max(legal) - c}.0" if c < max(legal) else "best") for c in legal[::-1]
        ]
        losses[game.mover, frame.deal].append((max(legal) - card, bool(frame.cost)))
        if card != max(legal):
            assert (
                f"prefers {face(max(legal))}, by {max(legal) - card}.0 points"
                in frame.opinion.verdict
            )
    for own in losses.values():
        assert [costly for _, costly in sorted(own, reverse=True)[:4]] == [True] * 3 + [False]


@pytest.mark.parametrize(
    ("agent", "remark"),
    [
        (HighCards(), "own scores: "),
        (Uniform(), "own chances: "),
        (lambda view: max(view.legal), "would choose"),
    ],
)
def test_an_agent_without_points_is_quoted_and_the_move_is_still_judged_in_points(agent, remark):
    story = replay_of(recorded(2, "red-frog", moves=4)[0], agent=agent)
    assert "with ppo playing on" in story.explanation
    assert remark in story.frames[0].opinion.verdict
    assert story.headline.startswith("Costliest: move ")


@pytest.mark.parametrize(
    ("agent", "rollout"), [("search", "counter"), ("expert", "expert's network")]
)
def test_a_review_by_a_search_names_who_really_plays_on(agent, rollout):
    story = replay_of(recorded(2, "standard", moves=1)[0], agent=agent)
    assert f"with {rollout} playing on" in story.explanation


def test_a_networks_costs_are_those_of_advise_while_there_is_nothing_to_infer():
    record, states = recorded(moves=1)
    labels = replay_of(record, agent="ppo").frames[0].opinion.labels
    gaps = {row["card"]: row["gap"] for row in advise(states[0].view(), samples=600)["cards"]}
    assert min(gaps.values()) < -3
    for card, label in labels.items():
        cost = 0 if label == "best" else float(label[1:])
        assert cost == pytest.approx(-gaps[card.name], abs=1.5, rel=0.2)


def test_a_networks_marks_hold_up_on_other_samples():
    record, states = recorded(moves=10)
    story = replay_of(record, agent="ppo")
    assert len(story.costliest) >= 2
    for frame in story.costliest:
        view = states[frame.move - 1].view()
        gap = quick_advice(view, default_guide(view.rules), seed=9).of(frame.chosen).gap
        assert frame.cost == pytest.approx(-gap.mean, abs=1, rel=0.2)
    close = [f for f in decisions(story) if f.opinion.labels[f.chosen].startswith(("≈", "best"))]
    assert close
    assert not any(frame.cost for frame in close)


def test_captions_account_for_every_point():
    record = recorded(4, "taiwan", seed=4)[0]
    text = " ".join(frame.caption for frame in replay_of(record).frames)
    assert "10 from each player for the red fives" in text
    assert sum(map(int, re.findall(r"[(:] ?\+(\d+)", text))) == record.rules.total
    record, states = recorded(4, seed=55575)
    assert any(opening_piles(states[0].view(0)))
    assert "The dealer's four" in replay_of(record).frames[0].caption


def test_a_seats_replay_judges_only_that_seat():
    record = recorded(3, moves=9)[0]
    for frame in decisions(replay_of(record, seat=1, agent="counter")):
        assert bool(frame.opinion.labels) == (frame.scene.mover == 1)
        assert [seat.hand is None for seat in frame.scene.seats] == [True, False, True]


def test_each_deal_of_a_match_ends_on_its_own_result(record):
    first, last = (frame.scene for frame in replay_of(record).frames if not frame.move)
    assert first.title.endswith("deal 1 of 2")
    assert sum(len(seat.pile) for seat in first.seats) == 52
    in_second = [seat.points - last.par for seat in last.seats]
    assert tuple(np.add(first.margins, in_second)) == last.margins == record.result.margins


def test_unusable_preferences_are_refused(record):
    with pytest.raises(InputError, match="unusable preferences"):
        replay_of(record, agent=Broken())


def test_a_cost_too_small_to_show_is_not_marked(record):
    class Indifferent(InPoints):
        def preferences(self, observations, masks):
            return super().preferences(observations, masks) / 2000

    assert not any(bool(frame.cost) for frame in replay_of(record, agent=Indifferent()).frames)
