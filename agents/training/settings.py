"""From a TOML file and flags to a checked, resolved `Config`."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from chinese_ten_env import InputError, Rules
from chinese_ten_env.core.errors import brief, check_version, one_of, unknown
from chinese_ten_env.core.files import parse_toml, read_toml
from chinese_ten_env.core.rules import CompleteRules, resolve_rules

from ..models.policy_table import TABLE_KIND
from ..models.weights import ONNX_KIND, SHIPPED, Weights, find_weights
from ..players.factory import spec_in_class
from ..players.specs import game_of, parse_spec
from ..user_code.copies import is_code_spec
from .algorithms import ALGORITHMS, USER_SECTION, learner_scope, section_of
from .config import BUILT_IN_NETWORKS, CONFIG_VERSION, DEFAULT_MINUTES, Config, config_class
from .defaults import fill_in_ppo, fill_in_qpg, start_from_the_first_ppo
from .overrides import anchor_paths, override

ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Config | None

CHECKPOINT_VERSION = 1
_FIXED = ("players", "algorithm", "seed", "match", "win_by", "reward")
_TOP_KEYS = [*Config.__struct_fields__, *ALGORITHMS, USER_SECTION]


def load_config(
    source: ConfigLike = None, as_first_released: bool = False, /, **overrides: Any
) -> Config:
    """A config with `overrides` on top, its rules written out and its paths absolute.

    An override of None is left out. One in a section is `ppo={"entropy": 0.1}` or `ppo.entropy`.
    """
    settings: dict[str, Any] = {}
    folder, where = Path(), ""
    if isinstance(source, Config):
        settings = plain_settings(source)
    elif isinstance(source, Mapping):
        override(settings, source)
    elif not isinstance(source, str | os.PathLike | None):
        raise InputError(f"A config is a TOML file or a dict, not {brief(source)}.")
    elif source is not None:
        settings, folder, where = read_toml(source), Path(source).parent, f"{source}: "
    try:
        anchor_paths(settings, folder)
        override(settings, overrides)
        if isinstance(settings.get("start_from"), str):
            _take_the_starts_game(settings)
        return _resolved(settings, as_first_released)
    except InputError as error:
        raise InputError(f"{where}{error}") from None


def parse_override(text: str) -> tuple[str, Any]:
    """`ppo.entropy=0.1` as a key and a value. What is not TOML is taken as text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, such as ppo.entropy=0.05, not {brief(text)}.")
    key = key.lower().replace("-", "_")
    if (top := key.split(".")[0]) not in _TOP_KEYS:
        raise _unknown_key("", top, _TOP_KEYS, config_class("ppo"))
    spelled = value.lower() if value.lower() in ("true", "false") else re.sub(r"^\.", "0.", value)
    try:
        return key, parse_toml(f"value = {spelled}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        if value.startswith("[") and value.endswith("]"):  # The shell has taken the quotes.
            return key, [part.strip() for part in value[1:-1].split(",")]
        return key, value


def plain_settings(config: Config) -> dict[str, Any]:
    """The config as TOML can hold it."""
    settings = msgspec.json.decode(msgspec.json.encode(config))
    return {key: value for key, value in settings.items() if value is not None}


def fixed_settings(config: Config) -> dict[str, Any]:
    """Those that a resumed run can't change, by their dotted names. Its files may have moved."""
    settings = plain_settings(config)
    fixed = {name: settings[name] for name in _FIXED}
    fixed |= {f"rules.{name}": value for name, value in rules_of(config).to_dict().items()}
    fixed |= {f"network.{name}": value for name, value in settings["network"].items()}
    for name in ("algorithm", "network.kind"):
        fixed[name] = fixed[name].rpartition(":")[2]
    return fixed | {"evaluation.against": list(map(os.path.basename, config.evaluation.against))}


def rules_of(config: Config) -> CompleteRules:
    rules = config.rules if isinstance(config.rules, str) else Rules.from_dict(config.rules)
    return resolve_rules(rules, config.players)


def starting_weights(spec: str, players: int) -> Weights:
    weights = find_weights(spec, players)
    if weights.network.kind == TABLE_KIND:
        raise InputError(f"{spec} is a solved policy, not a network. Train without start_from.")
    if weights.network.activation != "relu" or weights.network.kind == ONNX_KIND:
        raise InputError(f"{spec} was exported from another library. Go on training it there.")
    return weights


def checked_config(settings: dict[str, Any]) -> Config:
    check_version("config", settings.get("version", CONFIG_VERSION), CONFIG_VERSION)
    algorithm = str(settings.get("algorithm", "ppo"))
    settings["algorithm"] = algorithm = algorithm if is_code_spec(algorithm) else algorithm.lower()
    kind, own = config_class(algorithm), section_of(algorithm)
    for other in settings.keys() & {*ALGORITHMS, USER_SECTION} - {own}:
        raise InputError(f"The algorithm is {algorithm}: set it up under [{own}], not [{other}].")
    try:
        with learner_scope(algorithm):  # A user's annotations are looked up in their module.
            _check_names(settings, msgspec.inspect.type_info(kind), "", kind)
            return msgspec.convert(settings, kind)
    except msgspec.ValidationError as error:
        fault, _, key = str(error).replace("`", "").partition(" - at $.")
        raise InputError(f"Bad value for {key}: {fault[0].lower()}{fault[1:]}.") from None


def _resolved(settings: dict[str, Any], as_first_released: bool) -> Config:
    if isinstance(settings.get("rules"), Rules):
        settings["rules"] = settings["rules"].to_dict()
    config = checked_config(settings)
    if config.steps and config.minutes:
        raise InputError("Both minutes and steps are set. Keep one.")
    if not config.steps:
        settings["minutes"] = config.minutes or DEFAULT_MINUTES
    rules = rules_of(config)
    settings["rules"] = rules.to_dict()
    if config.match > 1:
        settings.setdefault("reward", "match")
    elif config.win_by == "deals" or config.reward == "match":
        needs = "Winning by deals" if config.win_by == "deals" else "The reward match"
        raise InputError(f"{needs} needs matches of several deals. Set match as well.")
    network = settings.setdefault("network", {})
    if config.network.kind.lower() in BUILT_IN_NETWORKS:
        network |= {"kind": config.network.kind.lower()} if "kind" in network else {}
    elif not is_code_spec(config.network.kind):
        raise unknown("network", config.network.kind, [*BUILT_IN_NETWORKS, "file.py:Name"])
    if config.start_from:
        _take_the_starts_shape(settings, config.players, as_first_released)
    if network.get("history") and network.get("kind", "ranks") != "ranks":
        raise InputError("Only the rank network reads the history. Leave network.history out.")
    fill_in_qpg(settings, config, rules)
    fill_in_ppo(settings, config, as_first_released)
    shares = config.opponents
    if bool(shares.fixed) != bool(shares.agents):
        raise InputError("opponents.fixed and opponents.agents go together. Set both, or neither.")
    if shares.weights and len(shares.weights) != len(shares.agents):
        raise InputError("opponents.weights must have one number for each of opponents.agents.")
    if not shares.current + shares.pool + shares.fixed:
        raise InputError("There are no opponents. Set opponents.current, pool or fixed above 0.")
    return checked_config(settings)


def _take_the_starts_game(settings: dict[str, Any]) -> None:
    """Its players and rules, unless others are given. A lone house rule goes on top of its own."""
    start, given = parse_spec(settings["start_from"]), settings.get("rules", {})
    if (
        start.code
        and start.path
        and isinstance(network := settings.setdefault("network", {}), dict)
    ):
        network["kind"], settings["start_from"] = start.code, start.path
    settings["players"], rules = game_of([start], settings.get("players"), None)
    if isinstance(rules, Rules) and isinstance(given, dict) and "preset" not in given:
        settings["rules"] = rules
        override(settings, {"rules": given})


def _take_the_starts_shape(settings: dict[str, Any], players: int, as_first_released: bool) -> None:
    def shape_of(spec: str) -> dict[str, Any]:
        start = starting_weights(spec, players)
        sizes = {key: getattr(start.network, key) for key in ("kind", "width", "depth")}
        if start.network.is_users_class:  # The weights' own word is never enough to run code.
            sizes["kind"] = network.get("kind", "")
            if not is_code_spec(sizes["kind"]):
                raise InputError(
                    f"{spec} was trained in a class of its own. If you trust that class, "
                    f"start from: {spec_in_class(start, spec)}"
                )
        return sizes | {"history": start.history}

    def misfits(spec: str) -> list[str]:
        return [key for key, own in shape_of(spec).items() if network.get(key, own) != own]

    network = settings["network"]
    may_be_older = settings["start_from"].lower() in SHIPPED and "history" not in network
    if may_be_older and (as_first_released or (misfits("ppo") and not misfits("ppo-v1"))):
        start_from_the_first_ppo(settings)
    shape = shape_of(settings["start_from"])
    for key in misfits(settings["start_from"]):
        raise InputError(
            f"network.{key} is {network[key]}, but in {settings['start_from']} it is "
            f"{shape[key]}. Leave it out to take theirs."
        )
    network |= shape


def _check_names(settings: dict[str, Any], section: Any, prefix: str, whole: type[Config]) -> None:
    """Refuse unknown keys and choices, and tidy what people write for the known ones."""
    kinds = {field.name: _bare(field.type) for field in section.fields}
    for key, value in settings.items():
        if key not in kinds:
            raise _unknown_key(prefix, key, list(kinds), whole)
        kind = kinds[key]
        if isinstance(kind, msgspec.inspect.StructType) and isinstance(value, dict):
            _check_names(value, kind, f"{key}.", whole)
        elif isinstance(kind, msgspec.inspect.LiteralType) and key != "version":
            settings[key] = one_of(prefix + key, value, map(str, kind.values))
        elif isinstance(value, float) and value.is_integer():  # steps = 1e6
            settings[key] = int(value)


def _unknown_key(prefix: str, key: str, known: list[str], whole: type[Config]) -> InputError:
    if not prefix and key == "deals":
        return InputError(
            "There is no setting deals. For matches of several deals set match, as in --match 4. "
            "The deals of each evaluation are evaluation.deals."
        )
    sections = {"": whole, **{f"{f.name}.": f.type for f in msgspec.structs.fields(whole)}}
    for home, section in sections.items():
        if key in getattr(section, "__struct_fields__", ()):
            place = f"under [{home[:-1]}]" if home else "above the first [section]"
            return InputError(f"The setting {prefix}{key} belongs {place}, as {home}{key}.")
    return unknown("setting", prefix + key, [prefix + name for name in known])


def _bare(kind: Any) -> Any:
    return kind.type if isinstance(kind, msgspec.inspect.Metadata) else kind
