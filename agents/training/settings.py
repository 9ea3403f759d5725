"""From a TOML file and overrides to a checked `Config`, and back to plain data."""

import copy
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from chinese_ten_env import InputError, Rules
from chinese_ten_env.core.errors import brief, naming
from chinese_ten_env.core.files import MAX_KEY_PARTS, parse_toml, read_toml
from chinese_ten_env.core.rules import PRESETS

from ..models.weights import ONNX_KIND, SHIPPED, TABLE_KIND, find_weights
from ..players.factory import spec_in_class
from ..players.specs import anchored, parse_spec
from ..user_code.copies import is_code_spec
from .algorithms import ALGORITHMS, section_of
from .checks import (
    CONSERVATIVE_PPO,
    PPO_NETWORK,
    Settings,
    checked_config,
    require_top_level,
    section_in,
)
from .config import (
    BUILT_IN_NETWORKS,
    BUILT_IN_REWARDS,
    RELEASE,
    Config,
    NetworkConfig,
)
from .live import AGENT_LISTS, live_settings, name_objects, places

ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Config | None

_MAY_CHANGE_ON_RESUME = ("minutes", "steps", "device", "threads", "processes")


def load_config(
    source: ConfigLike = None, existing_runs: Iterable[Path] = (), /, **overrides: Any
) -> Config:
    """A config with `overrides` on top, such as `ppo={"entropy": 0.1}`. Those of None are ignored.

    `existing_runs` are the folders of earlier runs from `source`, as in a sweep. If an earlier
    release started any of them, that release's defaults are used.
    """
    settings: Settings = {}
    file = Path(source) if isinstance(source, str | os.PathLike) else None
    if file:
        settings = _with_paths(_read(file), partial(anchored, folder=file.parent))
    elif isinstance(source, Config):
        _merge(settings, plain_settings(source))
        _override(settings, given_objects(source))
    elif isinstance(source, Mapping):
        _override(settings, source)
    elif source is not None:
        raise InputError(f"A config is a TOML file or a dict, not {brief(source)}.")
    with naming(file) if file else nullcontext():
        _override(settings, overrides)
        _migrated(settings, min(map(_release_of, existing_runs), default=RELEASE))
        if isinstance(settings.get("start_from"), str):
            _take_game_and_network_from_start(settings)
        return checked_config(settings, name_objects(settings))


def load_stored_config(file: Path, /, **overrides: Any) -> Config:
    """A run's own config. It is complete, so the weights that it started from aren't read."""
    stored = _read(file)
    section_in(stored, "network").setdefault("history", False)  # The first release had none.
    with suppress(OSError, ValueError, KeyError, TypeError):
        home = json.loads(file.with_name("run.json").read_bytes())["folder"]
        _with_paths(stored, partial(_moved, home, file.parent))
    _override(settings := copy.deepcopy(stored), overrides)
    live = name_objects(settings)
    changed = {name for name, value in settings.items() if value != stored.get(name)}
    if refused := sorted(changed.difference(_MAY_CHANGE_ON_RESUME)):
        raise InputError(
            f"A resumed run can't change its {', '.join(refused)}. "
            "To start a new run from its weights, use --start-from."
        )
    with naming(file):
        return checked_config(settings, live)


def objects_in(source: ConfigLike, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`Config.live` of `load_config(source, **overrides)`, without reading any file."""
    settings: Settings = {}
    source = given_objects(source) if isinstance(source, Config) else source
    for given in (source if isinstance(source, Mapping) else {}, overrides):
        _override(settings, given)
    return name_objects(settings)


def given_objects(config: Config) -> Settings:
    """Overrides that give its Python objects again, as resuming needs."""
    return live_settings(plain_settings(config), config.live)


def plain_settings(config: Config) -> Settings:
    """The config as TOML can hold it."""
    settings = msgspec.json.decode(msgspec.json.encode(msgspec.structs.replace(config, live={})))
    settings |= {"rules": config.rules.to_dict(), "live": None}
    learner = {key: value for key, value in settings.pop("learner").items() if value is not None}
    settings[section_of(config.algorithm)] = learner
    return {key: value for key, value in settings.items() if value is not None}


def parse_override(text: str) -> tuple[str, Any]:
    """`ppo.entropy=0.1` as a key and a value. What is not TOML is taken as text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, such as ppo.entropy=0.05, not {brief(text)}.")
    key = key.lower().replace("-", "_")
    require_top_level(key.split(".")[0])  # Or it could be one of `train`'s own arguments.
    spelled = value.lower() if value.lower() in ("true", "false") else re.sub(r"^\.", "0.", value)
    try:
        return key, parse_toml(f"value = {spelled}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        if value.startswith("[") and value.endswith("]"):  # The shell has removed the quotes.
            return key, [part.strip() for part in value[1:-1].split(",")]
        return key, value


def without_numpy(value: Any) -> Any:
    """A copy in which NumPy's scalars and arrays are Python's, and tuples are lists."""
    if isinstance(value, np.generic | np.ndarray):
        return without_numpy(value.tolist()) if isinstance(value, np.ndarray) else value.item()
    if isinstance(value, Mapping):
        return {without_numpy(key): without_numpy(each) for key, each in value.items()}
    return list(map(without_numpy, value)) if isinstance(value, list | tuple) else value


def _read(file: Path) -> Settings:
    is_a_runs = file.name == "config.toml"
    return _migrated(read_toml(file), _release_of(file.parent) if is_a_runs else RELEASE)


def _migrated(settings: Settings, release: int) -> Settings:
    """Bring a config of an earlier release up to date, in place."""
    if release == 1 and str(settings.get("start_from")).strip().lower() == "ppo":
        settings["start_from"] = "ppo-v1"
    if release == 1 and settings.get("algorithm", "ppo") == "ppo":
        settings["ppo"] = CONSERVATIVE_PPO | {"flip_samples": 0} | section_in(settings, "ppo")
    if release < RELEASE and "start_from" not in settings:
        plain = {name: getattr(NetworkConfig(), name) for name in PPO_NETWORK}
        settings["network"] = network = plain | section_in(settings, "network")
        if network["width"] == PPO_NETWORK["width"] and settings.get("algorithm", "ppo") == "ppo":
            then = {"entropy_decay": 1, "weight_decay": 0, "value_weight": 0.5}
            settings["ppo"] = CONSERVATIVE_PPO | then | section_in(settings, "ppo")
    qpg = section_in(settings, "qpg")
    if "other_rules" in qpg:
        settings["other_rules"] = qpg.pop("other_rules")
    for old, new in (("first_softness", "entropy"), ("last_softness", "final_entropy")):
        if old in qpg:
            qpg[new] = qpg.pop(old)
    return settings


def _release_of(run: Path) -> int:
    """The release that began a run. run.json is written only once, and each added a key to it."""
    about = run / "run.json"
    content = about.read_bytes() if about.is_file() else None
    if content is None or b'"release"' in content:
        return RELEASE
    return 2 if b'"processes"' in content else 1


def _override(settings: Settings, overrides: Mapping[str, Any]) -> None:
    given = {str(key): value for key, value in overrides.items() if value is not None}
    if given.keys() & {"minutes", "steps"}:
        settings.pop("minutes", None)
        settings.pop("steps", None)
    for key in sorted(given, key=lambda key: key.count(".")):  # `ppo.games` goes over `ppo`.
        if key.count(".") >= MAX_KEY_PARTS:
            raise InputError(f"There is no setting {brief(key)}. Check its name.")
        change = given[key]
        change = os.fspath(change) if isinstance(change, os.PathLike) else without_numpy(change)
        for name in reversed(key.split(".")):
            change = {name: change}
        if isinstance(change.get("rules"), dict) and "rules" in settings:
            settings["rules"] = _rules_as_table(settings["rules"])  # A house rule goes on top.
        _merge(settings, _with_paths(change, partial(anchored, folder=Path())))


def _rules_as_table(rules: Any) -> Any:
    if isinstance(rules, str):
        is_file = rules.lower().endswith(".toml") or os.path.isabs(rules)
        return read_toml(rules) if is_file else {"preset": rules.replace("_", "-")}
    return rules.to_dict() if isinstance(rules, Rules) else rules


def _merge(settings: Settings, changes: Settings) -> None:
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            _merge(settings[key], value)
        else:
            settings[key] = value


def _moved(home: str, folder: Path, spec: Any) -> Any:
    """A run has moved from `home` to `folder`. Follow a file that has moved with it."""
    if not os.path.isabs(spec) or os.path.realpath(folder) == home:
        return spec
    beside = anchored(os.path.relpath(spec, home), folder)
    return beside if os.path.isabs(beside) else spec


def _with_paths(settings: Settings, change: Callable[[Any], Any]) -> Settings:
    """Change each path and agent spec in place. The names of built-in things lose their case."""
    paths: dict[str, Iterable[str]] = dict.fromkeys(("start_from", *AGENT_LISTS), ())
    paths |= {"rules": PRESETS, "algorithm": ALGORITHMS, "network.kind": BUILT_IN_NETWORKS}
    paths["reward"] = BUILT_IN_REWARDS
    for key, table, name in places(settings, *paths):
        value = table[name]
        if isinstance(value, str) and value.strip().lower() in paths[key]:
            table[name] = value.strip().lower()
        elif key in AGENT_LISTS:
            specs = value if isinstance(value, list) else [value]
            table[name] = list(map(change, specs))
        elif isinstance(value, str | os.PathLike):
            table[name] = change(value)
    return settings


def _take_game_and_network_from_start(settings: Settings) -> None:
    """The weights give the players and rules that are left out, and the network's shape."""
    settings.setdefault("network", {})
    spec, network = settings["start_from"], section_in(settings, "network")
    if "=" in spec and (start := parse_spec(spec)).code and start.path:
        network["kind"] = start.code
        spec = settings["start_from"] = start.path
    weights, given_rules = find_weights(spec, settings.get("players")), settings.get("rules", {})
    settings["players"] = weights.rules.players
    if (
        spec.strip().lower() not in SHIPPED
        and isinstance(given_rules, dict)
        and "preset" not in given_rules
    ):
        settings["rules"] = weights.rules
        _override(settings, {"rules": given_rules})

    kind, width, depth, _, activation = msgspec.structs.astuple(weights.network)
    if kind == TABLE_KIND:
        raise InputError(f"{spec} is a solved policy, not a network. Train without start_from.")
    if kind == ONNX_KIND or activation != "relu":
        raise InputError(f"{spec} was exported from another library. Go on training it there.")
    # Only the user may name a class to import, never the weights.
    if weights.network.is_users_class:
        kind = network.get("kind", "")
        if not (callable(kind) or is_code_spec(str(kind))):
            raise InputError(
                f"{spec} was trained in a class of its own. If you trust that class, "
                f"start from: {spec_in_class(weights, spec)}"
            )
    shape = {"kind": kind, "width": width, "depth": depth, "history": weights.history}
    for key, value in shape.items():
        if network.setdefault(key, value) != value:
            raise InputError(
                f"network.{key} is {network[key]}, but in {spec} it is {value}. "
                "Leave it out, or start from other weights."
            )
