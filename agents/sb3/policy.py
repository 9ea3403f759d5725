"""Our rank network as a policy for sb3-contrib's MaskablePPO."""

import os
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from chinese_ten_env import InputError, View
from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import unknown
from chinese_ten_env.core.observations import OBSERVATION_SIZE, Array

from ..kernels.critic import RETURNS_PER_DECK
from ..kernels.scripts import GREEDY, script_scores
from ..models.features import awaits_pick, observation_rows, rank_inputs
from ..models.networks import legal_log_probs
from ..models.rank_network import RankNetwork
from ..training.compute import entropy_of, of_cards
from ..training.optimizer import Muon

_OPTIONS = (
    "players",
    "start_from",
    "width",
    "depth",
    "standing",
    "history",
    "muon_ratio",
    "optimizer_class",
)
_VALUE_UNIT = 210 / RETURNS_PER_DECK
"""The points in one unit of the network's value."""


class RankPolicy(MaskableActorCriticPolicy):
    """`MaskablePPO(RankPolicy, env)`. Give the keywords as `policy_kwargs`.

    `width`, `depth`, `standing` and `history` are `RankNetwork`'s. `start_from` is the agent "ppo",
    a run folder or a weights file, and sets those four. Muon updates the weight matrices at
    `muon_ratio` times the learning rate, unless that is 0 or there is an `optimizer_class`.
    `players` is needed only under a wrapper that replaces the observation space.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        players: int | None = None,
        start_from: str | os.PathLike[str] | None = None,
        muon_ratio: float = 4.0,
        optimizer_class: Any = None,
        optimizer_kwargs: dict[str, Any] | None = None,
        **shape: Any,
    ) -> None:
        if "use_sde" in shape:
            raise InputError("RankPolicy needs masks. Give it to sb3-contrib's MaskablePPO.")
        for name in shape.keys() - set(_OPTIONS):
            raise unknown("option of RankPolicy", name, _OPTIONS)
        cards = getattr(action_space, "n", None)
        if (observation_space.shape, cards) != ((OBSERVATION_SIZE,), DECK_SIZE):
            raise InputError("RankPolicy needs the spaces of chinese_ten/ChineseTen-v0, unchanged.")
        if start_from is not None and shape:
            raise InputError(f"start_from sets the network's shape. Leave {min(shape)} out.")
        super().__init__(observation_space, action_space, lr_schedule)
        self._rate, self._muon_ratio = lr_schedule(1), muon_ratio
        self.optimizer_class, self.optimizer_kwargs = optimizer_class, optimizer_kwargs or {}
        # The features don't show a pick, so its value is corrected by the match that it takes.
        self.pick_value = nn.Linear(1, 1)
        for parameter in self.pick_value.parameters():
            nn.init.zeros_(parameter)

        players = players or getattr(observation_space, "players", 2)
        self._missing_start: InputError | None = None
        if start_from is None:
            return self._use(RankNetwork(players, **shape))
        try:
            self._use(_with_new_critic(RankNetwork.load(start_from, players)))
        except InputError as error:
            # `load` calls this constructor too, and must not need the weights that it replaces.
            self._missing_start = error
            self._use(RankNetwork(players))

    def _build(self, lr_schedule: Schedule) -> None:
        """`_use` does it, once the network is known."""

    def _use(self, network: RankNetwork) -> None:
        self.network = network.to(self.pick_value.weight.device)
        if self.optimizer_class:
            options = {"lr": self._rate, **self.optimizer_kwargs}
            self.optimizer = self.optimizer_class(self.parameters(), **options)
        else:
            self.optimizer = Muon(
                self.parameters(), self._rate, self._muon_ratio, **self.optimizer_kwargs
            )

    def get_extra_state(self) -> Tensor:
        """The network's shape, so that a saved model does not depend on `start_from`."""
        network, sizes = self.network, self.network.architecture
        players = network.rules.players
        return torch.tensor([players, sizes.width, sizes.depth, network.standing, network.history])

    def set_extra_state(self, state: Tensor) -> None:
        self._missing_start = None
        if state.tolist() != self.get_extra_state().tolist():
            players, width, depth, standing, history = state.tolist()
            sees: Any = {"standing": bool(standing), "history": bool(history)}
            self._use(RankNetwork(players, width=width, depth=depth, **sees))

    def _get_constructor_parameters(self) -> dict[str, Any]:
        """For `policy.save`."""
        names = "observation_space", "action_space", "optimizer_class", "optimizer_kwargs"
        given = {name: getattr(self, name) for name in names}
        return given | {"lr_schedule": self._dummy_schedule, "muon_ratio": self._muon_ratio}

    def checked_network(self) -> RankNetwork:
        if self._missing_start:
            raise self._missing_start
        return self.network

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._run(obs, action_masks)
        noise = (
            0 if deterministic else -torch.rand_like(log_probs).clamp_(1e-20).log_().neg_().log_()
        )
        cards = (log_probs + noise).argmax(dim=1)  # With Gumbel noise, a draw from the softmax.
        return cards, values, of_cards(log_probs, cards)

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        log_probs, values = self._run(obs, action_masks)
        return values, of_cards(log_probs, actions), entropy_of(log_probs)

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        return self.action_dist.proba_distribution(self._run(obs, action_masks)[0])

    def predict_values(self, obs: Any) -> Tensor:
        return self._run(obs, None)[1]

    def _run(self, observations: Tensor, action_masks: Any) -> tuple[Tensor, Tensor]:
        """Log-probabilities[row, card] and values[row, 1]. It always masks the illegal cards."""
        network, device = self.checked_network(), self.device
        rows = self._checked_rows(observations)
        arrays = rank_inputs(rows, network.standing, network.history)
        if action_masks is not None:
            given = torch.as_tensor(action_masks).cpu().reshape(-1, DECK_SIZE)
            arrays["masks"] &= given.numpy() != 0
        inputs = {name: torch.from_numpy(each).to(device) for name, each in arrays.items()}
        network.compiled = device.type == "cpu"
        logits, values = network.outputs(inputs)[:2]
        values = values[:, None]
        if (picks := awaits_pick(rows)).any():
            # As in an exported file, a pick is not learnt: it takes the most valuable match.
            worth = np.zeros((len(rows), DECK_SIZE), np.float32)
            worth[picks] = script_scores(GREEDY, rows[picks], arrays["masks"][picks].view(np.int8))
            best, cards = torch.from_numpy(worth).to(device).max(dim=1, keepdim=True)
            is_pick = torch.from_numpy(picks).to(device)[:, None]
            is_best = torch.arange(DECK_SIZE, device=device) == cards
            inputs["masks"] = torch.where(is_pick, is_best, inputs["masks"])
            values = values + is_pick * self.pick_value(best / _VALUE_UNIT)
        # Return values * unit, which is points, but divide the gradient by unit². Otherwise the
        # value loss would drown the policy's in the layers that they share.
        values = values / _VALUE_UNIT + values.detach() * (_VALUE_UNIT - 1 / _VALUE_UNIT)
        return legal_log_probs(logits, inputs["masks"]), values

    def _checked_rows(self, observations: Tensor) -> Array:
        try:
            rows = observation_rows(observations)[0]
            players = View(rows[0]).players
        except InputError:
            raise InputError(
                "RankPolicy reads observations as the environment gives them. Remove the wrapper "
                "that changes them, or use VecNormalize(env, norm_obs=False)."
            ) from None
        if players != (own := self.network.rules.players):
            raise InputError(
                f"This RankPolicy is for {own} players, and the game has {players}. "
                f"Play with {own}, or make a new model with policy_kwargs={{'players': {players}}}."
            )
        return rows


def rank_network_of(policy: Any) -> RankNetwork | None:
    """The network of a `RankPolicy`, unless a subclass makes it play otherwise."""
    methods = "forward", "get_distribution", "_predict", "_run"
    plays_as_it_is = all(getattr(type(policy), n, None) is getattr(RankPolicy, n) for n in methods)
    return policy.checked_network() if plays_as_it_is else None


def _with_new_critic(start: RankNetwork) -> RankNetwork:
    """SB3 can't show a critic the hidden cards, so an asymmetric one is of no use."""
    sizes = start.architecture
    sees: Any = {"standing": start.standing, "history": start.history}
    network = RankNetwork(start.rules.players, width=sizes.width, depth=sizes.depth, **sees)
    keeps_critic = sizes.critic == "observation"
    kept = {n: t for n, t in start.state_dict().items() if keeps_critic or "critic" not in n}
    network.load_state_dict(kept, strict=False)
    return network
