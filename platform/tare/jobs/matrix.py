"""Run a matrix: each distinct step once, as a trial of Ray Tune, and then one report over the cells."""

from functools import partial
from typing import TYPE_CHECKING, Any

from tare.errors import TareError
from tare.evaluation.change import over_seeds
from tare.files import Location
from tare.jobs.cells import FOLDER, Cell, cells, used_by
from tare.jobs.job import Job
from tare.jobs.session import Session
from tare.jobs.step import Result, Step, execute, finish, finished
from tare.report.matrix import matrix_report
from tare.report.measures import Measures
from tare.report.painter import painter
from tare.report.spreadsheet import to_csv
from tare.report.terminal import progress, tell
from tare.store.identity import fingerprint
from tare.store.run_folder import RunFolder

if TYPE_CHECKING:
    from tare.distributed.cluster import Cluster


def _in_trial(step: Step, cluster: "Cluster") -> dict[str, Any]:
    with Session(Location.of(str(step.out)), None, in_job=True) as session:
        session.cluster = cluster
        return execute(step, session).summary


def _run_steps(job: Job, found: list[Cell], at_once: int, session: Session) -> dict[Any, dict[str, Any]]:
    """Each step's summary by its folder, or the `error` that kept it from one."""
    from tare.distributed.step_trials import run_as_trials

    outcomes: dict[Any, dict[str, Any]] = {}
    for number, name in enumerate(job.steps, 1):
        pending, distinct = {}, {cell.job.steps[name].out: cell.job for cell in found if name in cell.job.steps}
        for out, own in distinct.items():
            earlier = [outcomes[own.steps[other].out] for other in used_by(own, own.steps[name])]
            if outcome := next((each for each in earlier if "error" in each), None) or finished(own.steps[name]):
                outcomes[out] = outcome
            else:
                pending[Location.of(str(out)).name] = own.steps[name]
        tell(f"Step {number} of {len(job.steps)}: {name}, {len(pending)} of {len(distinct)} settings to run")
        if not pending:
            continue
        with progress(name, len(pending), "trials") as advance:

            def keep(trial: str, outcome: dict[str, Any], pending: dict[str, Step] = pending) -> None:
                outcomes[pending[trial].out] = outcome
                tell(f"{trial}: {outcome.get('error') or outcome['finding']}")
                advance(1)

            run_as_trials(session.cluster, {t: partial(_in_trial, step) for t, step in pending.items()}, at_once, keep)
    return outcomes


def _measures(cell: Cell, outcomes: dict[Any, dict[str, Any]]) -> Measures:
    found: Measures = {}
    for name in cell.ends:
        own = outcomes[cell.job.steps[name].out].get("measures", {})
        for group, figures in own.items():
            # Several last steps lend their names, so that their figures stay apart.
            found[group if len(cell.ends) == 1 else name if len(own) == 1 else f"{name}, {group}"] = figures
    return found


def run_matrix(job: Job, session: Session) -> Result:
    (matrix, found), folder = cells(job), RunFolder(job.out / FOLDER)
    folder.begin({"command": "matrix", "matrix": job.options.matrix}, job.options.model_dump(mode="json"))
    outcomes = _run_steps(job, found, matrix.at_once, session)
    runs, flat, conditions = [], [], dict[str, tuple[dict[str, Any], list[Measures]]]()
    for cell in found:
        folders = {name: step.out for name, step in cell.job.steps.items()}
        error = next((outcomes[out]["error"] for out in folders.values() if "error" in outcomes[out]), None)
        runs.append(cell.levels | folders | {"error": error})
        _, own = conditions.setdefault(fingerprint(cell.condition), (cell.condition, []))
        if not error:
            own.append(_measures(cell, outcomes))
            flat += _flat(cell.levels, own[-1])
    errors = [run["error"] for run in runs if run["error"]]
    (folder / "runs.csv").write_text(to_csv(runs))
    if len(errors) == len(runs):
        raise TareError(f"Every cell of the matrix failed. The first: {errors[0]}")
    pooled = [{"levels": levels, "runs": len(own), "measures": _pooled(own)} for levels, own in conditions.values()]
    (folder / "measures.csv").write_text(to_csv(flat))
    (folder / "cells.csv").write_text(to_csv(row for cell in pooled for row in _flat(cell["levels"], cell["measures"])))
    lost = sum(outcome.get("failed", 0) for outcome in outcomes.values())
    notes = [f"{len(errors)} runs failed, and are in no figure. The first: {errors[0]}"] if errors else []
    notes += [f"{lost:,} rows failed within the steps; see their reports."] * bool(lost)
    notes += [] if flat else ["No last step has figures to compare. End the job with evaluate, probe or retention."]
    facts = {"runs": len(runs), "steps_run": len(outcomes), "failed": len(errors) + lost}
    with painter() as paint:
        return finish("matrix", matrix_report(pooled, matrix.show, facts, notes), folder, paint)


def _pooled(runs: list[Measures]) -> Measures:
    groups = runs[0].items() if runs else ()
    return {group: {name: over_seeds([run[group][name] for run in runs]) for name in own} for group, own in groups}


def _flat(levels: Any, measures: Any) -> list[dict[str, Any]]:
    return [
        levels | {"of": group, "figure": name} | estimate
        for group, figures in measures.items()
        for name, estimate in figures.items()
    ]
