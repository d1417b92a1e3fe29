"""The list of commands, and the one place where errors become messages."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from cvxclust.base.errors import CvxclustError
from cvxclust.cli import assign, check, cluster, demo, plan, rank, simulate, sweep, verify

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(demo.demo)
app.command()(cluster.cluster)
app.command()(assign.assign)
app.command()(rank.rank)
app.command()(check.check)
app.command()(verify.verify)
app.command()(plan.plan)
app.command()(simulate.simulate)
app.command()(sweep.sweep)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cvxclust {version('cvxclust')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find groups of people, and their preferences, from comparisons, with certificates."""


def start() -> None:
    """``main``, in a process of its own."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    # The collector would spend a fifth of a short run on the objects of imported libraries.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    main()


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. This always ends in ``SystemExit``."""
    # A notebook hands its commands a backend that this environment may lack, and Matplotlib then
    # refuses to load. Writing files needs none.
    os.environ.pop("MPLBACKEND", None)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
            app(arguments, prog_name="cvxclust")
    except CvxclustError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("Out of memory. Use a smaller input, or a machine with more memory.")


def _fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(1)
