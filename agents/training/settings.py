"""From a TOML file and overrides to a checked `Config`, and back to plain data."""

import copy
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from chinese_ten_env import InputError, Rules
from chinese_ten_env.core.errors import brief, check_version, naming, one_of, unknown
from chinese_ten_env.core.files import MAX_KEY_PARTS, parse_toml, read_toml
from chinese_ten_env.core.rules import PRESETS, resolve_rules

from ..models.covered_rules import beyond_cover
from ..models.weights import ONNX_KIND, SHIPPED, TABLE_KIND, find_weights
from ..players.factory import spec_in_class
from ..players.specs import anchored, parse_spec
from ..user_code.copies import is_code_spec
from .algorithms import ALGORITHMS, USER_SECTION, learner_class, learner_scope, section_of
from .config import (
    BUILT_IN_NETWORKS,
    BUILT_IN_REWARDS,
    CONFIG_VERSION,
    DEFAULT_MINUTES,
    RELEASE,
    Config,
    NetworkConfig,
)
from .live import AGENT_LISTS, live_settings, name_objects, places

ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Config | None
Settings = dict[str, Any]
"""A config as TOML holds it: nested, not yet checked, and perhaps incomplete."""

_MAY_CHANGE_ON_RESUME = ("minutes", "steps", "device", "threads", "processes")
# What PPO trains from scratch on the full deck, and its defaults there: tuned for two minutes.
_PPO_NETWORK = {"width": 80, "history": True}
_WIDE_PPO = {
    "gae_lambda": 0.75,
    "entropy": 0.2,
    "entropy_decay": 0.25,
    "weight_decay": 0.03,
    "value_weight": 1.5,
}
# PPO's defaults for fine-tuning, other networks and Adam, and for the first release's runs.
_CONSERVATIVE_PPO = {
    "batch_size": 1024,
    "learning_rate": 3e-3,
    "muon_rate": 0.01,
    "gae_lambda": 0.6,
    "entropy": 0.04,
}


def load_config(
    source: ConfigLike = None, begun: Iterable[Path] = (), /, **overrides: Any
) -> Config:
    """A config with `overrides` on top, such as `ppo={"entropy": 0.1}`. Those of None are ignored.

    `begun` are the folders of earlier runs from `source`, as in a sweep. If an earlier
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
        _migrated(settings, min(map(_release_of, begun), default=RELEASE))
        if isinstance(settings.get("start_from"), str):
            _take_game_and_network_from_start(settings)
        return checked_config(settings, name_objects(settings))


def load_stored_config(file: Path, /, **overrides: Any) -> Config:
    """A run's own config. It is complete, so the weights that it started from aren't read."""
    stored = _read(file)
    _table(stored, "network").setdefault("history", False)  # The first release had none.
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
    key, known = key.lower().replace("-", "_"), [*Config.__struct_fields__, *ALGORITHMS]
    if (top := key.split(".")[0]) not in known:  # It could be one of `train`'s own arguments.
        raise _unknown_setting("", top, known, _struct_for("ppo"))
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
        settings["ppo"] = _CONSERVATIVE_PPO | {"flip_samples": 0} | _table(settings, "ppo")
    if release < RELEASE and "start_from" not in settings:
        plain = {name: getattr(NetworkConfig(), name) for name in _PPO_NETWORK}
        settings["network"] = network = plain | _table(settings, "network")
        if network["width"] == _PPO_NETWORK["width"] and settings.get("algorithm", "ppo") == "ppo":
            then = {"entropy_decay": 1, "weight_decay": 0, "value_weight": 0.5}
            settings["ppo"] = _CONSERVATIVE_PPO | then | _table(settings, "ppo")
    qpg = _table(settings, "qpg")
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


def _table(settings: Settings, name: str) -> Settings:
    """A section. One that is missing or is no table gives an empty one."""
    return settings[name] if isinstance(settings.get(name), dict) else {}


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
    spec, network = settings["start_from"], _table(settings, "network")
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


def checked_config(settings: Settings, live: dict[str, Any]) -> Config:
    """Check each setting, fill in the defaults, and then check that the settings go together."""
    check_version("config", settings.get("version", CONFIG_VERSION), CONFIG_VERSION)
    if callable(settings.get("network")):
        raise InputError("Give a network's class as network={'kind': Class}.")
    algorithm = str(settings.get("algorithm", "ppo"))
    struct, section = _struct_for(algorithm, live), section_of(algorithm)
    for other in settings.keys() & {*ALGORITHMS, USER_SECTION} - {section}:
        raise InputError(f"The algorithm is {algorithm}: set it up in [{section}], not [{other}].")
    settings = dict(settings)
    rules = settings.pop("rules", "standard")
    try:
        with learner_scope(algorithm, live):  # A user's annotations are looked up in their module.
            _check_names(settings, msgspec.inspect.type_info(struct), "", struct)
            values = msgspec.structs.asdict(msgspec.convert(settings, struct))
    except msgspec.ValidationError as error:
        fault, _, key = str(error).replace("`", "").partition(" - at $.")
        raise InputError(f"Bad value for {key}: {fault[0].lower()}{fault[1:]}.") from None
    rules = Rules.from_dict(rules) if isinstance(rules, dict) else rules
    values["rules"] = resolve_rules(rules, values["players"])
    values["learner"] = msgspec.to_builtins(values.pop(section))
    values["live"] = live
    config = _with_dependent_defaults(Config(**values), settings)
    _check_together(config)
    return config


def _struct_for(algorithm: str, live: Mapping[str, Any] = {}) -> Any:
    """`Config` as a file has it, with the learner's settings in their own section."""
    kind = learner_class(algorithm, live).Settings
    section = section_of(algorithm), kind, msgspec.field(default_factory=kind)
    return msgspec.defstruct("Config", [section], bases=(Config,), frozen=True)


def _check_names(settings: Settings, section: Any, prefix: str, struct: Any) -> None:
    """Refuse unknown keys and choices. Choices lose their case, and 1e6 becomes an integer."""
    fields = {field.name: field.type for field in section.fields if prefix + field.name != "live"}
    for key, value in settings.items():
        if key not in fields:
            raise _unknown_setting(prefix, key, fields, struct)
        kind = fields[key]
        kind = kind.type if isinstance(kind, msgspec.inspect.Metadata) else kind
        if isinstance(kind, msgspec.inspect.StructType) and isinstance(value, dict):
            _check_names(value, kind, f"{key}.", struct)
        elif isinstance(kind, msgspec.inspect.LiteralType) and key != "version":
            settings[key] = one_of(prefix + key, value, map(str, kind.values))
        elif isinstance(value, float) and value.is_integer():
            settings[key] = int(value)


def _unknown_setting(prefix: str, key: str, known: Iterable[str], struct: Any) -> InputError:
    if not prefix and key == "deals":
        return InputError(
            "There is no setting deals. For matches of several deals set match, as in --match 4. "
            "The deals of each evaluation are evaluation.deals."
        )
    sections = {"": struct, **{f"{f.name}.": f.type for f in msgspec.structs.fields(struct)}}
    for home, section in sections.items():
        if key in getattr(section, "__struct_fields__", ()):
            place = f"under [{home[:-1]}]" if home else "above the first [section]"
            return InputError(f"The setting {prefix}{key} belongs {place}, as {home}{key}.")
    return unknown("setting", prefix + key, [prefix + name for name in known])


def _with_dependent_defaults(config: Config, given: Settings) -> Config:
    """The defaults that depend on other settings."""
    network, changes = config.network, dict[str, Any]()
    if not (config.steps or config.minutes):
        changes["minutes"] = DEFAULT_MINUTES
    if config.match > 1 and "reward" not in given:
        changes["reward"] = "match"
    if config.algorithm == "qpg" and "critic" not in _table(given, "network"):
        changes["network"] = msgspec.structs.replace(network, critic="cards")
    if config.algorithm == "ppo":

        def left_out(section: str, defaults: Settings) -> Settings:
            return {k: v for k, v in defaults.items() if k not in _table(given, section)}

        is_new = network.kind == "ranks" and not config.start_from
        if is_new and not config.rules.is_short:
            network = msgspec.structs.replace(network, **left_out("network", _PPO_NETWORK))
        by_width: Any = {NetworkConfig().width: {}, _PPO_NETWORK["width"]: _WIDE_PPO}
        is_tuned = is_new and network.depth == 1 and config.learner["optimizer"] == "muon"
        rates = by_width.get(network.width, _CONSERVATIVE_PPO) if is_tuned else _CONSERVATIVE_PPO
        changes |= {"network": network, "learner": config.learner | left_out("ppo", rates)}
    return msgspec.structs.replace(config, **changes)


def _check_together(config: Config) -> None:
    def require(subject: str, needs: Mapping[str, Any]) -> None:
        for key, needed in needs.items():
            if attrgetter(key)(config) != needed:
                raise InputError(f"{subject} works only with {key} = {needed!r}. Leave {key} out.")

    network, opponents = config.network, config.opponents
    if config.steps and config.minutes:
        raise InputError("Both minutes and steps are set. Keep one.")
    if config.rules.hand_size < 2:
        raise InputError("With hands of one card there is no choice to learn. Raise hand_size.")
    if config.match == 1 and (config.win_by == "deals" or config.reward == "match"):
        subject = "Winning by deals" if config.win_by == "deals" else "The reward match"
        raise InputError(f"{subject} needs matches of several deals. Set match as well.")
    if network.kind not in BUILT_IN_NETWORKS and not is_code_spec(network.kind):
        raise unknown("network", network.kind, [*BUILT_IN_NETWORKS, "file.py:Name"])
    if config.reward not in BUILT_IN_REWARDS and not is_code_spec(config.reward):
        raise unknown("reward", config.reward, [*BUILT_IN_REWARDS, "file.py:name"])
    if bool(opponents.fixed) != bool(opponents.agents):
        raise InputError("opponents.fixed and opponents.agents go together. Set both, or neither.")
    if opponents.weights and len(opponents.weights) != len(opponents.agents):
        raise InputError("opponents.weights must have one number for each of opponents.agents.")
    if not opponents.current + opponents.pool + opponents.fixed:
        raise InputError("There are no opponents. Set opponents.current, pool or fixed above 0.")
    if config.algorithm == "qpg":
        require("qpg", {"network.critic": "cards", "match": 1})
        require("qpg", {"opponents.pool": 0, "opponents.fixed": 0})
    if is_code_spec(config.reward):  # It can't tell under which rules its points were scored.
        require("A reward function", {"other_rules": 0})
    if config.other_rules:
        require("other_rules", {"network.kind": "ranks", "match": 1, "opponents.fixed": 0})
        if beyond := beyond_cover(config.rules):
            raise InputError(f"other_rules can't be mixed with {beyond}. Leave other_rules out.")
