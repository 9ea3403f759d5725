"""What the tests of both front ends share."""

from chinese_ten_agents.ui.play.session import Session


def sit(players=2, rules="standard", against=("greedy",), seed=0, **options):
    return Session(against, players, rules, seed=seed, adviser="greedy", **options)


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
