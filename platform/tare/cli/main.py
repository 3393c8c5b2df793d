"""The `tare` command. Subcommands load only when called, so that help is instant."""

import atexit
import gc
import signal
import sys
import warnings
from typing import NoReturn

import click

from tare.errors import TareError
from tare.jobs.catalog import STEPS

_SUMMARIES = {name: summary for name, (_, summary) in STEPS.items()} | {
    "run": "Run the steps of a job file.",
    "sweep": "Try a job's settings with Ray Tune.",
    "submit": "Send a job to a cluster, and bring back its report.",
    "serve": "Serve calibrated rewards over HTTP.",
    "doctor": "Check the set-up.",
    "init": "Write the example jobs and their data.",
}
USER_MISTAKE, INTERRUPTED = 2, 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUMMARIES:
            return None
        from tare.cli import commands

        return commands.for_step(cmd_name) if cmd_name in STEPS else getattr(commands, cmd_name)()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="tare-rlhf")
def tare() -> None:
    """Measure and remove what reward models pay for length and formatting."""


def main() -> NoReturn:
    # Imports and readers make millions of objects and few cycles; collecting often would double their time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    warnings.simplefilter("ignore", FutureWarning)  # Those of Tare's libraries are nothing that a user can act on.
    # A polite kill cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        sys.exit(tare(prog_name="tare", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except TareError as error:
        from tare.report.terminal import tell

        tell(f"Error: {error}")
        sys.exit(USER_MISTAKE)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Interrupted. Finished rows are kept: the same command resumes.", err=True)
        sys.exit(INTERRUPTED)
