"""Running a function on a GPU without Python's cost for each of its steps."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

Result = TypeVar("Result")

_WARM_UP_CALLS = 3


class Replayed(Generic[Result]):
    """After some plain calls it records a CUDA graph, and then replays that.

    The function must read only tensors that stay where they are. Each call overwrites the last
    one's result.
    """

    def __init__(self, function: Callable[[], Result], device: torch.device) -> None:
        self._function, self._device, self._calls = function, device, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)

    def __call__(self) -> Result:
        self._calls += 1
        with torch.cuda.device(self._device):
            if self._calls <= _WARM_UP_CALLS:
                torch.cuda.synchronize()
                with torch.cuda.stream(self._stream):
                    self._result = self._function()
                torch.cuda.synchronize()
                return self._result
            if self._calls == _WARM_UP_CALLS + 1:
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._result = self._function()
            self._graph.replay()
        return self._result
