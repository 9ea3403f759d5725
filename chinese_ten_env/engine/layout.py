"""The position of each field in an observation. Frozen with ChineseTen-v0.

Numbers are written as base-4 digits, lowest first, so that a stock MLP needs no scaling. Seats are
counted from the observer: 0 is the observer, 1 plays next.
"""

from typing import NamedTuple

OBSERVATION_VERSION = 0


class Field(NamedTuple):
    name: str
    start: int
    shape: tuple[int, ...]
    size: int
    high: int
    meaning: str


FIELDS: list[Field] = []


def _field(name: str, shape: tuple[int, ...], high: int, meaning: str) -> int:
    start = FIELDS[-1].start + FIELDS[-1].size if FIELDS else 0
    size = shape[0] * (shape[1] if len(shape) > 1 else 1)
    FIELDS.append(Field(name, start, shape, size, high, meaning))
    return start


LAY_DIGITS = 3
VALUE_DIGITS = 4
HAND_DIGITS = 2
DEAL_DIGITS = 5
POINT_DIGITS = 12
MAX_DEALS = 1000
# Past 20 cards nearly every opening table would have to be dealt again.
MAX_TABLE_SIZE = 20

# The few cards in play must stand out from the history, or a stock MLP hardly learns.
CAN_CAPTURE = 8
FACE_UP = 4

HAND = _field(
    "hand", (52,), CAN_CAPTURE, "the observer's cards: 8 with a match on the table, else 1"
)
TABLE = _field("table", (52,), FACE_UP, "4 for each card on the table")
PENDING = _field("pending", (52,), FACE_UP, "4 for the laid card that awaits a pick")
UNSEEN = _field("unseen", (52,), 1, "the cards in other hands or the stock, less `bottom`")
BOTTOM = _field("bottom", (52,), 1, "the bottom card of the stock, for the seat that sees it")
PILES = _field("piles", (4, 52), 1, "each seat's pile")
LAID_AT = _field(
    "laid_at", (LAY_DIGITS, 52), 3, "which lay each card was: odd is played, even flipped, 0 none"
)
TOOK = _field("took", (52,), 5, "what each laid card took: 0 nothing, 1 + its suit, or 5, a sweep")
VALUES = _field("values", (VALUE_DIGITS, 52), 3, "each card's points")
PLAYERS = _field("players", (3,), 1, "one-hot: 2, 3 or 4 players")
PLACE = _field("place", (4,), 1, "one-hot: the observer's place in this deal's order; 0 leads")
MOVER = _field("mover", (4,), 1, "one-hot: the seat to act; all 0 when the episode is over")
BONUS_TAKER = _field("bonus_taker", (4,), 1, "one-hot: the seat that won the red-five bonus")
LAYS = _field("lays", (LAY_DIGITS,), 3, "the cards laid so far in this deal")
HAND_SIZE = _field("hand_size", (HAND_DIGITS,), 3, "the cards dealt to each hand")
RED_FIVE_BONUS = _field("red_five_bonus", (VALUE_DIGITS,), 3, "what each other player pays")
SWITCHES = _field(
    "switches",
    (6,),
    1,
    "`must_capture`, `bottom_card`, `dealer_leads`, `loser_leads`, `redeal`, `auto_capture`",
)
DEALS = _field("deals", (DEAL_DIGITS,), 3, "the deals in the episode")
DEALS_DONE = _field("deals_done", (DEAL_DIGITS,), 3, "the deals finished")
DEALS_WON = _field("deals_won", (4, DEAL_DIGITS), 3, "each seat's finished deals above par")
BEHIND = _field(
    "behind", (4, POINT_DIGITS), 3, "each seat's points behind the best, over the earlier deals"
)
OBSERVATION_SIZE = FIELDS[-1].start + FIELDS[-1].size
OBSERVATION_FIELDS = tuple(FIELDS)

# state() is player_0's observation, followed by:
ALL_HANDS = _field("hands", (4, 52), 1, "each seat's hand")
STOCK_DEPTH = _field(
    "stock_depth", (LAY_DIGITS, 52), 3, "each card's place in the stock: 1 is the top, 0 not there"
)
STATE_SIZE = FIELDS[-1].start + FIELDS[-1].size
