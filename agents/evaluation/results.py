"""From a pairing's outcome to the result that `evaluate` returns."""

from dataclasses import replace
from typing import Any

from .entrants import Entrant
from .pairings import Conditions, Outcome, Pairing, alone_in_each_seat, own
from .statistics import (
    DEFAULT_TOLERANCE,
    Margins,
    SequentialTest,
    estimate,
    typical_swing,
    verdict_of,
)

_WIN_SHARE_TOLERANCE = 0.01


def swing_between(agent: Entrant, other: Entrant, conditions: Conditions) -> float:
    """Between an agent and itself the true gap is 0, so no unseen deal can move it."""
    return 0 if agent.is_same_as(other) else typical_swing(conditions.rules) / conditions.match


def judged_margins(pairing: Pairing, conditions: Conditions, outcome: Outcome) -> Margins:
    """For each deal, the agent's margin, less the baseline's if there is one."""
    margins = outcome.margins(conditions, pairing.seatings, 0)
    if pairing.has_baseline:
        return margins - outcome.margins(conditions, pairing.seatings, 2)
    return margins


def result_of(
    pairing: Pairing,
    conditions: Conditions,
    outcome: Outcome,
    test: SequentialTest | None,
    keeps_margins: bool,
) -> dict[str, Any]:
    """`test` is the sequential test that stopped the play, if one did."""
    agent, other, *baseline = pairing.entrants
    players = conditions.players
    games = [outcome.of_seatings(slice(at, at + players)) for at in (0, players)]

    def alone(entrant: Entrant, played: Outcome) -> dict[str, Any]:
        swing = swing_between(entrant, other, conditions)
        result = {"agent": entrant.name, "against": other.name, **played.summary(conditions, swing)}
        by_deal = played.margins(conditions, alone_in_each_seat(players), 0)
        if conditions.remove_luck:
            result["with_luck"] = {name: result[name] for name in ("margin", "ci95")}
            result |= estimate(by_deal, swing)
        if test:
            result["ci95"] = SequentialTest(conditions.rules, DEFAULT_TOLERANCE).interval(by_deal)
        return result | ({"margins": by_deal.tolist()} if keeps_margins else {})

    result = alone(agent, games[0])
    if baseline:
        swing = swing_between(agent, baseline[0], conditions)
        by_deal = judged_margins(pairing, conditions, outcome)
        difference = estimate(by_deal, swing) | ({"ci95": test.interval(by_deal)} if test else {})
        if conditions.remove_luck:
            plain = judged_margins(pairing, replace(conditions, remove_luck=False), outcome)
            difference["with_luck"] = estimate(plain, swing)
        if conditions.match > 1:
            shares = [own(each.win_shares(conditions)).mean(axis=1) for each in games]
            lead = estimate(shares[0] - shares[1], bool(swing) / players)
            difference |= {"win_share": lead["margin"], "win_share_ci95": lead["ci95"]}
            difference["win_share_verdict"] = verdict_of(lead["ci95"], _WIN_SHARE_TOLERANCE)
        result |= {"baseline": alone(baseline[0], games[1]), "difference": difference}
        result["verdict"] = verdict_of(difference["ci95"])
    return result | ({"verdict": test.verdict} if test else {})
