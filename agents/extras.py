"""Optional dependencies."""

import importlib.util

from chinese_ten_env import InputError

_MODULES = {
    "train": ("torch", "tensorboard", "matplotlib", "tomli_w"),
    "onnx": ("onnxruntime",),
    "ray": ("ray",),
    "web": ("fastapi", "uvicorn"),
}


def require_extra(extra: str, purpose: str, *more: str) -> None:
    """Stop with the install command unless the extra's main modules, and these `more` of them,
    are installed. Imports nothing.
    """
    if not all(importlib.util.find_spec(module) for module in (*_MODULES[extra], *more)):
        raise InputError(
            f"{purpose} needs the {extra!r} extra. In the project's folder, run: "
            f'pip install ".[{extra}]"'
        )
