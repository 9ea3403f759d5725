"""Every setting of a training run. docs/training.md lists them from here."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from chinese_ten_env.core.rules import CompleteRules, resolve_rules
from chinese_ten_env.core.setups import MAX_MATCH

CONFIG_VERSION = 1
RELEASE = 3
"""Counts the releases whose defaults differ. A sweep goes on with those that it began with."""
DEFAULT_MINUTES = 2.0
MAX_PROCESSES = 256
BUILT_IN_NETWORKS = ("ranks", "mlp")
BUILT_IN_REWARDS = ("dense", "points", "par", "highest", "match")


def about(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


class NetworkConfig(Struct, frozen=True):
    kind: Annotated[str, about("`ranks`, `mlp`, or your own class as `file.py:Name`")] = "ranks"
    width: Annotated[int, about("units in a layer; see below", ge=16, le=1024, multiple_of=16)] = 48
    depth: Annotated[int, about("`ranks`: pooling blocks; `mlp`: hidden layers", ge=1, le=8)] = 1
    critic: Annotated[
        Literal["hidden", "observation", "cards"],
        about(
            "`observation` sees what the player sees; `hidden` also the hands and the next flips; "
            "`cards` sees all hands, and values each card"
        ),
    ] = "hidden"
    history: Annotated[
        bool, about("add to `rank_features` what each earlier play says of the hands; see below")
    ] = False


class OpponentsConfig(Struct, frozen=True):
    current: Annotated[
        float, about("share of games with the current policy in every seat", ge=0, le=1e6)
    ] = 1.0
    pool: Annotated[float, about("share against past snapshots", ge=0, le=1e6)] = 0.0
    fixed: Annotated[float, about("share against `agents`", ge=0, le=1e6)] = 0.0
    agents: Annotated[tuple[str, ...], about("agent specs", max_length=32)] = ()
    weights: Annotated[
        tuple[Annotated[float, Meta(gt=0, le=1e6)], ...],
        about("how often to meet each of `agents`; by default equally"),
    ] = ()
    pool_size: Annotated[int, about("snapshots kept; the oldest is dropped", ge=1, le=200)] = 20
    pool_every: Annotated[int, about("steps between snapshots", ge=1)] = 250_000
    pool_sampling: Annotated[
        Literal["uniform", "hardest"], about("`hardest` favours snapshots that beat the learner")
    ] = "uniform"


class EvaluationConfig(Struct, frozen=True):
    against: Annotated[
        tuple[str, ...], about("agent specs; they choose the best weights", max_length=32)
    ] = ("greedy", "counter")
    snapshots: Annotated[
        int, about("also meet the weights of this many earlier evaluations", ge=0, le=10)
    ] = 1
    times: Annotated[int, about("evaluations, spread evenly over the run", ge=0, le=1000)] = 8
    deals: Annotated[int, about("duplicate deals for each opponent", ge=2, le=1_000_000)] = 2000
    exploitability: Annotated[bool, about("also compute it, on a short deck")] = True


class Config(Struct, frozen=True):
    """As `settings.load_config` returns it: checked, with complete rules and absolute paths."""

    version: Annotated[Literal[1], about("of the config format")] = 1
    players: Annotated[int, about("2, 3 or 4", ge=2, le=4)] = 2
    rules: Annotated[CompleteRules, about("a preset, a TOML file, or a table of house rules")] = (
        resolve_rules("standard", 2)
    )
    other_rules: Annotated[
        float, about("`ranks`: share of deals under other presets and house rules", ge=0, le=1)
    ] = 0.0
    algorithm: Annotated[str, about("the learner; its settings are the section of that name")] = (
        "ppo"
    )
    seed: Annotated[int, about("of the deals, the first weights and every other draw", ge=0)] = 0
    minutes: Annotated[
        Annotated[float, Meta(gt=0, le=1e6)] | None, about("how long to train: 2 unless `steps`")
    ] = None
    steps: Annotated[
        Annotated[int, Meta(ge=1)] | None, about("instead: how many decisions to learn from")
    ] = None
    clock: Annotated[
        Literal["wall", "processor"], about("`processor` counts no time spent waiting for a core")
    ] = "wall"
    match: Annotated[int, about("deals in an episode", ge=1, le=MAX_MATCH)] = 1
    win_by: Annotated[Literal["points", "deals"], about("what wins a match")] = "points"
    reward: Annotated[
        str, about("as in the environment, or your function; in matches the default is `match`")
    ] = "dense"
    gamma: Annotated[float, about("discount from a seat's decision to its next", ge=0, le=1)] = 1.0
    remove_flip_luck: Annotated[
        bool, about("pay each flip its mean; not with `par`, `highest` or the critic `cards`")
    ] = True
    start_from: Annotated[
        str | None, about("the agent `ppo` or `ppo-v1`, a run folder or a weights file")
    ] = None
    device: Annotated[str, about("`cpu`, `cuda`, `cuda:1`, `mps` or `auto`")] = "cpu"
    precision: Annotated[
        Literal["auto", "float32", "bfloat16"],
        about("`auto` is bfloat16 where the CPU has it and torch runs the network"),
    ] = "auto"
    compiled: Annotated[
        bool,
        about("on a CPU, our kernels where they beat torch; on a GPU, `torch.compile` for `qpg`"),
    ] = True
    processes: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_PROCESSES)] | Literal["auto"],
        about("`auto` is one for each core in a run by `minutes`"),
    ] = "auto"
    threads: Annotated[int, about("for torch and the features, in each process", ge=1, le=256)] = 1
    checkpoint_seconds: Annotated[float, about("time between checkpoints", ge=0, le=1e6)] = 15.0
    network: NetworkConfig = field(default_factory=NetworkConfig)
    opponents: OpponentsConfig = field(default_factory=OpponentsConfig)
    evaluation: EvaluationConfig = field(default_factory=EvaluationConfig)
    learner: dict[str, Any] = {}
    """The values of the learner's `Settings`. In a file, `section_of` names their section."""
    live: dict[str, Any] = {}
    """The Python objects that were given as settings, by the names that stand for them."""

    @property
    def users_code(self) -> list[str]:
        """Those of its learner, network and reward that are a user's."""
        return [each for each in (self.algorithm, self.network.kind, self.reward) if ":" in each]

    @property
    def specs(self) -> list[str]:
        """All the agents, weights and code that it names."""
        start = [self.start_from] if self.start_from else []
        return [*self.users_code, *start, *self.opponents.agents, *self.evaluation.against]
