"""Users' folders and weights, packed for machines that share no disk with this one."""

import dataclasses
import functools
import os
import sys
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from chinese_ten_env import InputError

from ..evaluation.entrants import Entrant, population
from ..models.weights import Weights
from ..players.population_file import is_population_file, read_population
from ..players.specs import stored_player
from ..players.spelling import source_of, split_temperature, weights_file
from ..user_code import is_code_spec
from ..user_code.places import is_installed
from .sources import sources_of

MAX_BYTES = 500 * 10**6


def with_network_kind(weights: Weights, kind: str) -> Weights:
    return dataclasses.replace(weights, network=msgspec.structs.replace(weights.network, kind=kind))


class Bundle:
    """Files keep their places relative to the working folder, so relative paths still hold."""

    def __init__(self) -> None:
        self._home = Path.cwd().resolve()
        self._files: dict[Path, int] = {}
        self._weights: dict[Path, Weights] = {}
        self._populations: dict[Path, dict[str, Any]] = {}
        self._import_roots: list[Path] = []

    def add_entrant(self, entrant: Entrant) -> Entrant:
        """Pack what an entrant needs, and return it as a worker can use it."""
        if entrant.members:
            members = [(share, self.add_entrant(each)) for share, each in entrant.members]
            return population(entrant.name, entrant.spec, members)
        if entrant.player is None:
            return dataclasses.replace(entrant, spec=self.add_spec(entrant.spec))
        if (file := weights_file(entrant.spec)) and not entrant.searches:
            temperature = split_temperature(str(entrant.spec))[1]
            player = stored_player(entrant.player.name, self._portable(file), 0, temperature)
            return dataclasses.replace(entrant, player=player)
        return entrant

    def add_spec(self, spec: Any) -> Any:
        """Pack what an agent or a network class needs, and return its spec on a worker."""
        if is_population_file(spec):
            shares, members = zip(*read_population(spec), strict=True)
            listed = {"agents": list(map(self.add_spec, members)), "weights": list(shares)}
            # In the working folder, which the members' new paths start from.
            name = f"population-{len(self._populations)}.toml"
            self._populations[self._home / name] = listed
            return os.path.join(os.curdir, name)
        if file := weights_file(spec):
            self._weights[file.resolve()] = self._portable(file)
            source = source_of(os.fspath(spec))
            return self._relative(file.resolve()) + os.fspath(spec).removeprefix(source)
        sources = sources_of(spec)
        if sources is None or is_installed(sources.root):
            return spec
        if sources.root not in self._import_roots:
            self._import_roots.append(sources.root)
            self._add_folder(sources.root)
            self._add_folder(self._home)
        if isinstance(spec, str | os.PathLike):
            where, _, name = os.fspath(spec).rpartition(":")
            if where.lower().endswith(".py"):
                return f"{self._relative(Path(where).resolve())}:{name}"
        return spec

    def write_zip(self, folder: Path) -> Path | None:
        """Everything as a `working_dir` for Ray, if there is anything."""
        if not (self._files or self._weights or self._populations):
            return None
        path, scratch = folder / "files.zip", folder / "weights"
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
            archive.writestr(".keep", "")  # Ray would strip a lone top folder.
            archive.writestr(f"{_inside(self._home)}/.keep", "")
            for file in self._files.keys() - self._weights.keys() - self._populations.keys():
                archive.write(file, _inside(file))
            for file, weights in self._weights.items():
                weights.save(scratch)
                archive.write(scratch, _inside(file))
            for file, listed in self._populations.items():
                import tomli_w

                archive.writestr(_inside(file), tomli_w.dumps(listed))
        return path

    def entrance(self) -> Callable[[], None]:
        """What a worker calls before each job, so that it sees the files as this process does."""
        if not (self._files or self._weights or self._populations):
            return partial(_enter, os.curdir, [])
        return partial(_enter, _inside(self._home), [_inside(root) for root in self._import_roots])

    def _add_folder(self, top: Path) -> None:
        size = sum(self._files.values())
        for folder, subfolders, names in os.walk(top):
            subfolders[:] = [name for name in subfolders if _is_sent(Path(folder, name))]
            for file in (Path(folder, name) for name in names):
                if file not in self._files and _is_sent(file) and file.is_file():
                    self._files[file] = file.stat().st_size
                    size += self._files[file]
                if size > MAX_BYTES:
                    raise InputError(
                        f"With {top}, the files to send exceed {MAX_BYTES // 10**6} MB. Work in a "
                        "smaller folder, and put large data on every node at an absolute path."
                    )

    def _portable(self, file: Path) -> Weights:
        weights = Weights.load(file)
        kind = weights.network.kind
        return with_network_kind(weights, self.add_spec(kind)) if is_code_spec(kind) else weights

    def _relative(self, path: Path) -> str:
        # With "./", a file called greedy is still a file.
        return os.path.join(os.curdir, os.path.relpath(path, self._home))


def _is_sent(path: Path) -> bool:
    """All but hidden files, caches and virtual environments."""
    is_environment = any(os.path.exists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return not (path.name.startswith(".") or path.name == "__pycache__" or is_environment)


def _inside(path: Path) -> str:
    return path.relative_to(path.anchor).as_posix()


@functools.cache
def _working_dir() -> Path:
    """Ray starts a worker in the unpacked folder."""
    return Path.cwd()


def _enter(home: str, import_roots: list[str]) -> None:
    roots = [str(_working_dir() / root) for root in import_roots]
    sys.path[:0] = [root for root in roots if root not in sys.path]
    os.chdir(_working_dir() / home)
