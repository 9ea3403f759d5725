"""What the tests of both front ends share."""

from chinese_ten_agents.players.specs import parse_spec
from chinese_ten_agents.ui.play.session import Session, Setup
from chinese_ten_env.core.rules import resolve_rules


def sit(players=2, rules="standard", against=("greedy",), seed=0, deals=1, **options):
    specs = [*map(parse_spec, against)] * ((players - 1) // len(against))
    return Session(Setup(specs, resolve_rules(rules, players), deals), seed=seed, **options)


def finish_deal(session):
    while not session.deal_over:
        session.play(session.view.legal[0])


def seed_with_a_pick(players=2, **options):
    """A seed at which a person who always chooses the lowest card has to pick a match."""
    for seed in range(100):
        session = sit(players, seed=seed, **options)
        while not session.deal_over:
            if session.view.pending is not None:
                return seed
            session.play(session.view.legal[0])
    raise AssertionError("No pick in 100 games")
