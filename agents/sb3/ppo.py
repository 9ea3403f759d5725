"""A `MaskablePPO` that is tuned for this game."""

from inspect import signature
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecMonitor

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import unknown
from chinese_ten_env.core.rules import resolve_rules
from chinese_ten_env.envs.solo import SoloGames
from chinese_ten_env.sim.agents import for_each_seat

from ..evaluation.entrants import load_entrant
from ..players.specs import game_of
from .policy import RankPolicy
from .vec_env import ChineseTenVecEnv

_OF_ENV = {*signature(SoloGames).parameters, "num_envs", "remove_flip_luck"} - {"size", "others"}
_OF_MODEL = {name for name in signature(MaskablePPO).parameters if name[0] != "_"}
_TUNED = {
    "n_steps": 12,
    "batch_size": 768,
    "n_epochs": 1,
    "gamma": 1.0,
    "gae_lambda": 0.5,
    "ent_coef": 0.1,
    "device": "cpu",
}
_NUM_ENVS = 512
_RATE, _RATE_FROM_WEIGHTS = 0.008, 0.0003


def make_ppo(
    players: int | None = None, *, seed: int | None = 0, start_from: Any = None, **keywords: Any
) -> MaskablePPO:
    """`RankPolicy` on a `ChineseTenVecEnv`, against `counter` unless a callback changes that.

    `keywords` override the options of `MaskablePPO` and of the environment, whose `opponents` may
    be a spec here. The learning rate falls linearly as `learn` nears its `total_timesteps`.
    """
    for name in keywords.keys() - _OF_ENV - _OF_MODEL:
        raise unknown("option", name, sorted({*_OF_ENV, *_OF_MODEL, "start_from"}))
    options = {name: keywords.pop(name) for name in _OF_ENV & keywords.keys()}
    options |= {} if players is None else {"players": players}
    of_policy = keywords["policy_kwargs"] = dict(keywords.get("policy_kwargs") or {})
    if start_from is not None:
        of_policy["start_from"] = start_from
    start = [of_policy["start_from"]] if of_policy.get("start_from") else []
    if keywords.get("env") is None:
        options["players"], options["rules"] = game_of(start, players, options.get("rules"))
        keywords["env"] = _make_env(**options)
    elif options:
        raise InputError(f"{min(options)} is an option of the environment. Set it in your env.")
    # The last update is made when no steps remain, so a rate that fell to 0 would waste it.
    first = _RATE_FROM_WEIGHTS if start else _RATE
    rate = LinearSchedule(first, first / 20, 1)
    defaults: dict[str, Any] = {"policy": RankPolicy, "learning_rate": rate, **_TUNED}
    model = MaskablePPO(seed=seed, **defaults | keywords)
    if isinstance(model.policy, RankPolicy):
        model.policy.checked_network()
    return model


def _make_env(num_envs: int = _NUM_ENVS, opponents: Any = "counter", **given: Any) -> VecMonitor:
    options: Any = {"reward": "dense", "auto_capture": True, "dtype": "uint8"} | given
    rules = resolve_rules(options["rules"], options["players"])
    if opponents is not None:
        seats = for_each_seat(opponents, rules.players - 1)
        entrants = {id(spec): load_entrant(spec, rules) for spec in seats}
        opponents = [entrants[id(spec)].agent(rules, seat) for seat, spec in enumerate(seats)]
    can_remove = options["auto_capture"] and options["reward"] in ("dense", "points")
    options.setdefault("remove_flip_luck", bool(can_remove))
    return VecMonitor(ChineseTenVecEnv(num_envs, opponents=opponents, **options))
