import pytest

from chinese_ten_agents.cli import main


@pytest.fixture
def advise_command(capsys):
    """Runs the command, and returns its exit status and all that it printed, on one line."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["advise", "--agent", "greedy", *map(str, arguments)])
        return stop.value.code, " ".join("".join(capsys.readouterr()).split())

    return run
