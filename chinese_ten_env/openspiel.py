"""Importing this registers the game `chinese_ten` with OpenSpiel."""

try:
    import pyspiel  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "This needs the 'openspiel' extra. In the project's folder, run: "
        'pip install ".[openspiel]"'
    ) from error

from .envs.openspiel_agents import AgentBot, AgentPolicy, PolicyAgent

__all__ = ["AgentBot", "AgentPolicy", "PolicyAgent"]
