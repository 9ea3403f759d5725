"""What a sweep calls its configs. The names are those of folders too."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from chinese_ten_env.core.errors import InputError, brief

from ..training.config import Config
from ..training.settings import ConfigLike
from .schedule import distinct


def named_configs(configs: Any) -> dict[str, ConfigLike]:
    """A file is called by its stem, and a dict in a list by its algorithm."""
    if isinstance(configs, Mapping) and all(map(_is_config, configs.values())):
        for name in map(str, configs):
            if not re.fullmatch(r"\w[\w .,=+#-]{0,99}", name):
                raise InputError(f"{brief(name)} can't name a folder. Use letters, digits and -.=+")
        return dict(zip(distinct(map(str, configs)), configs.values(), strict=True))
    single = isinstance(configs, str | Mapping) or not isinstance(configs, Iterable)
    listed = [configs] if single else list(configs)
    return dict(zip(distinct(map(_name_of, listed)), listed, strict=True))


def _is_config(value: Any) -> bool:
    """As opposed to the value of a setting, in a dict that is itself one config."""
    is_file = isinstance(value, str) and value.lower().endswith(".toml")
    return is_file or isinstance(value, os.PathLike | Mapping | Config)


def _name_of(config: ConfigLike) -> str:
    if isinstance(config, str | os.PathLike):
        return Path(config).stem
    is_dict = isinstance(config, Mapping)
    algorithm = config.get("algorithm") if is_dict else getattr(config, "algorithm", None)  # type: ignore[union-attr]
    return re.split(r"\W", str(algorithm or "ppo"))[-1] or "config"
