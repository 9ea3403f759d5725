"""For those who train with Stable-Baselines3 and sb3-contrib. Needs the `train` extra."""

from ..extras import require_extra

try:
    from .callbacks import DuplicateEvalCallback, SelfPlayCallback
    from .models import SB3Agent, export_model
    from .policy import RankPolicy
    from .ppo import make_ppo
    from .vec_env import ChineseTenVecEnv
except ModuleNotFoundError:
    require_extra("train", "chinese_ten_agents.sb3", "sb3_contrib")
    raise

__all__ = [
    "ChineseTenVecEnv",
    "DuplicateEvalCallback",
    "RankPolicy",
    "SB3Agent",
    "SelfPlayCallback",
    "export_model",
    "make_ppo",
]
