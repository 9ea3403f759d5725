import io

import pytest

from chinese_ten_agents.cli import main
from chinese_ten_env.records import RecordWriter

from ..records.games import recorded


@pytest.fixture
def games(tmp_path):
    """A deal, a match of two, and an unfinished game."""
    writer = RecordWriter(tmp_path / "games.jsonl")
    for record, _ in (recorded(), recorded(4, "taiwan", 2), recorded(moves=3)):
        writer.write(record)
    return writer.path


@pytest.fixture
def replay(capsys, monkeypatch):
    """Runs the command. Returns its exit status and all that it printed."""

    def run(*arguments, typed="", terminal=False):
        stdin = io.StringIO(typed)
        monkeypatch.setattr("sys.stdin", stdin)
        if terminal:
            stdin.isatty = lambda: True
            monkeypatch.setattr("sys.stdout.isatty", lambda: True)
            monkeypatch.setenv("TERM", "dumb")
        with pytest.raises(SystemExit) as ended:
            main(["replay", *map(str, arguments)])
        return ended.value.code, "".join(capsys.readouterr())

    return run
