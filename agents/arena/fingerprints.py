"""Telling whether an agent is still the one that played a saved pairing."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from ..evaluation.entrants import Entrant
from ..models.weights import Weights
from ..players.spelling import weights_file
from .sources import sources_of

_FROZEN = ("random", "greedy", "counter")
_MOST_BYTES_READ = 1 << 28
_PACKAGE = Path(__file__).parent.parent


def digest(parts: Iterable[bytes]) -> str:
    whole = hashlib.blake2b(digest_size=12)
    for part in parts:
        whole.update(hashlib.blake2b(part).digest())
    return whole.hexdigest()


def fingerprint(entrant: Entrant) -> str:
    """Text that changes with the agent's code, weights or data."""
    if entrant.members:
        return digest(f"{share} {fingerprint(each)}".encode() for share, each in entrant.members)
    typed = entrant.typed
    if typed is not None and typed.strip().lower() in _FROZEN:
        return typed.strip().lower()
    files = set[Path]()
    if sources := sources_of(entrant.spec):
        files = sources.code | sources.data
    else:
        for folder in ("players", "models", "kernels"):
            files.update(_PACKAGE.glob(f"{folder}/*.py"))
        files.update(_PACKAGE.glob("models/*.safetensors"))
    if weights := weights_file(typed):
        network = sources_of(Weights.load(weights).network.kind)
        files |= {weights.resolve(), *(network.code if network else ())}
    identity = _pickled(entrant.spec) if typed is None else ascii(typed).encode()
    return digest([identity, *map(_content, sorted(files))])


def _content(file: Path) -> bytes:
    try:
        with open(file, "rb") as stream:
            if (status := os.fstat(stream.fileno())).st_size > _MOST_BYTES_READ:
                return f"{status.st_size} {status.st_mtime_ns}".encode()
            return stream.read()
    except OSError:  # A data file that has gone.
        return b""


def _pickled(thing: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(thing))
    except Exception:  # It can't be recognised, so its pairings are never reused.
        return secrets.token_bytes()
