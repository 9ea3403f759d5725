"""An opponent that no training or tuning met, and that `expert` has no kind of player for.

python benchmarks/search.py expert --against benchmarks/saver.py:saver
"""

from chinese_ten_env import Card, View


def saver(view: View) -> Card:
    """Takes the table's dearest card. If no match is worth anything, it saves its matches."""
    if view.pending is not None:
        return max(view.legal, key=view.value)

    def preference(card: Card) -> tuple[int, int, int]:
        prizes = [view.value(match) for match in view.matches(card)]
        if prizes and max(prizes) + view.value(card):
            return 1, max(prizes), view.value(card)
        return 0, -view.value(card), -len(prizes)

    return max(view.legal, key=preference)
