"""The subcommands."""

from typing import Any

import click
import yaml

from tare.cli.flags import flags, given, key_values
from tare.errors import TareError
from tare.jobs import api
from tare.jobs.catalog import step_class
from tare.jobs.job import JobOptions
from tare.jobs.step import Result
from tare.report.terminal import show

ROWS_FAILED = 3


def _finish(result: Result) -> int:
    show(result.summary, result.folder)
    return ROWS_FAILED if result.summary["failed"] else 0


def for_step(name: str) -> click.Command:
    config = step_class(name)
    words, inputs = config.__doc__ or "", []
    if "input" in config.model_fields:
        words += "\n\nFILE is a table, folder, glob, s3:// or gs:// URI, or Hugging Face data set."
        inputs = [click.Argument(["input"], nargs=-1, required=True, metavar="FILE...")]
    return click.Command(
        name,
        help=words,
        params=[*inputs, *flags(config, skipped={"input"})],
        callback=lambda **values: _finish(api.run_step(name, given(values))),
    )


@click.command(params=[*flags(JobOptions, skipped={"steps", "sweep", "matrix"})])
@click.argument("job")
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="STEP.OPTION=VALUE",
    callback=key_values,
    help="Override a step's option. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="Check the job and its inputs, and load no model.")
def _run_file(job: str, changes: dict[str, str], dry_run: bool, **values: Any) -> int:
    try:
        parsed = {
            target: value if value.startswith("@") else yaml.safe_load(value) for target, value in changes.items()
        }
    except yaml.YAMLError:
        raise TareError("A --set value is not valid YAML. Put quotes around text with special characters.") from None
    result = api.run_file(job, parsed, dry_run, given(values), click.get_current_context().command.name == "sweep")
    if isinstance(result, Result):
        return _finish(result)
    for title, lines in (
        ("Checked:", ["every step's options", *result.checked]),
        ("Could not check:", result.unchecked),
    ):
        click.echo("\n  ".join([title, *(lines or ["nothing"])]))
    return 0


run, sweep = (
    click.Command(
        name, help=f"{words} The same command again resumes.", params=_run_file.params, callback=_run_file.callback
    )
    for name, words in (
        ("run", "Run the steps of a job file in order, and its sweep if it has one."),
        ("sweep", "Run a job's steps once, then try the settings under its 'sweep:' with Ray Tune."),
    )
)


@click.command()
@click.argument("folder", default=".")
def init(folder: str) -> int:
    """Write the example jobs and their data to FOLDER/jobs."""
    from tare.jobs.examples import write_examples

    files = write_examples(folder)
    click.echo("\n".join(map(str, files)))
    click.echo(f"Next: tare run {next(file for file in files if file.name == 'quickstart.yaml')}")
    return 0
