"""Every setting of a training run. docs/training.md lists them from here."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

CONFIG_VERSION = 1
DEFAULT_MINUTES = 2.0
BUILT_IN_NETWORKS = ("ranks", "mlp")


def _about(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


class NetworkConfig(Struct, frozen=True):
    kind: Annotated[str, _about("`ranks`, `mlp`, or your own class as `file.py:Name`")] = "ranks"
    width: Annotated[int, _about("units in a layer", ge=16, le=1024, multiple_of=16)] = 48
    depth: Annotated[int, _about("`ranks`: pooling blocks; `mlp`: hidden layers", ge=1, le=8)] = 1
    critic: Annotated[
        Literal["hidden", "observation"],
        _about("whether the critic also sees the other hands and the next flips"),
    ] = "hidden"


class PPOConfig(Struct, frozen=True):
    games: Annotated[int, _about("deals played for each update", ge=16, le=8192)] = 512
    batch_size: Annotated[int, _about("decisions in a gradient step", ge=16, le=65536)] = 1024
    epochs: Annotated[int, _about("passes over each update's decisions", ge=1, le=100)] = 1
    optimizer: Annotated[
        Literal["muon", "adam"], _about("`muon` leaves only biases and heads to Adam")
    ] = "muon"
    learning_rate: Annotated[float, _about("Adam's; falls linearly to 0", gt=0, le=1e6)] = 3e-3
    muon_rate: Annotated[float, _about("Muon's; falls linearly to 0", gt=0, le=1e6)] = 0.01
    gae_lambda: Annotated[float, _about("λ of the advantages; γ is 1", ge=0, le=1)] = 0.6
    clip_range: Annotated[float, _about("PPO's ε", gt=0, le=10)] = 0.2
    entropy: Annotated[float, _about("weight of the entropy bonus", ge=0, le=10)] = 0.04
    value_weight: Annotated[float, _about("weight of the critic's loss", ge=0, le=100)] = 0.5
    belief_weight: Annotated[
        float, _about("`ranks`: weight of guessing the hidden cards", ge=0, le=100)
    ] = 0.0
    max_grad_norm: Annotated[float, _about("gradients are clipped to this", gt=0, le=1e6)] = 0.5


class OpponentsConfig(Struct, frozen=True):
    current: Annotated[
        float, _about("share of games with the current policy in every seat", ge=0, le=1e6)
    ] = 1.0
    pool: Annotated[float, _about("share against past snapshots", ge=0, le=1e6)] = 0.0
    fixed: Annotated[float, _about("share against `agents`", ge=0, le=1e6)] = 0.0
    agents: Annotated[tuple[str, ...], _about("agent specs, met equally often", max_length=32)] = ()
    pool_size: Annotated[int, _about("snapshots kept; the oldest goes", ge=1, le=200)] = 20
    pool_every: Annotated[int, _about("steps between snapshots", ge=1)] = 250_000
    pool_sampling: Annotated[
        Literal["uniform", "hardest"], _about("`hardest` favours snapshots that it loses to")
    ] = "uniform"


class EvaluationConfig(Struct, frozen=True):
    against: Annotated[
        tuple[str, ...], _about("agent specs; they choose the best weights", max_length=32)
    ] = ("greedy", "counter")
    snapshots: Annotated[
        int, _about("also meet the weights of this many earlier evaluations", ge=0, le=10)
    ] = 1
    times: Annotated[int, _about("evaluations, spread evenly over the run", ge=0, le=1000)] = 8
    deals: Annotated[int, _about("duplicate deals for each opponent", ge=2, le=1_000_000)] = 2000


class Config(Struct, frozen=True):
    version: Annotated[Literal[1], _about("of this format")] = 1
    players: Annotated[int, _about("2, 3 or 4", ge=2, le=4)] = 2
    rules: Annotated[
        str | dict[str, Any], _about("a preset, a TOML file, or a table of house rules")
    ] = "standard"
    seed: Annotated[int, _about("of the deals, the first weights and all chance", ge=0)] = 0
    minutes: Annotated[
        Annotated[float, Meta(gt=0, le=1e6)] | None, _about("how long to train: 2 unless `steps`")
    ] = None
    steps: Annotated[
        Annotated[int, Meta(ge=1)] | None, _about("or: how many decisions to learn from")
    ] = None
    reward: Annotated[
        Literal["dense", "points", "par", "highest"], _about("as in the environment")
    ] = "dense"
    remove_flip_luck: Annotated[
        bool, _about("pay each flip its mean over the stock; for `dense` and `points`")
    ] = True
    start_from: Annotated[str | None, _about("`ppo`, a run folder or a weights file")] = None
    device: Annotated[str, _about("`cpu`, `cuda`, `cuda:1`, `mps` or `auto`")] = "cpu"
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"], _about("`auto` is bfloat16 where the CPU has it")
    ] = "auto"
    threads: Annotated[int, _about("torch's threads", ge=1, le=256)] = 1
    checkpoint_seconds: Annotated[float, _about("time between checkpoints", ge=0, le=1e6)] = 15.0
    network: NetworkConfig = field(default_factory=NetworkConfig)
    ppo: PPOConfig = field(default_factory=PPOConfig)
    opponents: OpponentsConfig = field(default_factory=OpponentsConfig)
    evaluation: EvaluationConfig = field(default_factory=EvaluationConfig)
