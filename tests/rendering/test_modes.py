import gymnasium
import numpy as np
import pytest
from pettingzoo.test import render_test as pettingzoo_render_test

import chinese_ten_env
from chinese_ten_env import InputError
from chinese_ten_env.rendering import render_game

ID = "chinese_ten/ChineseTen-v0"


@pytest.mark.parametrize("players", [2, 3, 4])
def test_pettingzoo_render_test(players, monkeypatch, capsys):
    monkeypatch.delenv("DISPLAY", raising=False)
    pettingzoo_render_test(
        lambda render_mode: chinese_ten_env.env(players, render_mode=render_mode)
    )
    assert "table: " in capsys.readouterr().out


def test_gymnasium_records_a_video_that_ends_on_the_result(tmp_path):
    from moviepy import VideoFileClip

    inner = gymnasium.make(ID, players=4, render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(inner, str(tmp_path / "videos"), disable_logger=True)
    _, info = env.reset(seed=0)
    frames, over = [inner.render()], False
    while not over:
        _, _, over, _, info = env.step(info["action_mask"].argmax())
        frames.append(inner.render())
    env.close()
    (video,) = tmp_path.glob("videos/*.mp4")
    with VideoFileClip(str(video)) as clip:
        filmed = list(clip.iter_frames())
    assert len(filmed) == len(frames)
    distances = [np.abs(filmed[-1].astype(np.int16) - frame).mean() for frame in frames]
    assert np.argmin(distances) == len(frames) - 1


def test_the_view_can_be_chosen_and_changed():
    env = chinese_ten_env.env(3, render_mode="ansi", render_view="player_2")
    env.reset(seed=0)
    env.step(env.game.legal_actions()[0])
    assert env.render() == render_game(env.game, "ansi", 2)
    env.render_view = "mover"
    assert env.render() == render_game(env.game, "ansi", env.game.mover)
    env.render_view = "all"
    assert env.render() == render_game(env.game, "ansi")
    with pytest.raises(InputError, match="Choose from: all, mover, player_0"):
        env.render_view = "player_3"


def test_a_frame_is_the_callers_own():
    game = chinese_ten_env.Game(seed=0)
    first = render_game(game, "rgb_array")
    kept = first.copy()
    first[:] = 0
    assert np.array_equal(render_game(game, "rgb_array"), kept)
