"""Checking a config's settings, and filling in the defaults that depend on other settings."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

import msgspec

from chinese_ten_env import InputError, Rules
from chinese_ten_env.core.errors import check_version, one_of, unknown
from chinese_ten_env.core.rules import resolve_rules

from ..models.covered_rules import beyond_cover
from ..user_code.copies import is_code_spec
from .algorithms import ALGORITHMS, USER_SECTION, learner_class, learner_scope, section_of
from .config import (
    BUILT_IN_NETWORKS,
    BUILT_IN_REWARDS,
    CONFIG_VERSION,
    DEFAULT_MINUTES,
    Config,
    NetworkConfig,
)

Settings = dict[str, Any]
"""A config as TOML holds it: nested, not yet checked, and perhaps incomplete."""

# What PPO trains from scratch on the full deck, and its defaults there: tuned for two minutes.
PPO_NETWORK = {"width": 80, "history": True}
_WIDE_PPO = {
    "muon_rate": 0.028,
    "gae_lambda": 0.6,
    "entropy": 0.28,
    "entropy_decay": 0.35,
    "weight_decay": 0.01,
    "value_weight": 1.5,
}
# PPO's defaults for fine-tuning, other networks and Adam, and for the first release's runs.
CONSERVATIVE_PPO = {
    "batch_size": 1024,
    "learning_rate": 3e-3,
    "muon_rate": 0.01,
    "gae_lambda": 0.6,
    "entropy": 0.04,
}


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


def require_top_level(key: str) -> None:
    if key not in (known := [*Config.__struct_fields__, *ALGORITHMS]):
        raise _unknown_setting("", key, known, _struct_for("ppo"))


def section_in(settings: Settings, name: str) -> Settings:
    """A section. One that is missing or is no table gives an empty one."""
    return settings[name] if isinstance(settings.get(name), dict) else {}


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
    if config.algorithm == "qpg" and "critic" not in section_in(given, "network"):
        changes["network"] = msgspec.structs.replace(network, critic="cards")
    if config.algorithm == "ppo":

        def left_out(section: str, defaults: Settings) -> Settings:
            return {k: v for k, v in defaults.items() if k not in section_in(given, section)}

        is_new = network.kind == "ranks" and not config.start_from
        if is_new and not config.rules.is_short:
            network = msgspec.structs.replace(network, **left_out("network", PPO_NETWORK))
        by_width: Any = {NetworkConfig().width: {}, PPO_NETWORK["width"]: _WIDE_PPO}
        is_tuned = is_new and network.depth == 1 and config.learner["optimizer"] == "muon"
        rates = by_width.get(network.width, CONSERVATIVE_PPO) if is_tuned else CONSERVATIVE_PPO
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
