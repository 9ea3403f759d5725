"""A sample of fixed size from a stream of rows (Vitter's algorithm R)."""

import numpy as np

from chinese_ten_env.core.observations import Array


class Reservoir:
    """Every row has the same chance to be kept, until a new row's falls to `least_chance`.

    From there on older rows fade exponentially.
    """

    def __init__(self, size: int, least_chance: float) -> None:
        self._size, self._least_chance = size, least_chance
        self._columns: dict[str, Array] = {}
        self._seen = 0

    def __len__(self) -> int:
        return min(self._seen, self._size)

    def add(self, rows: dict[str, Array], rng: np.random.Generator) -> None:
        numbers = self._seen + np.arange(len(next(iter(rows.values()))))
        chances = np.maximum(self._size / (numbers + 1), self._least_chance)
        kept = rng.random(len(numbers)) < chances
        slots = np.where(numbers < self._size, numbers, rng.integers(self._size, size=len(numbers)))
        self._write(slots[kept], {name: column[kept] for name, column in rows.items()})
        self._seen += len(numbers)

    def sample(self, size: int, rng: np.random.Generator) -> dict[str, Array]:
        slots = rng.integers(len(self), size=size)
        return {name: column.take(slots, axis=0) for name, column in self._columns.items()}

    def state(self) -> dict[str, Array]:
        filled = {name: column[: len(self)] for name, column in self._columns.items()}
        return {"seen": np.array(self._seen), **filled}

    def restore(self, state: dict[str, Array]) -> None:
        self._seen = int(state.pop("seen"))
        self._write(np.arange(len(self)), state)

    def _write(self, slots: Array, rows: dict[str, Array]) -> None:
        for name, column in rows.items():
            if name not in self._columns:
                self._columns[name] = np.empty((self._size, *column.shape[1:]), column.dtype)
            self._columns[name][slots] = column
