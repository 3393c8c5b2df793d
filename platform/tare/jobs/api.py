"""Each command as a Python function. Keywords are the command's options."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tare.errors import TareError
from tare.jobs.catalog import step_class
from tare.jobs.step import Result, execute

if TYPE_CHECKING:
    from tare.jobs.runner import Plan


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def run_step(command: str, options: Mapping[str, Any]) -> Result:
    return execute(step_class(command).parse({name: _plain(value) for name, value in options.items()}))


def generate(input: Any, **options: Any) -> Result:
    """Sample responses to each prompt, as `tare generate` does."""
    return run_step("generate", {"input": input, **options})


def score(input: Any, **options: Any) -> Result:
    """Add rewards or a judge's verdicts, as `tare score` does."""
    return run_step("score", {"input": input, **options})


def calibrate(input: Any, **options: Any) -> Result:
    """Fit or apply a calibrator to a file, as `tare calibrate` does. For a table in memory, see `Calibrator`."""
    return run_step("calibrate", {"input": input, **options})


def bench(input: Any, **options: Any) -> Result:
    """Measure reward models' accuracy, as `tare bench` does."""
    return run_step("bench", {"input": input, **options})


def rank(input: Any, **options: Any) -> Result:
    """Rank LLMs, as `tare rank` does. For a table in memory, see `leaderboard`."""
    return run_step("rank", {"input": input, **options})


def label(input: Any, **options: Any) -> Result:
    """Make preference pairs from scored samples, as `tare label` does."""
    return run_step("label", {"input": input, **options})


def translate(input: Any, **options: Any) -> Result:
    """Rewrite data in a dialect, as `tare translate` does."""
    return run_step("translate", {"input": input, **options})


def train(**options: Any) -> Result:
    """Train a LoRA adapter, as `tare train` does."""
    return run_step("train", options)


def evaluate(input: Any, **options: Any) -> Result:
    """Compare a model before and after training, as `tare evaluate` does."""
    return run_step("evaluate", {"input": input, **options})


def retention(**options: Any) -> Result:
    """Check what an adapter left as it was, as `tare retention` does."""
    return run_step("retention", options)


def probe(**options: Any) -> Result:
    """Measure dialect bias, as `tare probe` does."""
    return run_step("probe", options)


def run(
    job: str | Path, changes: Mapping[str, Any] | None = None, dry_run: bool = False, **options: Any
) -> "Result | Plan":
    """Run a job file, as `tare run` does. `changes` override its steps, as in {"calibrate.gamma": 1.4}."""
    return run_file(job, changes or {}, dry_run, options, must_sweep=False)


def sweep(
    job: str | Path, changes: Mapping[str, Any] | None = None, dry_run: bool = False, **options: Any
) -> "Result | Plan":
    """Run a job file's steps and then its sweep, as `tare sweep` does."""
    return run_file(job, changes or {}, dry_run, options, must_sweep=True)


def run_file(
    file: str | Path, changes: Mapping[str, Any], dry_run: bool, options: Mapping[str, Any], must_sweep: bool
) -> "Result | Plan":
    from tare.jobs.job import load_job
    from tare.jobs.runner import check, run_job

    job = load_job(file, *({name: _plain(value) for name, value in given.items()} for given in (options, changes)))
    if must_sweep and job.options.sweep is None:
        raise TareError(f"{file} has no 'sweep:' section. Add one with a 'space:', or use `tare run`.")
    return (check if dry_run else run_job)(job)
