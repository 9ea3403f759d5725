"""Training by self-play, which needs the `train` extra. Read run.py, loop.py, then self_play.py."""
