"""Every public name, parameter and command-line flag, as plain data."""

import importlib
import inspect
import json

import gymnasium
import typer.main

import chinese_ten_env
from chinese_ten_agents import make_agent
from chinese_ten_agents.cli import build_app

PACKAGES = (
    "chinese_ten_env",
    "chinese_ten_env.records",
    "chinese_ten_agents",
    "chinese_ten_agents.sb3",
)
ENV_ID = "chinese_ten/ChineseTen-v0"
AGENT_MEMBERS = ("act", "name", "preferences", "preference_unit")


def parameters(function):
    """[name, kind, default] for each parameter; a required one has no default."""
    return [
        [p.name, p.kind.name, *([] if p.default is p.empty else [repr(p.default)])]
        for p in inspect.signature(function).parameters.values()
    ]


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("chinese_ten")


def class_surface(path, kind):
    found = {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        for name in (*vars(base), *vars(base).get("__annotations__", ())):
            if not name.startswith("_") or name in ("__init__", "__new__", "__len__"):
                member = getattr(kind, name, None)
                found[f"{path}.{name}"] = parameters(member) if callable(member) else None
    return found


def python_surface():
    """The parameters by dotted name; None for what isn't called."""
    things = {
        f"{package}.{name}": getattr(importlib.import_module(package), name)
        for package in PACKAGES
        for name in importlib.import_module(package).__all__
    }
    things["gymnasium.make()"] = type(gymnasium.make(ENV_ID))
    things["gymnasium.make_vec()"] = type(gymnasium.make_vec(ENV_ID))
    found = {}
    for path, thing in things.items():
        found[path] = parameters(thing) if inspect.isfunction(thing) else None
        if inspect.isclass(thing):
            found |= class_surface(path, thing)
    instances = {
        "env()": chinese_ten_env.env(),
        "Game().view()": chinese_ten_env.Game(seed=0).view(),
        "gymnasium.make()": gymnasium.make(ENV_ID),
        "gymnasium.make_vec()": gymnasium.make_vec(ENV_ID),
    }
    for path, instance in instances.items():
        found |= {f"{path}.{name}": None for name in vars(instance) if not name.startswith("_")}
    for spec in ("random", "greedy", "counter", "search", "ppo", "expert"):
        agent = make_agent(spec)
        for name in filter(lambda name: hasattr(agent, name), AGENT_MEMBERS):
            member = getattr(agent, name)
            found[f"make_agent({spec!r}).{name}"] = parameters(member) if callable(member) else None
    return found


def command_surface():
    """For each command, its arguments by place and its options by flag."""
    found = {}
    for name, command in typer.main.get_command(build_app()).commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        for p in command.params:
            for flag in [f"argument {arguments.index(p)}"] if p in arguments else p.opts:
                found[f"{name} {flag}"] = {
                    "takes_value": not getattr(p, "is_flag", False),
                    "required": p.required,
                    "repeats": bool(p.multiple or p.nargs == -1),
                    "default": json.loads(json.dumps(p.default, default=str)),
                }
    return found
