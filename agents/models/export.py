"""From a torch module to an ONNX graph that is checked to play as the module does."""

import contextlib
import functools
import io
import logging
import warnings
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import DealPool, deal_keys
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.sim.array import GameArray

from ..extras import require_extra
from ..global_rngs import seeded_torch
from .features import OBSERVATIONS, input_array
from .graph import Graph


class Policy(torch.nn.Module):
    """A module from the inputs that it `reads` to logits, on the CPU and in eval mode."""

    reads: tuple[str, ...] = (OBSERVATIONS,)
    standing = history = False

    def inputs(self, observations: Array) -> tuple[torch.Tensor, ...]:
        options = self.standing, self.history
        return tuple(torch.tensor(input_array(n, observations, *options)) for n in self.reads)

    def logits(self, observations: Array) -> Array:
        with torch.no_grad(), seeded_torch():
            return np.asarray(self(*self.inputs(observations)).float())


def export_graph(policy: Policy, rules: CompleteRules, external: Collection[str]) -> Any:
    """The tensors named `external` are left out, so that one graph serves all weights of a run."""
    require_extra("train", "The export to ONNX", "onnxscript", "onnxruntime")
    example, shapes = (
        policy.inputs(sample_observations(rules)[5:8]),
        torch.export.ShapesCollection(),
    )
    rows = torch.export.Dim("rows")
    for tensor in example:
        shapes[tensor] = {0: rows}
    try:
        with _exporting(), seeded_torch():
            program = torch.onnx.export(
                policy,
                example,
                input_names=policy.reads,
                output_names=["logits"],
                dynamic_shapes=shapes.dynamic_shapes(policy, example),
                optimize=not external,  # The optimizer would fold today's weights into constants.
                verbose=False,
            )
    except Exception as error:
        cause = error.__cause__ or error
        reason = str(cause).strip().partition("\n")[0][:200].rstrip(".")
        raise InputError(f"torch can't export it to ONNX: {reason}.") from error
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node):  # These notes hold paths of the user's machine.
        del part.metadata_props[:]
    for tensor in model.graph.initializer:
        if tensor.name in external:
            tensor.ClearField("raw_data")
            tensor.data_location = tensor.EXTERNAL
            tensor.external_data.add(key="location", value=tensor.name)
    return model


def require_agreement(graph: Graph, policy: Policy, rules: CompleteRules) -> None:
    """An exporter can freeze a branch, a batch size or a Python number without saying so."""
    observations = sample_observations(rules)
    for batch in (observations, observations[-1:]):
        if not are_close(graph.logits(batch), policy.logits(batch)):
            raise InputError("Its ONNX graph gives other logits than it does itself.")


def are_close(logits: Array, expected: Array) -> bool:
    tolerance = 1e-3 * np.abs(expected[np.abs(expected) < 1e4]).max(initial=1e-3)
    return bool(np.allclose(logits, expected, rtol=1e-3, atol=tolerance))


@functools.cache
def sample_observations(rules: CompleteRules) -> Array:
    """From every turn of two fixed deals."""
    keys = deal_keys(0, np.arange(2), DealPool.TUNING)
    array, turns = GameArray.dealt(keys, make_setup(rules, auto_capture=True), rules), []
    for _ in range(rules.stock_size):
        observations, masks = array.observe(array.all_rows)
        turns.append(observations)
        array.apply(array.all_rows, masks.argmax(axis=1))
    return np.concatenate(turns)


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    """Keeps the exporter's long log from the user."""
    with (
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.ExitStack() as stack,
    ):
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        # A distribution's check of its arguments is a branch on the data, which stops an export.
        distribution = torch.distributions.Distribution
        stack.callback(distribution.set_default_validate_args, distribution._validate_args)
        distribution.set_default_validate_args(False)
        yield
