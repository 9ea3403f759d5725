"""MaskablePPO for self-play: its loss and update, on deals that every seat learns from."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule

from chinese_ten_env import InputError, Rules
from chinese_ten_env.errors import brief
from chinese_ten_env.seeding import deal_keys
from chinese_ten_env.setups import make_setup
from chinese_ten_env.tables import Tables

from ..players.weights import Architecture, Weights
from .config import Config
from .networks import MlpNetwork, Network, RankNetwork, tensors_of
from .opponents import Opponents
from .own_network import OwnNetwork
from .policy import Diverged, NetworkPolicy
from .rollouts import play_deals
from .settings import rules_of


class SelfPlayPPO(MaskablePPO):
    """All chance in an update comes from the seed and the update's number, so resuming is exact."""

    policy: NetworkPolicy

    def __init__(self, config: Config) -> None:
        ppo = config.ppo
        super().__init__(
            NetworkPolicy,
            None,  # type: ignore[arg-type]  # The games are stepped here, not by a VecEnv.
            learning_rate=lambda remaining: ppo.learning_rate * remaining,
            batch_size=ppo.batch_size,
            n_epochs=ppo.epochs,
            gamma=1.0,
            gae_lambda=ppo.gae_lambda,
            clip_range=FloatSchedule(ppo.clip_range),
            ent_coef=ppo.entropy,
            vf_coef=ppo.value_weight,
            max_grad_norm=ppo.max_grad_norm,
            device=_checked_device(config.device),
            _init_setup_model=False,
        )
        self.config, self.rules = config, rules_of(config)
        self.updates = 0
        self.opponents = Opponents(config.opponents, self.rules)
        self._setups = make_setup(self.rules, reward=config.reward, auto_capture=True)
        with self._own_torch_chance(np.random.default_rng(config.seed)):
            network = _network(config, self.rules).to(self.device)
        self.policy = NetworkPolicy(network, ppo, uses_bfloat16(config, self.device))
        self.observation_space = self.policy.observation_space
        self.action_space = self.policy.action_space
        self._setup_lr_schedule()
        self.set_logger(Logger(None, []))

    def update(self, progress: float) -> dict[str, float]:
        """Play one batch of deals and learn from it, `progress` of the way through the run."""
        rng = np.random.default_rng([self.config.seed, self.updates, 1])
        network, games = self.policy.network, self.config.ppo.games
        self.opponents.take_snapshot_if_due(network, self.num_timesteps)
        lineup = self.opponents.lineup(games, rng)
        keys = deal_keys(self.config.seed, self.updates * games + lineup.deals)
        tables = Tables.dealt(keys, self._setups, self.rules)
        with self._own_torch_chance(rng):
            self.policy.set_training_mode(False)
            experience = play_deals(self.policy, tables, lineup, self.config, rng)
            self.rollout_buffer = experience  # type: ignore[assignment]
            self._current_progress_remaining = 1 - progress
            self.train()
        if not all(parameter.isfinite().all() for parameter in network.parameters()):
            raise Diverged("The weights became NaN.")
        self.opponents.note_results(lineup, tables.points - self.rules.par)
        self.updates += 1
        self.num_timesteps += len(experience.actions)
        logged = {key.removeprefix("train/"): n for key, n in self.logger.name_to_value.items()}
        return logged | {"entropy": -logged["entropy_loss"]}

    def weights(self) -> Weights:
        network = self.policy.network
        return Weights(
            tensors_of(network), network.architecture, self.rules, True, self.num_timesteps
        )

    def start_from(self, weights: Weights) -> None:
        """Take over `weights`. Parts of a critic that they lack stay as they were drawn."""
        own = self.policy.network.state_dict()
        for name, tensor in own.items():
            if name in weights.tensors and weights.tensors[name].shape == tensor.shape:
                tensor.copy_(torch.tensor(weights.tensors[name]))
            elif not name.startswith("critic"):
                raise InputError(f"{self.config.start_from} does not fit this network at {name}.")

    @contextmanager
    def _own_torch_chance(self, rng: np.random.Generator) -> Iterator[None]:
        """Seed torch, for first weights and for dropout, and leave its state as it was."""
        on_gpu = self.device.type == "cuda"
        with torch.random.fork_rng(devices=[self.device] if on_gpu else []):
            seed = int(rng.integers(1 << 62))
            torch.default_generator.manual_seed(seed)
            if on_gpu:
                with torch.cuda.device(self.device):
                    torch.cuda.manual_seed(seed)
            yield


def _network(config: Config, rules: Rules) -> Network:
    architecture = Architecture(**msgspec.structs.asdict(config.network))
    if architecture.kind == "ranks":
        return RankNetwork(architecture, rules)
    if architecture.kind == "mlp":
        return MlpNetwork(architecture)
    network = OwnNetwork(architecture, rules)
    network.try_out(Tables.dealt(deal_keys(0, np.arange(3)), make_setup(rules), rules))
    return network


def _checked_device(name: str) -> torch.device:
    if name.lower() == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        probe = torch.zeros(1, device=name.lower())
        probe.cpu()  # "meta" holds no numbers.
        return probe.device
    except (RuntimeError, AssertionError, ImportError):
        raise InputError(f"This machine's torch has no device {brief(name)}. Use cpu.") from None


def uses_bfloat16(config: Config, device: torch.device) -> bool:
    """Only on CPUs: it halves their time where they have it, and a GPU has speed to spare."""
    if config.precision != "auto":
        return device.type == "cpu" and config.precision == "bfloat16"
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return device.type == "cpu" and config.network.kind in ("ranks", "mlp") and bool(native)
