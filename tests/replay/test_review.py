import numpy as np
import pytest

from chinese_ten_agents.ui.replay.frames import replay_of
from chinese_ten_env import InputError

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
    losses = [[], [], []]
    for frame, (game, card) in zip(decisions(story), record.positions(), strict=True):
        legal = game.legal_actions()
        assert list(frame.opinion.labels.items()) == [(c, f"+{c:d}.0") for c in legal[::-1]]
        losses[game.mover].append((max(legal) - card, frame.costly))
        if card != max(legal):
            assert f"prefers {max(legal)}, by {max(legal) - card}.0 points" in frame.summary
    for own in losses:
        assert [costly for _, costly in sorted(own, reverse=True)[:4]] == [True] * 3 + [False]


def test_unknown_units_are_not_called_points(record):
    story = replay_of(record, agent=HighCards())
    assert "not in points" in story.explanation
    assert not any("points" in frame.summary for frame in story.frames)


def test_log_probabilities_are_shown_as_chances_and_ties_cost_nothing(record):
    story = replay_of(record, agent=Uniform())
    assert list(story.frames[0].opinion.labels.values()) in (["12%"] * 8, ["13%"] * 8)
    assert not any(frame.costly for frame in story.frames)


def test_without_preferences_the_choice_is_shown(record):
    story = replay_of(record, agent=lambda view: max(view.legal))
    choices = [max(game.legal_actions()) for game, _ in record.positions()]
    assert [frame.opinion.best for frame in decisions(story)] == choices
    assert "no preferences" in story.explanation


def test_a_seats_replay_judges_only_that_seat(record):
    for frame in decisions(replay_of(record, seat=1, agent="counter")):
        assert (frame.opinion is not None) == (frame.scene.mover == 1)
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

    assert not any(frame.costly for frame in replay_of(record, agent=Indifferent()).frames)
