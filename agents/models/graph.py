"""Playing an ONNX graph by onnxruntime, which needs no torch and runs no code from the file."""

import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env.core.cards import DECK_SIZE
from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.view import View
from chinese_ten_env.engine.state import Array

from ..extras import require_extra
from ..storage import read_checked
from .features import FEATURES, READABLE, SHAPES, count_features, input_array, input_of_shape

# In protobuf, an entry of external data: the key "location", then the length of a file's name.
_DATA_FILE = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")
_ROWS_AT_ONCE = 1024
_CONTRACT = f"A graph must take one or more of {SHAPES}, and give logits [rows, {DECK_SIZE}]."


def read_onnx(path: Path) -> tuple[bytes, dict[str, Array]]:
    """The model, and the files beside it that hold its external data, as torch writes them."""
    model = read_checked(path)
    names = {os.fsdecode(model[at.end() :][: ord(at[1])]) for at in _DATA_FILE.finditer(model)}
    for name in (name for name in names if Path(name).name != name):
        raise InputError(f"{path} keeps data in another folder, as {name}. Export it as one file.")
    return model, {n: np.frombuffer(read_checked(path.parent / n), np.uint8) for n in sorted(names)}


class Graph:
    """`data` has the model's external data, by the names of their files."""

    def __init__(self, model: bytes, data: Mapping[str, Array]) -> None:
        require_extra("onnx", "A network that is stored as an ONNX graph")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Its usage reports are on by default.
        import onnxruntime

        self._arguments = model, data
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        buffers = [each.tobytes() for each in data.values()]
        if buffers:
            options.add_external_initializers_from_files_in_memory(
                list(data), buffers, [len(each) for each in buffers]
            )
        try:
            self._session = onnxruntime.InferenceSession(
                model, options, ["CPUExecutionProvider"], enable_fallback=0
            )
        except Exception as error:  # Its errors share no base class.
            raise InputError(f"onnxruntime can't open the graph: {_reason(error)}") from None
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self._inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        shapes = [each.shape for each in self._inputs]
        self.reads = [str(input_of_shape(shape)) for shape in shapes]
        if not shapes or not set(self.reads) <= set(READABLE):
            raise InputError(f"The graph's inputs have the shapes {shapes}. {_CONTRACT}")
        self._output = max(
            outputs, key=lambda each: (each.name == "logits", each.shape[1:] == [DECK_SIZE])
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, self._arguments

    def __call__(self, observations: Array, masks: Array) -> Array:
        logits = np.where(masks, self.logits(observations), -np.inf).astype(np.float32)
        if not np.isfinite(logits.max(axis=1)).all():
            raise InputError("The graph gave NaN or infinity as a logit. Use earlier weights.")
        return logits

    def logits(self, observations: Array) -> Array:
        logits = np.empty((len(observations), DECK_SIZE), np.float32)
        rows = self._inputs[0].shape[0]
        is_fixed = isinstance(rows, int) and rows > 0  # Exporters keep the example's batch size.
        size = rows if is_fixed else _ROWS_AT_ONCE
        for start in range(0, len(observations), size):
            part, out = observations[start : start + size], logits[start:][:size]
            part = np.resize(part, (size, part.shape[1])) if is_fixed else part
            pairs = zip(self._inputs, self.reads, strict=True)
            arrays = [(each, _array_for(name, each.shape[-1], part)) for each, name in pairs]
            try:
                feed = {each.name: array.astype(_dtype(each), copy=False) for each, array in arrays}
                answer = self._session.run([self._output.name], feed)[0]
            except Exception as error:
                raise InputError(f"The graph failed: {_reason(error)} {_CONTRACT}") from None
            if np.shape(answer) != (len(part), DECK_SIZE):
                raise InputError(f"The graph gave the shape {np.shape(answer)}. {_CONTRACT}")
            out[:] = answer[: len(out)]
        return logits


def _array_for(name: str, size: object, observations: Array) -> Array:
    """The number of features tells which of `rank_features`' options the graph expects."""
    if name != FEATURES or not isinstance(size, int):
        return input_array(name, observations, False, False)
    players = View(observations[0]).players
    for standing, history in itertools.product((False, True), repeat=2):
        if count_features(players, standing, history) == size:
            return input_array(name, observations, standing, history)
    raise InputError(
        f"The graph takes {size} features, which rank_features does not give for {players} "
        "players. Set the players that it was trained for."
    )


def _dtype(graph_input: Any) -> str:
    name = str(graph_input.type)[len("tensor(") : -1]
    return {"float": "float32", "double": "float64"}.get(name, name)


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rpartition(" : ")[2][:200].rstrip(".") + "."
