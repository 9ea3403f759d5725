"""The `chinese-ten` command.

Each command's module imports the heavy code inside its function, so that --help is quick.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import typer

from ..ui.console import plain_output, show_error, show_interruption

# Each is a module here, with a function `command`.
COMMANDS = (
    "train",
    "evaluate",
    "analyse",
    "tournament",
    "sweep",
    "exploit",
    "solve",
    "play",
    "record",
    "replay",
    "advise",
)


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Train, measure and play Chinese Ten.",
        epilog="Example: chinese-ten evaluate counter --against greedy",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(lambda: None)
    for name in COMMANDS:
        app.command(name)(_explained(importlib.import_module(f".{name}", __name__).command))
    return app


def _explained(command: Callable[..., None]) -> Callable[..., None]:
    """Say so when a user's code ends the command, or is where Ctrl-C found it."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        from chinese_ten_env.core.errors import InputError, describe_error

        try:
            command(**options)
        except SystemExit as error:
            if isinstance(error.__context__, BrokenPipeError):  # Rich's way out, as under `| head`.
                raise
            raise InputError(
                f"Your code called for an exit: {describe_error(error)}. Remove that call."
            ) from None
        except KeyboardInterrupt as interruption:
            show_interruption(interruption)
            raise typer.Exit(130) from None

    return run


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input ends in one short message, and exit status 2."""
    try:
        with plain_output():
            build_app()(arguments, prog_name="chinese-ten")
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        show_error(f"{error.strerror or error}{place}. Check the path, its rights and the disk.")
        sys.exit(1)
    except ValueError as error:
        from chinese_ten_env import InputError

        if not isinstance(error, InputError):
            raise
        show_error(str(error))
        sys.exit(2)
