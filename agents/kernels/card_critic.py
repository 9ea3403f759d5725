"""The critic of cards without torch. models/card_critic.py has the same sums, for learning."""

# A rank's heads. Each but the first is a base, and then a slope by the card's value. The last two
# are for a flip of the rank just played or of its match, and add a slope by the played card's.
LEVEL, PLAYED, FLIPPED, SAME_RANK, MATCHING_RANK = 0, 1, 3, 5, 8
HEADS = 11
SCALE = 0.1
"""Of the heads, which then learn at the rate of the policy's."""
