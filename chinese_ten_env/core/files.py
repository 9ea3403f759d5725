"""Reading files as people save them, and writing files so that a crash leaves them whole."""

import codecs
import os
import re
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError, brief

MAX_TOML_BYTES = 1 << 20

_CAPITALISED_BOOLEAN = re.compile(r"(?im)^([^#\n\"']*=\s*)(true|false)(?=\s*(#|$))")


def read_text(path: str | os.PathLike[str], max_bytes: int) -> str:
    """The text of a UTF-8 or UTF-16 file, less any BOM, with plain line ends."""
    try:
        with open(path, "rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    if len(data) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes:,} bytes. Is it the right file?")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        # Older editors save comments in a local code page; those need not be readable.
        text = data.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file's tables, with keys in lower case and `-` read as `_`."""
    text = read_text(path, MAX_TOML_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    text = _CAPITALISED_BOOLEAN.sub(lambda found: found[1] + found[2].lower(), text)
    try:
        return _plain_keys(tomllib.loads(text), path)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Write each line as key = 1 or key = "text".'
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Is it the right file?") from None


def _plain_keys(table: dict[str, Any], path: str | os.PathLike[str]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name in plain:
            raise InputError(f"{path} sets {brief(key)} twice. Keep one.")
        plain[name] = _plain_keys(value, path) if isinstance(value, dict) else value
    return plain


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace `path` with `content`, or leave it as it was. Missing folders are made."""
    data = content.encode() if isinstance(content, str) else content
    target = Path(path)
    if target.parent == Path("/dev") or (target.exists() and not target.is_file()):
        target.write_bytes(data)  # A pipe or a device, such as /dev/stdout, must not be replaced.
        return
    target = target.resolve()  # Nor must a link.
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, refusal: str) -> Iterator[None]:
    """Make `folder` and hold it. The system drops the lock of a process that is killed."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(refusal) from None
    with lock:
        yield
