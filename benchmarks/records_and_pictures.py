"""How fast games are checked, turned into arrays and drawn, on one core."""

import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from chinese_ten_env import Game
from chinese_ten_env.records import Recorder, RecordWriter, read_records, to_arrays
from chinese_ten_env.rendering import render_game

GAMES, GAMES_DRAWN = 1000, 10


def seconds(work: Callable[[], object]) -> float:
    """The best of three runs, which leaves out compiling and filling caches."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def write_random_games(path: Path) -> None:
    writer, chance = RecordWriter(path), random.Random(0)
    for seed in range(GAMES):
        game = Game(seed=seed)
        recorder = Recorder(game, ["random", "random"])
        while not game.done:
            game.apply(card := chance.choice(game.legal_actions()))
            recorder.note(card)
        writer.write(recorder.record())


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "games.jsonl")
        write_random_games(path)
        records = list(read_records(path))
        print(f"read and check: {GAMES / seconds(lambda: list(read_records(path))):,.0f} games/s")
    print(f"to arrays: {GAMES / seconds(lambda: to_arrays(records)):,.0f} games/s")
    games = [game for record in records[:GAMES_DRAWN] for game, _ in record.positions()]
    drawing = seconds(lambda: [render_game(game, "rgb_array").shape for game in games])
    print(f"a picture: {1000 * drawing / len(games):.1f} ms")


if __name__ == "__main__":
    main()
