"""Text on its way to a terminal, a pipe or a shell, on any system."""

import codecs
import os
import re
import shlex
import sys
from collections.abc import Iterable

SPELLED_OUT = "chinese-ten-spelled-out"
"""An `errors` for encoding: what the encoding lacks gets a plain stand-in, or else an escape."""

_STAND_INS = dict(zip("♣♦♥♠−×─━", "CDHS-x--", strict=True)) | {"±": "+/-", "…": "..."}
_PLAIN_ON_WINDOWS = re.compile(r"[\w./:\\=+~-]+")


def printable(text: object) -> str:
    """`text` with control characters, which could drive the terminal, spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_STAND_INS.get(c, ascii(c)[1:-1]) for c in lacking), error.end


codecs.register_error(SPELLED_OUT, _spell_out)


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
