"""The weights files that a source names. Code may open them late, or unseen by Python."""

import ast
import os
from pathlib import Path

_LONGEST_PATH = 1000
_WEIGHTS = (
    ".safetensors",
    ".npy",
    ".npz",
    ".pt",
    ".pth",
    ".ckpt",
    ".zip",
    ".pkl",
    ".pickle",
    ".joblib",
    ".onnx",
    ".h5",
    ".keras",
    ".bin",
)


def weights_named_in(source: Path) -> set[Path]:
    """Those that exist beside it or in the working folder. A run folder stands for its last."""
    try:
        nodes = ast.walk(ast.parse(source.read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return set()
    texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    names = (
        text if text.lower().endswith(_WEIGHTS) else os.path.join(text, "last.safetensors")
        for text in texts
        if 0 < len(text) < _LONGEST_PATH and text.isprintable()
    )
    paths = (Path(folder, name) for name in names for folder in (source.parent, os.curdir))
    return {path.resolve() for path in paths if os.path.isfile(path)}
