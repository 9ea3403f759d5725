"""The error for bad input, and the checks that many arguments share."""

import difflib
import numbers
import traceback
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

OWN_PACKAGES = ("chinese_ten_env", "chinese_ten_agents")


class InputError(ValueError):
    """Bad input. The message names the cause and the fix, and nothing has been changed."""


def brief(value: object, limit: int = 60) -> str:
    """A user's value for a message: escaped, and cut if long."""
    try:
        text = repr(value)
    except ValueError:  # Python won't write out a number of thousands of digits.
        text = "a huge number"
    return text if len(text) <= limit else text[: limit - 3] + "..."


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one suggested."""
    choices = list(known)
    nearest = difflib.get_close_matches(str(name)[:100].lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {brief(name)}.{hint} Choose from: {', '.join(choices)}.")


def one_of(kind: str, name: object, known: Iterable[str]) -> str:
    """`name` in lower case, if it is among `known`."""
    choices = list(known)
    if isinstance(name, str):
        plain = unicodedata.normalize("NFKC", name).strip().lower()  # Full-width letters too.
        if plain in choices:
            return plain
    raise unknown(kind, name, choices)


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= low and (high is None or number <= high):
            return number
    span = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise InputError(f"{name} must be a whole number {span}, not {brief(value)}.")


def flag(name: str, value: object) -> bool:
    """`value` as a bool, refusing the likes of "no", which Python counts as true."""
    if isinstance(value, str) or value not in (True, False):
        raise InputError(f"{name} must be true or false, not {brief(value)}.")
    return bool(value)


def check_version(kind: str, version: object, newest: int) -> None:
    """Refuse stored data's version unless it is a whole number from 1 to `newest`."""
    name = f"The {kind} version"
    if isinstance(version, str):
        raise InputError(
            f"{name} must be a whole number, not the text {brief(version)}. "
            f"Write {newest} without quotes."
        )
    if whole_number(name, version, 1) > newest:
        raise InputError(
            f"{name} is {brief(version)}, and this release reads up to {newest}. "
            "Upgrade chinese-ten."
        )


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Prefix the message of any `InputError` with `source`, such as the file at fault."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def describe_error(error: BaseException) -> str:
    """An exception from a user's code in one line, with the place that raised it."""
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        file, package = frame.f_code.co_filename, frame.f_globals.get("__name__", "").split(".")[0]
        if package not in (*OWN_PACKAGES, "contextlib") and not file.startswith("<frozen"):
            place = f" ({Path(file).name}, line {line})"
            break
    return f"{type(error).__name__}: {error}{place}"
