"""Keys for stored results, from the content of the weights and the code that made them.

What users' code reads as it runs is stored beside the result, as `Inputs`.
"""

import json
import secrets
from functools import cache
from pathlib import Path

from ..evaluation.entrants import Entrant
from ..models.weights import Weights
from ..players.specs import AgentSpec, parse_spec
from ..training.config import Config
from ..user_code.copies import Imported, Live, import_code, source_digests
from ..user_code.inputs import digest, file_digest

_FROZEN = ("random", "greedy", "counter")


def agent_key(entrant: Entrant) -> str:
    spec = entrant.spec
    if entrant.members:
        return _joined(*(f"{share} {agent_key(each)}" for share, each in entrant.members))
    if spec.built_in in _FROZEN:
        return spec.built_in
    original = entrant.original or (None if spec.typed else Live(entrant.player).frozen())
    # An object that can't be copied can't be recognised either.
    code = original and (original.content or secrets.token_hex())
    return _joined(_our_players(), spec.built_in, spec.suffix, code, _weights_key(spec.stored))


def training_key(config: Config) -> str:
    """Of the files that a config names. It is empty if that names only our scripts."""
    specs = [spec for spec in map(parse_spec, config.specs) if spec.built_in not in _FROZEN]
    return _joined(*(_spec_key(spec, config.players) for spec in specs)) if specs else ""


def _spec_key(spec: AgentSpec, players: int) -> str:
    parts = [f"{share} {_spec_key(member, players)}" for share, member in spec.members]
    if spec.code:
        thing, _, original = import_code(spec.code, shared=False)
        parts += [original.content] if isinstance(original, Imported) else source_digests(thing)
    return _joined(spec.built_in, spec.suffix, _weights_key(spec.weights(players)), *parts)


def _weights_key(weights: Weights | None) -> str | None:
    if weights is None:
        return None
    tensors = (weights.tensors[name].tobytes() for name in sorted(weights.tensors))
    return digest([json.dumps(weights.header()).encode(), weights.graph or b"", *tensors])


@cache
def _our_players() -> str:
    package = Path(__file__).parent.parent
    patterns = ("players/*.py", "models/*.py", "kernels/*.py", "models/*.safetensors")
    return _joined(*(file_digest(file) for each in patterns for file in sorted(package.glob(each))))


def _joined(*parts: object) -> str:
    return digest(ascii(part).encode() for part in parts)
