"""Every process but the leader. It is sent the run, then plays and learns until told to stop."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import cloudpickle
import msgspec
from torch import distributed

from ..evaluation.workers import become_helper_of
from ..text import shell_line
from .checkpoints import History, load_checkpoint, save_checkpoint
from .compute import tuned_for_training
from .launch import reporting
from .live_agents import LiveAgents
from .self_play import SelfPlay
from .settings import checked_config, plain_settings
from .stopping import stop_requests
from .team import DistributedTeam, ProcessLost, Team, Watch


def send_run(team: Team, play: SelfPlay, folder: Path) -> None:
    """The leader's side of `follow`. Only the leader needs the run's folder."""
    team.shared(msgspec.json.encode([str(folder), plain_settings(play.config)]))
    with tempfile.TemporaryDirectory(prefix="chinese-ten-") as temporary:
        save_checkpoint(file := Path(temporary, "checkpoint"), play, History())
        team.shared(file.read_bytes())


def follow(team: Team, live: LiveAgents) -> Path:
    """Returns the leader's folder."""
    folder, settings = msgspec.json.decode(team.shared(b""))
    checkpoint, config = team.shared(b""), checked_config(settings)
    play = SelfPlay(config, resuming=True, live=live, team=team)
    with tempfile.TemporaryDirectory(prefix="chinese-ten-") as temporary:
        (file := Path(temporary, "checkpoint")).write_bytes(checkpoint)
        load_checkpoint(file, play)
    with stop_requests() as stop, tuned_for_training(config.threads):
        try:
            while (progress := team.next_update(0, stop.is_set())) is not None:
                play.update(progress)
        except ProcessLost as error:
            raise ProcessLost(f"{error} Go on with --resume {shell_line([folder])}") from None
    return Path(folder)


def _serve() -> None:
    """As `launch.local_team` starts it."""
    leader, path, rank, size, agents = cloudpickle.load(sys.stdin.buffer)

    become_helper_of(leader)
    place = distributed.FileStore(path, -1), rank, size, rank
    # The leader shows any error.
    with suppress(Exception), reporting(DistributedTeam(*place, True, Watch())) as team:
        follow(team, cloudpickle.loads(agents))


if __name__ == "__main__":
    _serve()
    os._exit(0)
