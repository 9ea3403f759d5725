"""TOML as people write it, with errors that name the usual slips."""

import os
import re
import tomllib
import unicodedata
from typing import Any

from .errors import InputError, brief, naming
from .files import read_text

MAX_TOML_BYTES = 1 << 20
MAX_KEY_PARTS, MAX_DIGITS = 16, 100

_CAPITALISED_BOOLEAN = re.compile(r"(?im)^([^#\n\"'=]*=[ \t]*)(true|false)(?=[ \t]*(#|$))")
_TEXT = re.compile(
    r'''#.*|"""(?s:\\.|[^\\])*?(?:"""|\\?\Z)|\'\'\'(?s:.)*?(?:\'\'\'|\Z)|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*'?'''
)
_BACKSLASH = (
    "A backslash in double quotes starts an escape. Write a path in single quotes, or with /."
)


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file's tables, with keys in lower case and `-` read as `_`."""
    text = read_text(path, MAX_TOML_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    text = _CAPITALISED_BOOLEAN.sub(lambda found: found[1] + found[2].lower(), text)
    try:
        with naming(path):
            settings = parse_toml(text)
        return _plain_keys(settings, path)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_hint(text, str(error))}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Is it the right file?") from None


def parse_toml(text: str) -> dict[str, Any]:
    """`tomllib.loads`, but it refuses what would cost that gigabytes, or a traceback."""
    for piece in re.split(r"[\n,=]", _TEXT.sub("", text)):
        if piece.count(".") >= MAX_KEY_PARTS:
            raise InputError(f"A key has more than {MAX_KEY_PARTS} dotted parts. Shorten it.")
        if any(len(digits) > MAX_DIGITS for digits in re.findall(r"[\da-fA-F_]+", piece)):
            raise InputError(f"A number has more than {MAX_DIGITS} digits. Use a smaller one.")
    return tomllib.loads(text)


def _hint(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    bare = _TEXT.sub("", line)
    if re.search("[“”‘’„「」]", line.partition("#")[0]):
        return 'That line has curly quotes. Type straight ones: "text".'
    for character in bare:
        if character == "\N{IDEOGRAPHIC SPACE}":
            return "That line has a full-width space. Type a plain one."
        if (
            not character.isascii()
            and (plain := unicodedata.normalize("NFKC", character)).isascii()
        ):
            return f"That line has a full-width {character!r}. Type a plain {plain!r}."
        if not character.isprintable() and character != "\t":
            return f"That line has the invisible character {character!a}. Delete it."
    if re.search(r'"[^"]*\\', line):
        return _BACKSLASH
    return 'Write each line as key = 1 or key = "text".'


def _plain_keys(table: dict[str, Any], path: str | os.PathLike[str]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name in plain:
            raise InputError(f"{path} sets {brief(key)} twice. Keep one.")
        for text in value if isinstance(value, list) else [value]:
            # "runs\new" is valid TOML, with a line break in it.
            if (
                isinstance(text, str)
                and re.search(r"\S[\b\t\n\f\r]\S", text)
                and not os.path.exists(text)
            ):
                raise InputError(f"{path} gives {name} as {brief(text)}. {_BACKSLASH}")
        plain[name] = _plain_keys(value, path) if isinstance(value, dict) else value
    return plain
