"""Users' files, packed for machines that share no disk with this one."""

import dataclasses
import functools
import os
import secrets
import sys
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from chinese_ten_env import InputError

from ..evaluation.entrants import Entrant
from ..players.network import NetworkPlayer
from ..players.user_code import is_code_spec
from ..players.weights import Weights
from .sources import is_installed, sources_of, weights_file

MAX_BYTES = 500 * 10**6


def with_network_kind(weights: Weights, kind: str) -> Weights:
    return dataclasses.replace(weights, network=msgspec.structs.replace(weights.network, kind=kind))


class Luggage:
    """Files keep their places relative to the working folder, so relative paths still hold."""

    def __init__(self) -> None:
        self._home = Path.cwd().resolve()
        self._label = secrets.token_hex(8)
        self._files: dict[Path, bytes] = {}
        self._weights: dict[Path, Weights] = {}
        self._import_roots: list[Path] = []

    def add_entrant(self, entrant: Entrant) -> Entrant:
        """Pack what an entrant needs, and return it as a worker can use it."""
        if entrant.player is None:
            return dataclasses.replace(entrant, spec=self.add_spec(entrant.spec))
        if file := weights_file(entrant.spec):
            player = NetworkPlayer(entrant.player.name, self._portable(file))
            return dataclasses.replace(entrant, player=player)
        return entrant

    def add_spec(self, spec: Any) -> Any:
        """Pack what an agent or a network class needs, and return its spec on a worker."""
        if file := weights_file(spec):
            self._weights[file.resolve()] = self._portable(file)
            return self._relative(file.resolve())
        sources = sources_of(spec)
        if sources is None or is_installed(sources.root):
            return spec
        for file in sorted((sources.code | sources.data) - self._files.keys()):
            if file.stat().st_size + sum(map(len, self._files.values())) > MAX_BYTES:
                raise InputError(
                    f"With {file}, the files to send exceed {MAX_BYTES // 10**6} MB. "
                    "Put it on every node, and open it by an absolute path."
                )
            self._files[file] = file.read_bytes()
        self._import_roots.append(sources.root)
        if isinstance(spec, str | os.PathLike):
            where, _, name = os.fspath(spec).rpartition(":")
            if where.lower().endswith(".py"):
                return f"{self._relative(Path(where).resolve())}:{name}"
        return spec

    def unpack(self) -> None:
        """Make this process see the files. It writes them only the first time."""
        top = Path(_private_folder().name, self._label)

        def here(path: Path) -> Path:
            return top / path.relative_to(path.anchor)

        if not top.exists():
            here(self._home).mkdir(parents=True)
            for file, content in self._files.items():
                here(file).parent.mkdir(parents=True, exist_ok=True)
                here(file).write_bytes(content)
            for file, weights in self._weights.items():
                weights.save(here(file))
            sys.path[:0] = [str(here(root)) for root in self._import_roots]
        os.chdir(here(self._home))

    def _portable(self, file: Path) -> Weights:
        weights = Weights.load(file)
        kind = weights.network.kind
        return with_network_kind(weights, self.add_spec(kind)) if is_code_spec(kind) else weights

    def _relative(self, path: Path) -> str:
        # With "./", a file called greedy is still a file.
        return os.path.join(os.curdir, os.path.relpath(path, self._home))


@functools.cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="chinese-ten-")
