"""Text on its way to a terminal, a pipe or a shell, on any system."""

import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

_PLAIN_ON_WINDOWS = re.compile(r"[\w./:\\=+~-]+")


def printable(text: object) -> str:
    """`text` with control characters, which could drive the terminal, spelled out."""
    return re.sub(r"[^ -~\n]", lambda found: repr(found[0])[1:-1], str(text))


def as_cell(text: str) -> str:
    """`text` for a CSV file. What a spreadsheet would run gets a leading apostrophe."""
    return "'" * (text[:1].isspace() or text.startswith(("=", "+", "-", "@"))) + printable(text)


def shell_line(words: Iterable[str | os.PathLike[str]]) -> str:
    """Words quoted for this system's shell."""
    texts = [os.fspath(word) for word in words]
    if os.name != "nt" and not sys.platform.startswith("win"):
        return shlex.join(texts)
    return " ".join(text if _PLAIN_ON_WINDOWS.fullmatch(text) else _quoted(text) for text in texts)


def _quoted(word: str) -> str:
    """Backslashes count double before a quote, the closing one too."""
    doubled = re.sub(r'(\\+)(?="|\Z)', r"\1\1", word)
    return '"' + doubled.replace('"', '\\"') + '"'


def short_names(names: Iterable[str], longest: int) -> dict[str, str]:
    """Each name in about `longest` characters, keeping the parts that set it apart."""
    names = list(dict.fromkeys(names))
    short = {name: _cut(name, _telling_place(name, names), longest) for name in names}
    counts = Counter(short.values())
    return {
        name: text if counts[text] == 1 or text == name else f"{text} #{names.index(name) + 1}"
        for name, text in short.items()
    }


def _telling_place(name: str, names: Sequence[str]) -> int:
    """Where it first differs from the name that is most like it."""
    shared = (len(os.path.commonprefix([name, other])) for other in names if other != name)  # noqa: RUF071
    return max(shared, default=0)


def _cut(name: str, place: int, longest: int) -> str:
    if len(name) <= longest:
        return name
    head = longest // 2
    if place < head:
        return f"{name[:head]}…{name[head + 1 - longest :]}"
    start = min(place - head, len(name) + 1 - longest)
    stop = start + longest - 1
    nearby = range(start - 1, min(start + 4, place))
    start = next((n + 1 for n in nearby if name[n] in "/-_ "), start)  # Not in mid-word.
    return f"…{name[start:stop]}{'…' * (stop < len(name))}"


def distinct(names: Iterable[str]) -> list[str]:
    """`names`, with a number after each repeat."""
    given, taken = list(names), list[str]()
    for name in given:
        unique, copy = name, 1
        while unique in taken or (copy > 1 and unique in given):
            copy += 1
            unique = f"{name} #{copy}"
        taken.append(unique)
    return taken


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds * 1e6:.1f} µs"


def some_of(names: Sequence[str], listed: int = 8) -> str:
    more = len(names) - listed
    return ", ".join(names[:listed]) + f" and {more} more" * (more > 0)
