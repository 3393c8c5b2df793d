"""The subcommands."""

from collections.abc import Callable, Sequence, Set
from typing import Any

import click
import yaml

from tare.cli.flags import flags, given, key_values
from tare.cli.main import USER_MISTAKE
from tare.errors import TareError
from tare.files import Location
from tare.jobs import api
from tare.jobs.catalog import step_class
from tare.jobs.job import JobOptions
from tare.jobs.step import Result
from tare.report.terminal import show
from tare.store.run_folder import SUMMARY, RunFolder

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


def _changes(context: click.Context, flag: click.Parameter, given: Sequence[str]) -> dict[str, Any]:
    texts = key_values(context, flag, given)
    try:
        return {target: value if value.startswith("@") else yaml.safe_load(value) for target, value in texts.items()}
    except yaml.YAMLError:
        raise TareError("A --set value is not valid YAML. Put quotes around text with special characters.") from None


def _for_job(
    name: str, words: str, callback: Callable[..., int], *own: click.Option, skipped: Set[str] = frozenset()
) -> click.Command:
    changes = click.Option(
        ["--set", "changes"],
        multiple=True,
        metavar="STEP.OPTION=VALUE",
        callback=_changes,
        help="Override a step's option. Repeatable.",
    )
    params = [click.Argument(["job"]), *own, changes, *flags(JobOptions, {"steps", "sweep", "matrix", *skipped})]
    return click.Command(name, help=f"{words} The same command again resumes.", params=params, callback=callback)


def _run_file(name: str, words: str) -> click.Command:
    def run_file(job: str, changes: dict[str, Any], dry_run: bool, **values: Any) -> int:
        if isinstance(result := api.run_file(job, changes, dry_run, given(values), name == "sweep"), Result):
            return _finish(result)
        for title, lines in (
            ("Checked:", ["every step's options", *result.checked]),
            ("Could not check:", result.unchecked),
        ):
            click.echo("\n  ".join([title, *(lines or ["nothing"])]))
        return 0

    dry_run = click.Option(["--dry-run"], is_flag=True, help="Check the job and its inputs, and load no model.")
    return _for_job(name, words, run_file, dry_run)


def run() -> click.Command:
    return _run_file("run", "Run the steps of a job file in order, with its sweep or matrix if it has one.")


def sweep() -> click.Command:
    return _run_file("sweep", "Run a job's steps once, then try the settings under its 'sweep:' with Ray Tune.")


def submit() -> click.Command:
    def send(job: str, address: str, env: Sequence[str], changes: dict[str, Any], **values: Any) -> int:
        from tare.jobs.submit import submit

        status, folder = submit(job, address, changes, given(values), env)
        if status in (0, ROWS_FAILED):
            show(RunFolder(Location.of(folder)).read(SUMMARY) or {}, folder)
        return status

    words = "Send a job and its local inputs to a cluster, follow its log, and bring back its results."
    address = click.Option(
        ["--address"], default="http://127.0.0.1:8265", show_default=True, help="The cluster's dashboard."
    )
    forward = click.Option(
        ["--env"], multiple=True, metavar="NAME", help="Also pass on this variable, as a secret. Repeatable."
    )
    return _for_job("submit", words, send, address, forward, skipped={"address", "dashboard"})


def serve() -> click.Command:
    from tare.integrations.server import Serve, serve

    def start(**values: Any) -> None:
        serve(Serve.parse(given(values)), click.echo)

    return click.Command("serve", help=Serve.__doc__, params=[*flags(Serve, ())], callback=start)


def doctor() -> click.Command:
    from tare.jobs.doctor import Doctor, examine

    def check(**values: Any) -> int:
        states = set()
        for finding in examine(Doctor.parse(given(values))):
            click.echo(f"{finding.state:8}{finding.subject}: {finding.words}")
            states.add(finding.state)
        return USER_MISTAKE if "problem" in states else 0

    return click.Command("doctor", help=Doctor.__doc__, params=[*flags(Doctor, ())], callback=check)


def init() -> click.Command:
    from tare.jobs.examples import write_examples

    def write(folder: str) -> None:
        files = write_examples(folder)
        click.echo("\n".join(map(str, files)))
        click.echo(f"Next: tare run {next(file for file in files if file.name == 'quickstart.yaml')}")

    words = "Write the example jobs and their data to FOLDER/jobs."
    return click.Command("init", help=words, params=[click.Argument(["folder"], default=".")], callback=write)
