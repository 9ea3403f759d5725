"""Objects that users pickle, in mid-game, and what each goes on to do."""

import numpy as np
import torch

import chinese_ten_env
from chinese_ten_agents import make_agent
from chinese_ten_env import Game, GameBatch, Rules
from chinese_ten_env.records import Recorder, read_record

from .figures import FORMATS, aec_steps, batch_steps, checksum, some_card

HOUSE = Rules("red-frog", must_capture=True, values={"AH": 7})
POSITIONS = GameBatch(6, 3, seed=2).observe()


class Linear(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(52, 53)

    def forward(self, observations):
        outputs = self.layer(observations[:, :52])
        return outputs[:, :52], outputs[:, 52]


def lowest(view):
    return view.legal[0]


def made(own_network):
    """`own_network` is a run folder whose network is `Linear`."""
    aec = chinese_ten_env.env(3, HOUSE, deals=2)
    aec.reset(seed=1)
    aec.step(some_card(aec.last()[0]["action_mask"], 0))
    game = Game(4, "taiwan", seed=1)
    specs = ["greedy", "search@16", f"{__name__}:lowest", FORMATS / "run-v1", own_network]
    return {
        "aec": aec,
        "batch": GameBatch(3, 3, HOUSE, seed=1),
        "game": (game, Recorder(game, list("abcd"))),
        "view": game.view(),
        "rules": (HOUSE, HOUSE.for_players(3)),
        "record": read_record(FORMATS / "records-v1.jsonl"),
        "agents": [make_agent(spec, 3) for spec in (*specs, FORMATS / "mlp-v1.safetensors")],
        "expert": make_agent("expert@8", 3),
    }


def _finished(game, recorder):
    while not game.done:
        game.apply(card := game.legal_actions()[-1])
        recorder.note(card)
    return list(recorder.record().result.margins)


def _choices(agent):
    return agent.act(*POSITIONS, np.arange(6)).tolist()


GOES_ON = {
    "aec": lambda env: checksum(aec_steps(env)),
    "batch": lambda games: checksum(batch_steps(games)),
    "game": lambda pair: _finished(*pair),
    "view": lambda view: [repr(view), view.legal, view.points, view.rules.name, view.unseen],
    "rules": lambda pair: [pair[0] == HOUSE, pair[1] == HOUSE.for_players(3), pair[1].par],
    "record": lambda record: record.game_at(len(record.actions)).points,
    "agents": lambda agents: [_choices(agent) for agent in agents],
    # It may get stronger, so only the legality of its cards is held.
    "expert": lambda agent: POSITIONS[1][np.arange(6), _choices(agent)].tolist(),
}
