"""Text that an older editor saved in a local code page."""

import locale
from contextlib import suppress

# Each with the range of its most common characters, which tells GBK and Big5 apart.
_CHINESE = {"gb18030": (b"\xb0\xa1", b"\xd7\xf9"), "cp950": (b"\xa4\x40", b"\xc6\x7e")}
_PUNCTUATION_FROM, _PUNCTUATION_TO = b"\xa1\x40", b"\xa3\xff"


def decoded(data: bytes) -> str:
    """As UTF-8 if it is that; else as the likeliest of GBK, Big5 and Western European."""
    with suppress(UnicodeDecodeError):
        return data.decode()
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
    if len(code) != 2 or (encoding == "gb18030" and code[1] < 0xA1):
        return 0  # This is how an accent before a letter looks.
    if low <= code <= high or _PUNCTUATION_FROM <= code <= _PUNCTUATION_TO:
        return 1
    return 0.5 * (code[1] >= 0xA1 and code > high)
