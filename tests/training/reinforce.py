"""A whole learner in one file: REINFORCE with a baseline."""

import msgspec
import torch


class Reinforce:
    class Settings(msgspec.Struct, frozen=True):
        games: int = 128
        learning_rate: float = 3e-3

    figures = ("loss",)

    def __init__(self, network, settings, compute):
        self.network, self.compute = network, compute
        self.optimizer = torch.optim.Adam(network.parameters(), settings.learning_rate)

    def choose(self, network, inputs, rng):
        return self.compute.sample(network, inputs, rng)

    def learn(self, trajectories, progress, rng):
        returns = trajectories.values + trajectories.advantages(gae_lambda=1)
        for arrays in trajectories.batches(512, rng, cards=trajectories.cards, returns=returns):
            batch = self.compute.tensors(arrays)
            output, log_probs = self.compute.run(self.network, batch)
            errors = batch["returns"] - output.values
            chosen = log_probs.gather(1, batch["cards"][:, None])[:, 0]
            loss = (errors**2 - errors.detach() * chosen).mean()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        return {"loss": loss.item()}

    def parts(self):
        return {"optimizer": self.optimizer}
