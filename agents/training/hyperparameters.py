"""The settings that several learners have, each with its meaning and its limits."""

from typing import Annotated

from ..kernels.backprop import MOST_FLIP_SAMPLES
from .config import about

Games = Annotated[int, about("deals that a process plays for each update", ge=16, le=8192)]
BatchSize = Annotated[int, about("a process's decisions in a gradient step", ge=16, le=65536)]
Epochs = Annotated[int, about("passes over each update's decisions", ge=1, le=100)]
LearningRate = Annotated[float, about("Adam's; falls linearly to 0", gt=0, le=1e6)]
MuonRate = Annotated[float, about("Muon's; falls linearly to 0", gt=0, le=1e6)]
GaeLambda = Annotated[float, about("λ of the advantages; γ is 1", ge=0, le=1)]
Entropy = Annotated[float, about("weight of the entropy bonus", ge=0, le=10)]
ValueWeight = Annotated[float, about("weight of the critic's loss", ge=0, le=100)]
MaxGradNorm = Annotated[float, about("gradients are clipped to this", gt=0, le=1e6)]
Epsilon = Annotated[float, about("chance of a random card", ge=0, le=1)]
LogitScale = Annotated[float, about("the return that one logit stands for", gt=0, le=100)]
FlipSamples = Annotated[
    int,
    about(
        "`ranks`: other flips that the critic values, to cancel the real ones' luck",
        ge=0,
        le=MOST_FLIP_SAMPLES,
    ),
]
