"""The warning for a record file that gets repeated games."""

import warnings

from chinese_ten_env.records import RecordWriter

from .pairings import Pairing


def warn_of_repeats(pairing: Pairing, writer: RecordWriter) -> None:
    names = " and ".join(entrant.name for entrant in pairing.entrants)
    warnings.warn(
        f"{names} play alike, so {writer.path.name} gets duplicates: each game "
        f"{len(pairing.seatings)} times. For distinct self-play games use `chinese-ten record`, "
        "or record_games in Python.",
        stacklevel=4,
    )
