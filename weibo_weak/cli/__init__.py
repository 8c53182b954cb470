"""The command line: parse, call, print. Heavy imports stay inside the commands."""

import gc
import logging
import os
import re
import signal
import sys

import typer

from weibo_weak.cli import data, findings, models, study, whole
from weibo_weak.errors import WeiboWeakError

app = typer.Typer(
    help="Weak supervision for Sina Weibo: from raw dumps and emoticons to a sentiment model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(whole.demo, whole.run),
    *(data.ingest, data.label, data.segment, data.vocab, data.encode),
    *(models.pretrain, models.finetune, models.export, models.evaluate, models.predict),
    *(findings.sample, findings.summarize),
    *(study.experiment, study.audit, study.report, data.inspect),
):
    app.command(cls=whole.RunCommand if command is whole.run else None)(command)


def _stop_at_once(*_: object) -> None:
    """Every stage is safe to kill, and waiting for a task to end could take minutes."""
    os.write(2, b"\nInterrupted. The same command will carry on from here.\n")
    os._exit(130)


def main() -> None:
    """Run a command. What a user can mend ends in one line and status 1, not a traceback."""
    # Our matrix products are small, and BLAS threads would only spin beside the real work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make some 300,000 objects that live to the end, and collecting would only visit them.
    gc.set_threshold(500_000)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    if sys.argv[1:2] != ["predict"]:
        signal.signal(signal.SIGINT, _stop_at_once)
    # Dask would log pages about a lost connection, of which our own error says enough.
    logging.disable(logging.ERROR)
    try:
        # On Windows, Typer would expand even a quoted glob, and a * in any other argument.
        app(windows_expand_args=False)
    except Exception as error:
        if not (line := _mendable(error)):
            raise
        typer.echo(f"Error: {line}", err=True)
        sys.exit(1)


def _mendable(error: Exception) -> str | None:
    """What went wrong, if the user can mend it. Anything else is our fault."""
    if isinstance(error, WeiboWeakError | OSError):
        return str(error)
    # Python keeps each byte of a name that it cannot decode as one of these code points.
    if isinstance(error, UnicodeEncodeError) and re.search("[\udc80-\udcff]", error.object):
        return f"{error.object!r:.300} is not UTF-8. Use a name that is."
    # This is how `Path.resolve` fails before Python 3.13.
    if isinstance(error, RuntimeError) and str(error).startswith("Symlink loop"):
        return f"{error}. Remove the link, or give another path."
    return None
