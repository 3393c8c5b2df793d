"""Check a job, and run its steps in order."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tare.errors import TareError, Unreachable
from tare.jobs.cells import FOLDER as MATRIX
from tare.jobs.cells import cells
from tare.jobs.job import Job
from tare.jobs.matrix import run_matrix
from tare.jobs.session import Session
from tare.jobs.step import Result, TableStep, execute
from tare.jobs.sweep import FOLDER as SWEEP
from tare.jobs.sweep import run_sweep, variants
from tare.report.page import with_links
from tare.report.terminal import tell
from tare.store.run_folder import ROWS, SUMMARY, RunFolder


@dataclass(frozen=True)
class Plan:
    """What a dry run found."""

    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict, repr=False)


def job_identity(job: Job) -> dict[str, Any]:
    steps = {name: {"step": step.command, **step.settings()} for name, step in job.steps.items()}
    return {"command": "run", **steps, "sweep": job.options.sweep, "matrix": job.options.matrix}


def check(job: Job, dry: bool = True) -> Plan:
    """Refuse all that can be refused before a model loads. A dry run lists what it cannot reach, and goes on."""
    RunFolder(job.out).holds(job_identity(job), job.options.overwrite)
    plan, columns = Plan(), dict[Any, list[str] | None]()
    versions = [job] if job.options.matrix is None else [cell.job for cell in cells(job)[1]]
    for own, name, step in ((version, *item) for version in versions for item in version.steps.items()):
        try:
            if step.out not in columns:
                columns[step.out] = _check_step(own, name, columns, plan, dry)
        except TareError as error:
            raise TareError(f"Step '{name}': {error}") from None
    if job.options.matrix is not None:
        plan.checked.append(f"the matrix's {len(versions):,} cells, which take {len(columns):,} distinct steps")
    plan.checked[:], plan.unchecked[:] = dict.fromkeys(plan.checked), dict.fromkeys(plan.unchecked)
    if job.options.sweep is not None:
        plan.checked.append(f"the options of the sweep's {len(variants(job)[1]):,} settings")
    return plan


def _check_step(job: Job, name: str, columns: dict[Any, list[str] | None], plan: Plan, dry: bool) -> list[str] | None:
    """Returns the columns that the step will write, where they can be known."""
    step, written = job.steps[name], None

    @contextmanager
    def if_reachable() -> Iterator[None]:
        try:
            yield
        except Unreachable as error:
            if not dry:
                raise
            plan.unchecked.append(f"{name}: {error}")

    awaited = {key for key in step.paths for value in step.named_paths(key) if job.earlier(value)}
    if others := awaited - {step.follows}:
        plan.unchecked.append(f"{name}: all that depends on its '{min(others)}', which an earlier step writes")
        return None
    if not awaited:
        with if_reachable():
            given = plan.inputs[name] = step.read()
            plan.checked.append(f"{name}: {given.summary}")
            written = step.check_columns(given.schema.names, given.label) if isinstance(step, TableStep) else None
    elif isinstance(step, TableStep):
        earlier = str(job.earlier(step.input[0]))
        names = None if step.columns else columns.get(step.input[0])
        written = None if names is None else step.check_columns(names, f"the output of step '{earlier}'")
        (plan.unchecked if names is None else plan.checked).append(f"{name}: the columns of its input")
    with if_reachable():
        if step.sources():
            plan.checked.append(f"{name}: its models and files exist, and are of the right kind")
    plan.unchecked.extend(f"{name}: {what}" for what in step.unchecked())
    return written


def run_steps(job: Job, session: Session, plan: Plan) -> dict[str, Result]:
    results, names = {}, list(job.steps)
    for number, (name, step) in enumerate(job.steps.items(), 1):
        tell(f"Step {number} of {len(names)}: {name}")
        after = job.steps[names[number]] if number < len(names) else None
        session.next_step = after if isinstance(after, TableStep) and after.input == [step.out] else None
        results[name] = execute(step, session, plan.inputs.pop(name, None))
    return results


def run_job(job: Job) -> Result:
    plan, folder = check(job, dry=False), RunFolder(job.out)
    folder.begin(job_identity(job), job.options.model_dump(mode="json"))
    with Session(job.out, job.options.address, in_job=True, dashboard=job.options.dashboard) as session:
        results = run_steps(job, session, plan) if job.options.matrix is None else {MATRIX: run_matrix(job, session)}
        if job.options.sweep is not None:
            results[SWEEP] = run_sweep(job, session)
    *_, (last, result) = results.items()
    summary: dict[str, Any] = result.summary | {
        "command": "run",
        "rows_file": next((f"{name}/{ROWS}" for name in reversed(results) if (folder / name / ROWS).is_file()), None),
        "failed": max(each.summary["failed"] for each in results.values()),
        "steps": {name: each.summary["finding"] for name, each in results.items()},
    }
    links = {f"{name}: {finding}": f"{name}/report.html" for name, finding in summary["steps"].items()}
    (folder / "report.html").write_text(with_links((folder / last / "report.html").read_bytes().decode(), links))
    folder.write(SUMMARY, summary)
    return Result(str(folder), summary)
