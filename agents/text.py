"""Text on its way to a terminal, a pipe or a shell, on any system."""

import os
import re
import shlex
import sys
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

_PLAIN_ON_WINDOWS = re.compile(r"[\w./:\\=+~-]+")
_WORD = re.compile(r"(?s)(?:\d{1,6}(?:\.\d{1,6})?e-\d\d|\d{1,6}\.\d{1,6}|[^\W_]{1,10})[\W_]?|.")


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
    """Each name in about `longest` characters, keeping all the words that set it apart."""
    names = list(dict.fromkeys(names))
    short = {name: name if len(name) <= longest else _cut(name, names, longest) for name in names}
    counts = Counter(short.values())
    return {
        name: text if counts[text] == 1 or text == name else f"{text} #{names.index(name) + 1}"
        for name, text in short.items()
    }


def _cut(name: str, names: Sequence[str], longest: int) -> str:
    """Keep each word in which it first differs from another name, and then those nearest them."""
    words = _WORD.findall(name)
    ends = list(accumulate(map(len, words)))
    places = {len(os.path.commonprefix([name, other])) for other in names if other != name}  # noqa: RUF071
    telling = {min(bisect(ends, place), len(words) - 1) for place in places}
    telling |= {word - 1 for word in telling if word and words[word][0].isdigit()}  # Its key.

    def distance(word: int) -> float:
        # A value follows its key, so the word before counts as nearer than the word after.
        to_telling = (abs(word - each) + 0.5 * (word > each) for each in telling)
        return min([*to_telling, word + 1.2, len(words) - word + 0.7])

    def shown(kept: set[int]) -> str:
        return re.sub("…+", "…", "".join(w if n in kept else "…" for n, w in enumerate(words)))

    kept: set[int] = set()
    for word in sorted(range(len(words)), key=distance):
        if len(shown(kept | {word})) > (2 * longest if word in telling else longest):
            break
        kept.add(word)
    return shown(kept)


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
