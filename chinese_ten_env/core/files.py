"""Reading text and TOML files, and writing files so that a crash leaves them whole."""

import os
import re
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError, brief, naming

MAX_TOML_BYTES = 1 << 20
MAX_KEY_PARTS, MAX_DIGITS = 16, 100
NOT_UTF8 = "is not UTF-8 text. Open the file in an editor, and save it with the encoding UTF-8."

_COMMENT_OR_STRING = re.compile(
    r'''#.*|"""(?s:\\.|[^\\])*?(?:"""|\\?\Z)|\'\'\'(?s:.)*?(?:\'\'\'|\Z)|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*'?'''
)
_PATHS = "Put a path in single quotes: in double ones, a backslash starts an escape."


def read_text(path: str | os.PathLike[str], max_bytes: int) -> str:
    """The text of a UTF-8 file, without any byte order mark."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} {NOT_UTF8}") from None
    if "\0" in text:  # UTF-16 without a byte order mark, or no text at all.
        raise InputError(f"{path} {NOT_UTF8}")
    if len(text) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes:,} bytes. Is it the right file?")
    return text


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file's tables, with keys in lower case and `-` read as `_`."""
    text = read_text(path, MAX_TOML_BYTES)
    try:
        with naming(path):
            return _plain_keys(parse_toml(text))
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().split("\n")[-1]
        raise InputError(
            f"{path} is not valid TOML: {error}: {brief(line)}. Write key = 1, key = true (in "
            f'lower case) or key = "text", with no curly quotes or full-width characters. {_PATHS}'
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Is it the right file?") from None


def parse_toml(text: str) -> dict[str, Any]:
    """`tomllib.loads`, but refusing huge keys and numbers: their cost in tomllib is quadratic."""
    for piece in re.split(r"[\n,=]", _COMMENT_OR_STRING.sub("", text)):
        if piece.count(".") >= MAX_KEY_PARTS:
            raise InputError(f"A key has more than {MAX_KEY_PARTS} dotted parts. Shorten it.")
        if any(len(digits) > MAX_DIGITS for digits in re.findall(r"[\da-fA-F_]+", piece)):
            raise InputError(f"A number has more than {MAX_DIGITS} digits. Use a smaller one.")
    return tomllib.loads(text)


def _plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name in plain:
            raise InputError(f"{brief(key)} is set twice. Keep one.")
        for text in value if isinstance(value, list) else [value]:
            # "runs\new" is valid TOML, and has a line break in it.
            has_escape = isinstance(text, str) and re.search(r"\S[\b\t\n\f\r]\S", text)
            if has_escape and not os.path.exists(text):
                raise InputError(f"{name} is given as {brief(text)}. {_PATHS}")
        plain[name] = _plain_keys(value) if isinstance(value, dict) else value
    return plain


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Replace `path` with `content`, or leave it as it was. Missing folders are made."""
    data = content.encode() if isinstance(content, str) else content
    target = Path(path)
    if target.parent == Path("/dev") or (target.exists() and not target.is_file()):
        target.write_bytes(data)  # A pipe or a device, such as /dev/stdout, must not be replaced.
        return
    target = Path(os.path.realpath(target))  # Write through a link, and keep the link.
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
    """Make `folder` and lock it, or raise `refusal`. A killed process loses its lock."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except TimeoutError:
        raise InputError(refusal) from None
    with lock:
        yield
