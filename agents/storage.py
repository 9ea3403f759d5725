"""Binary files with a checksum, and the rule that an output replaces only its own kind."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from chinese_ten_env.core.errors import InputError, check_version, naming
from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.observations import Array

MAX_BYTES = 2 << 30
PICKLE_SUFFIXES = (".zip", ".pt", ".pth", ".pkl")
_MARK = "chinese-ten-sha256:"
BLANK_CHECKSUM = _MARK + "0" * 64
"""Put this in a file's header. The checksum is the SHA-256 of the file as it is then."""
_CHECKSUM = re.compile(_MARK.encode() + rb".{64}", re.DOTALL)
# One key, because safetensors writes several in no fixed order, and equal runs give equal files.
HEADER_KEY = "chinese_ten"


def with_checksum(content: bytes) -> bytes:
    checksum = _MARK + hashlib.sha256(content).hexdigest()
    return content.replace(BLANK_CHECKSUM.encode(), checksum.encode(), 1)


def read_checked(path: Path) -> bytes:
    """A file's bytes, if they fit its checksum. Earlier releases and other programs write none."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 2 GB. Is it the right file?")
    content = path.read_bytes()
    if with_checksum(_CHECKSUM.sub(BLANK_CHECKSUM.encode(), content, 1)) != content:
        raise InputError(f"{path} is damaged or cut short: its checksum is wrong. Copy it again.")
    return content


def write_tensors(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: Mapping[str, Any],
    tensors: Mapping[str, Array],
) -> None:
    contiguous = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    content = safetensors.numpy.save(contiguous, {HEADER_KEY: header_text(kind, version, header)})
    write_atomically(path, with_checksum(content))


def header_text(kind: str, version: int, header: Mapping[str, Any]) -> str:
    return json.dumps({"format": kind, "version": version, "checksum": BLANK_CHECKSUM, **header})


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the tensors of a file of this kind, up to this version."""
    if path.suffix.lower() in PICKLE_SUFFIXES and path.is_file():
        raise InputError(
            f"{path} may hold a pickle, so it is not opened. If it is your own sb3-contrib model, "
            "load it and save it with chinese_ten_agents.sb3.export_model."
        )
    content = read_checked(path)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
        # Pairings of version 1 kept their fields in the metadata itself.
        is_first_pairing = kind == "pairing" and metadata.get("version") == "1"
        header = metadata if is_first_pairing else parsed_header(path, metadata, kind, version)
        if "checksum" in header and not _CHECKSUM.search(content):
            raise InputError(f"{path} is damaged: its checksum is unreadable. Copy it again.")
        return header, safetensors.numpy.load(content)
    except (safetensors.SafetensorError, KeyError):
        raise InputError(
            f"{path} is cut short, or is not a safetensors file. Copy it again."
        ) from None


def parsed_header(
    path: Path, metadata: Mapping[str, str], kind: str, version: int
) -> dict[str, Any]:
    header = None
    with suppress(ValueError, RecursionError):
        header = json.loads(metadata.get(HEADER_KEY, ""))
    if not isinstance(header, dict) or header.get("format") != kind:
        raise InputError(f"{path} is not a {kind} file of Chinese Ten. Check the path.")
    with naming(path):
        check_version(kind, header.get("version"), version)
    return header


def require_replaceable(
    path: str | os.PathLike[str], kind: str, is_of_kind: Callable[[Path], bool]
) -> None:
    """Refuse to write `kind`, such as "results of evaluate", over a file that holds another."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the {kind}.")
    if path.is_file() and path.stat().st_size and path.parent != Path("/dev"):
        with suppress(ValueError, RecursionError):
            if is_of_kind(path):
                return
        raise InputError(
            f"{path} exists, and holds no earlier {kind}. Name another file, or delete it first."
        )
