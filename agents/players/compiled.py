"""Those of our players that kernels can play by themselves."""

from ..kernels.playouts import RolloutPolicy
from ..kernels.scripts import GREEDY
from ..models.inference import RankLogits
from .network import NetworkPlayer, SampledPlayer
from .scripted import SCRIPTS, ScriptedPlayer


def compiled_policy(agent: object) -> RolloutPolicy | None:
    """The same policy for playouts: of a script or a rank network, else None, as for a subclass."""
    if type(agent) is ScriptedPlayer:
        return RolloutPolicy(SCRIPTS[agent.name])
    temperature = 0.0
    if type(agent) is SampledPlayer:
        temperature, agent = agent.temperature, agent.network
    if type(agent) is NetworkPlayer and isinstance(agent.logits, RankLogits):
        return RolloutPolicy(GREEDY, agent.logits.layers, temperature=temperature)
    return None
