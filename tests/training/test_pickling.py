import pickle
from typing import Annotated

import msgspec
import pytest

from chinese_ten_agents.user_code.copies import Live, dumps


@pytest.mark.parametrize(
    "copy",
    [lambda value: pickle.loads(dumps(value)), lambda value: Live(value).frozen().copy().value],
)
def test_a_local_learner_keeps_its_settings(copy):
    class Learner:
        class Settings(msgspec.Struct, frozen=True):
            games: Annotated[int, msgspec.Meta(ge=16)] = 128
            sizes: list[int] = msgspec.field(default_factory=list)

            def twice(self):
                return 2 * self.games

    original, settings = Learner.Settings, copy(Learner).Settings
    assert settings is not original
    assert (settings().sizes, settings(20).twice()) == ([], 40)
    with pytest.raises(msgspec.ValidationError, match=">= 16"):
        msgspec.convert({"games": 1}, settings)
