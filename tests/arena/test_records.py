"""However a tournament is stopped, running it again leaves each game in the record once."""

import errno
from pathlib import Path

import pytest

from chinese_ten_agents import tournament
from chinese_ten_agents.arena import saved_pairing
from chinese_ten_env import InputError
from chinese_ten_env.records import RecordWriter

FULL = OSError(errno.ENOSPC, "No space left on device")


def play(name):
    tournament(["random", "greedy", "counter"], deals=10, out=name, record=f"{name}.jsonl")
    return Path(f"{name}.jsonl").read_bytes()


@pytest.mark.parametrize("share", [0, 0.43, 1])
def test_a_write_of_the_record_that_is_cut_short(share, folder, monkeypatch):
    whole, write_encoded, calls = play("whole"), RecordWriter.write_encoded, []

    def failing(writer, lines):
        calls.append(lines)
        games = lines.splitlines(keepends=True)
        write_encoded(
            writer, b"".join(games[: int(share * len(games))]) if len(calls) == 2 else lines
        )
        if len(calls) == 2:
            raise FULL

    monkeypatch.setattr(RecordWriter, "write_encoded", failing)
    with pytest.raises(OSError, match="No space"):
        play("cut")
    assert play("cut") == play("cut") == whole


@pytest.mark.parametrize("first_failure", [3, 4])
def test_a_pairing_that_cannot_be_saved(first_failure, folder, monkeypatch):
    whole, write, calls = play("whole"), saved_pairing.write_tensors, []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) >= first_failure:
            raise FULL
        write(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(saved_pairing, "write_tensors", failing)
        play("cut")
    assert play("cut") == whole


def test_a_record_that_was_deleted(folder):
    whole = play("out")
    Path("out.jsonl").unlink()
    assert play("out") == whole


def test_a_record_that_was_edited_is_refused(folder):
    Path("out.jsonl").write_bytes(edited := play("out")[:-5000])
    with pytest.raises(InputError, match="Record to a new file"):
        play("out")
    assert Path("out.jsonl").read_bytes() == edited


def test_a_full_disk_leaves_no_half_line(folder):
    resource, whole = pytest.importorskip("resource"), play("out")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) + 100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"out\.jsonl"):
            RecordWriter("out.jsonl").append(whole)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("out.jsonl").read_bytes() == whole
