"""Picks the command, and turns what it raises into one line and an exit status."""

import importlib
import os
import signal
import sys

import click

from flatstat._cli.console import print_notices, replace_closed_streams, say
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.subcommands import SUBCOMMANDS

_COMPLETE = "_FLATSTAT_COMPLETE"


def dispatch(arguments: list[str]) -> int:
    replace_closed_streams()
    for number in (signal.SIGTERM, signal.SIGHUP):  # unwinding removes half-written outputs and ends the workers
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        return _invoke(arguments)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.Abort:
        return 130
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except FlatstatError as error:
        print_notices(error.notices)
        return _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:  # as in `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except MemoryError:
        return _fail("out of memory; use a smaller -j, fewer --by keys or a smaller --sketch-size", 1)
    except OSError as error:
        return _fail(str(error), 1)


def _invoke(arguments: list[str]) -> int:
    words = os.environ.get("COMP_WORDS", "").split()[1:] if _COMPLETE in os.environ else arguments
    name = words[0] if words and words[0] in SUBCOMMANDS else None
    command = _command(name or "profile")
    if instruction := os.environ.get(_COMPLETE):
        from click.shell_completion import shell_complete

        return shell_complete(command, {}, "flatstat", _COMPLETE, instruction)
    title, rest = (f"flatstat {name}", arguments[1:]) if name else ("flatstat", arguments)
    with command.make_context(title, rest, max_content_width=100) as context:
        status = command.invoke(context)
    return status if isinstance(status, int) else 0


def _command(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"flatstat._cli.{name}").command
    return command


def _fail(message: str, status: int) -> int:
    say(f"flatstat: error: {message}")
    return status
