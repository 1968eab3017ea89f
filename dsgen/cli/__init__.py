"""The command line. All printing happens in this package."""

import atexit
import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from dsgen.cli.terminal import printable
from dsgen.errors import DsgenError, near_match, unspellable
from dsgen.masking import masked
from dsgen.version import __version__

COMMANDS = (
    *("generate", "inspect", "rewrite", "build", "preview", "evaluate"),
    *("init", "adopt", "validate", "explain", "doctor"),
)


class _Commands(click.Group):
    """Loads only the command that is called, and takes `dsgen MODEL` for `dsgen generate MODEL`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if sys.getfilesystemencoding() == "ascii":
            from dsgen.disk.system import restart_with_utf8

            restart_with_utf8()
        # Searching every imported module for cycles at exit is a tenth of a quick command's time.
        atexit.register(gc.freeze)
        gc.set_threshold(50_000)  # a large graph is many small objects, and few cycles
        # numpy's threads spin as it loads, and dsgen multiplies no large matrices.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Stopped by `docker stop` or `timeout`, a run tidies up as it does after Ctrl-C.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not fit the locale
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"dsgen.cli.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*COMMANDS, "--help", "-h", "--version"):
            if args[0].isalpha() and not os.path.lexists(args[0]):
                near = near_match(args[0], (*COMMANDS, "--help", "--version"))
                if near:
                    ctx.fail(f"No such command or file {args[0]!r}. Did you mean {near!r}?")
            args = ["generate", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if sys.stdin is None and "-" in ctx.args:
            _fail(ctx, DsgenError("standard input is closed", "pipe the text in, or name its file"))
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            error.message = masked(error.message)  # type: ignore[misc]
            raise
        except BrokenPipeError:
            raise  # click ends quietly
        except UnicodeEncodeError as error:
            _fail(ctx, unspellable(error))
        except (DsgenError, OSError) as error:  # the second: stdout is full, or the folder is gone
            _fail(ctx, error)


def _fail(ctx: click.Context, error: Exception) -> NoReturn:
    click.echo(f"error: {printable(str(error))}", err=True)
    ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dsgen")
def main() -> None:
    """Turn a vision model into a folder that NVIDIA DeepStream runs as it is.

    \b
    Example:
      dsgen model.onnx --sources 4
    """
