"""A sweep's configs: their names, their variants on a grid, and the settings that vary."""

import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from chinese_ten_env import Rules
from chinese_ten_env.core.errors import InputError, brief, naming

from ..players.specs import name_of
from ..text import distinct
from ..training.algorithms import section_of
from ..training.config import Config
from ..training.settings import ConfigLike, load_config, without_numpy
from ..user_code.inputs import digest_of

MAX_RUNS = 10_000
_LONGEST_NAME, _NOT_IN_NAMES = 100, r"[^\w .,=+#-]"
_LENGTH_SETTINGS = ("steps", "minutes")
_SET_BY_THE_SWEEP = {
    "seed": "Give the training seeds with --seeds.",
    "processes": "Each run of a sweep has one core.",
    "threads": "Each run of a sweep has one core.",
}


class Variant(NamedTuple):
    """A config at one point of the grid."""

    base: str
    source: ConfigLike
    point: dict[str, Any]

    def load(self, existing_runs: Iterable[Path], overrides: Mapping[str, Any]) -> Config:
        """The config, with the learner's settings pinned to its base's, even where their defaults
        depend on the network. So it differs from its base in the grid's settings alone.
        """
        pinned = {}
        if self.point and (base := self.loaded_base(overrides)):
            section = section_of(base.algorithm)
            if isinstance(given := self.point.get(section, {}), dict):
                pinned = {section: base.learner | given}
        return load_config(self.source, existing_runs, **{**overrides, **self.point, **pinned})

    def loaded_base(self, overrides: Mapping[str, Any]) -> Config | None:
        try:
            return load_config(self.source, algorithm=self.point.get("algorithm"), **overrides)
        except InputError:
            return None

    @property
    def labels(self) -> dict[str, Any]:
        return {key: _cell(value) for key, value in self.point.items()}


def variants_of(configs: Any, grid: Any, overrides: Mapping[str, Any]) -> dict[str, Variant]:
    """The variants by name. Raises if a point of the grid makes a valid config invalid."""
    points = _points(grid, overrides)
    if configs is None or (isinstance(configs, list | tuple) and not configs):
        if not grid:
            raise InputError("There is nothing to train. Give configs, a --grid, or both.")
        bases: dict[str, ConfigLike] = {"": None}
    else:
        bases = _named_configs(configs)
    if len(bases) * len(points) > MAX_RUNS:
        raise InputError(f"A sweep takes up to {MAX_RUNS:,} runs. Give fewer configs or values.")
    variants = [Variant(*base, point) for base in bases.items() for point in points]
    named = dict(zip(distinct(map(_variant_name, variants)), variants, strict=True))
    for name, variant in named.items():
        if variant.point and variant._replace(point={}).loaded_base(overrides):
            with naming(name):
                variant.load((), overrides)
    return named


def varying_settings(configs: Mapping[str, Config]) -> dict[str, dict[str, Any]]:
    """Each config's values, by dotted key, of the settings in which the configs differ."""
    house_rules = {
        name
        for rules in (config.rules for config in configs.values())
        for name in rules.differences(Rules(rules.preset).for_players(rules.players))
    }
    flat = {name: _flat(config, sorted(house_rules)) for name, config in configs.items()}
    values: dict[str, set[Any]] = {}
    for key, value in itertools.chain.from_iterable(each.items() for each in flat.values()):
        values.setdefault(key, set()).add(value)
    return {
        name: {key: value for key, value in own.items() if len(values[key]) > 1}
        for name, own in flat.items()
    }


def _flat(config: Config, house_rules: Iterable[str]) -> dict[str, Any]:
    settings = msgspec.to_builtins(msgspec.structs.replace(config, live={}))
    settings[section_of(config.algorithm)] = settings.pop("learner")
    rules, flat = settings.pop("rules"), {"rules": config.rules.preset}
    flat |= {f"rules.{name}": rules[name] for name in house_rules}
    for key, value in settings.items():
        is_section = isinstance(value, dict)
        flat |= {f"{key}.{n}": each for n, each in value.items()} if is_section else {key: value}
    return {key: _cell(value) for key, value in flat.items() if key != "seed"}


def _cell(value: Any) -> Any:
    """A value as a table shows it: a number, a truth value, None or text."""
    if isinstance(value, Mapping | list | tuple):
        return json.dumps(value, default=name_of, ensure_ascii=False)
    return value if isinstance(value, int | float | None) else name_of(value)


def _points(grid: Any, overrides: Mapping[str, Any]) -> list[dict[str, Any]]:
    if grid is not None and not isinstance(grid, Mapping):
        raise InputError(f'A grid is a dict such as {{"ppo.entropy": [0.03, 0.1]}}: {brief(grid)}.')
    values_by_key = {}
    for key, values in (grid or {}).items():
        if not isinstance(values, Iterable) or isinstance(values, str | Mapping):
            raise InputError(f"In the grid, give {key} a list of values, not {brief(values)}.")
        if key in _SET_BY_THE_SWEEP:
            raise InputError(f"{key} can't be in the grid. {_SET_BY_THE_SWEEP[key]}")
        for name in _LENGTH_SETTINGS if key in _LENGTH_SETTINGS else [key]:
            if overrides.get(name) is not None:
                raise InputError(f"The grid has {key}, so leave out --{name}.")
        values_by_key[str(key)] = listed = without_numpy(
            list(itertools.islice(values, MAX_RUNS + 1))
        )
        if not listed or len(set(map(_cell, listed))) < len(listed):
            raise InputError(f"In the grid, give {key} one or more values, each only once.")
    if math.prod(map(len, values_by_key.values())) > MAX_RUNS:
        raise InputError(f"A sweep takes up to {MAX_RUNS:,} runs. Give the grid fewer values.")
    return [
        dict(zip(values_by_key, each, strict=True))
        for each in itertools.product(*values_by_key.values())
    ]


def _variant_name(variant: Variant) -> str:
    """It names a folder, so it must not depend on the grid's order or its other points."""
    if not variant.point:
        return variant.base
    settings = (f"{key}={value}" for key, value in sorted(variant.labels.items()))
    name = " ".join([variant.base, *settings]).strip()
    safe = re.sub(_NOT_IN_NAMES, "_", name)[:_LONGEST_NAME].rstrip(". ")
    return safe if safe == name else f"{safe} #{digest_of(name)[:4]}"


def _named_configs(configs: Any) -> dict[str, ConfigLike]:
    """A file is called by its stem, and a dict in a list by its algorithm."""
    if isinstance(configs, Mapping) and configs and all(map(_is_config, configs.values())):
        for name in map(str, configs):
            is_safe = re.match(r"\w", name) and not re.search(_NOT_IN_NAMES, name)
            if not is_safe or len(name) > _LONGEST_NAME:
                raise InputError(f"{brief(name)} can't name a folder. Use letters, digits and -.=+")
        return dict(zip(distinct(map(str, configs)), configs.values(), strict=True))
    single = isinstance(configs, str | Mapping) or not isinstance(configs, Iterable)
    listed = [configs] if single else list(configs)
    return dict(zip(distinct(map(_config_name, listed)), listed, strict=True))


def _is_config(value: Any) -> bool:
    """Whether a dict's value is a whole config, rather than one setting's value."""
    is_file = isinstance(value, str) and value.lower().endswith(".toml")
    return is_file or isinstance(value, os.PathLike | Mapping | Config)


def _config_name(config: ConfigLike) -> str:
    if isinstance(config, str | os.PathLike):
        return Path(config).stem
    is_dict = isinstance(config, Mapping)
    algorithm = config.get("algorithm") if is_dict else getattr(config, "algorithm", None)  # type: ignore[union-attr]
    return re.split(r"\W", str(getattr(algorithm, "__name__", algorithm or "ppo")))[-1] or "config"
