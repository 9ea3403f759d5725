"""Text that an older editor saved in a local code page."""

import locale
import re
from contextlib import suppress

# Each with the range of its most common characters, which tells GBK and Big5 apart.
_CHINESE = {"gb18030": (b"\xb0\xa1", b"\xd7\xf9"), "cp950": (b"\xa4\x40", b"\xc6\x7e")}
_PUNCTUATION_FROM, _PUNCTUATION_TO = b"\xa1\x40", b"\xa3\xff"
# An accented letter stands in a word of plain ones: before two of them, or after one.
_UNLIKE_AN_ACCENT = re.compile(rb"(?<![A-Za-z\x80-\xff])[\x80-\xff](?![A-Za-z]{2})|[\x80-\xff]{2}")


def decoded(data: bytes) -> str:
    """As UTF-8 if it is that; else as the likeliest of GBK, Big5 and Western European."""
    with suppress(UnicodeDecodeError):
        return data.decode()
    if not _UNLIKE_AN_ACCENT.search(data):
        return data.decode("cp1252", errors="replace")
    local = locale.getencoding().lower()
    readings = []
    for encoding, common in _CHINESE.items():
        with suppress(UnicodeError):
            text = data.decode(encoding)
            codes = [c.encode(encoding) for c in text if not c.isascii()]
            score = sum(_commonness(code, encoding, *common) for code in codes) / len(codes)
            readings.append((score, local == encoding, encoding == "gb18030", text))
    if readings and (best := max(readings))[0] >= 0.5:
        return best[-1]
    return data.decode("cp1252", errors="replace")


def _commonness(code: bytes, encoding: str, low: bytes, high: bytes) -> float:
    if len(code) != 2 or (encoding == "gb18030" and code[1] < 0x80):
        return 0  # This is how an accent before a letter looks.
    if encoding == "gb18030" and min(code) < 0xA1:
        return 0.5  # A traditional character.
    if low <= code <= high or _PUNCTUATION_FROM <= code <= _PUNCTUATION_TO:
        return 1
    return 0.5 * (code[1] >= 0xA1 and code > high)
