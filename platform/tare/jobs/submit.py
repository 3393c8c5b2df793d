"""`tare submit`, and its other end: run as a module, this is the job's entry point on the cluster."""

import io
import json
import os
import secrets
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from tare.distributed.credentials import tokens
from tare.errors import TareError
from tare.files import Location
from tare.jobs.bundle import bundle
from tare.jobs.job import load_job
from tare.jobs.runner import check, job_identity
from tare.report.terminal import tell
from tare.store.identity import fingerprint
from tare.store.run_folder import RECORD, SUMMARY, RunFolder

_JOB, _SEALED, _KEY = "tare-job.yaml", "tare-sealed.bin", "TARE_SEAL_KEY"
_MOST_BYTES_BACK = 1 << 30


def _masked(content: bytes, key: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(content, key, strict=True))


def submit(
    file: str | Path, address: str, changes: Mapping[str, Any], options: Mapping[str, Any], forward: Sequence[str] = ()
) -> tuple[int, str]:
    """Returns the job's exit status, and the local folder that has its report."""
    from tare.distributed.submission import job_client, run_remotely

    job, name = load_job(file, options, changes), Path(str(file)).stem
    if missing := [variable for variable in forward if variable not in os.environ]:
        raise TareError(f"--env {missing[0]} names no variable that is set here.")
    job_client(address)
    here = Location.of(f"runs/{name}") if job.out.scheme else job.out
    check(job, dry=True)
    RunFolder(here).holds({}, overwrite=True)
    with tempfile.TemporaryDirectory(prefix="tare-") as scratch:
        document = bundle(job, Path(scratch))
        # The same job from the same place finds its folder on the head node again, and resumes.
        remote = f"~/tare-runs/{name}-{fingerprint([here.path, job_identity(job)])[:8]}"
        document["out"] = str(job.out) if job.out.scheme else remote
        (Path(scratch) / _JOB).write_text(yaml.safe_dump(document, sort_keys=False))
        # Ray stores and logs a job's variables, so they hold only a one-time pad, and the folder only masked text.
        plain = json.dumps(tokens() | {variable: os.environ[variable] for variable in forward}).encode()
        (Path(scratch) / _SEALED).write_bytes(_masked(plain, key := secrets.token_bytes(len(plain))))
        safe_name = "".join(letter if letter.isascii() and letter.isalnum() else "-" for letter in name)
        status, archive = run_remotely(
            address, safe_name, Path(scratch), f"python -m {__spec__.name}", {_KEY: key.hex()}, tell
        )
    if archive:
        _unpack(archive, RunFolder(here), job_identity(job))
    return status, str(here)


def _unpack(archive: bytes, folder: RunFolder, identity: dict[str, Any]) -> None:
    folder.begin(identity, {})
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        record = json.loads(files.read(RECORD)) | {"identity": identity}  # With this machine's paths.
        files.extractall(folder.location.path, sorted(files.namelist(), key=lambda name: name == SUMMARY))
    folder.write(RECORD, record)


def _results(out: Location) -> bytes:
    """Reports alone from shared storage, where the rest stays in reach. Otherwise all that fits, the smallest first."""
    sizes = {file.path: out.filesystem.get_file_info(file.path).size for file in out.files()}
    room, archive = _MOST_BYTES_BACK, io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for path in sorted(sizes, key=sizes.__getitem__):
            if out.scheme and not path.endswith((".html", ".json", ".csv", ".yaml")):
                continue
            if (room := room - sizes[path]) < 0:
                tell(f"{path} is too large to send back, and stays on the head node.")
            else:
                files.writestr(path.removeprefix(f"{out.path}/"), out.at(path).read_bytes())
    return archive.getvalue()


def _run_here() -> int:
    from tare.distributed.submission import leave

    os.environ.update(json.loads(_masked(Path(_SEALED).read_bytes(), bytes.fromhex(os.environ[_KEY]))))
    status = subprocess.run([sys.executable, "-m", "tare", "run", _JOB], check=False).returncode
    out = Location.of(yaml.safe_load(Path(_JOB).read_bytes())["out"])
    try:
        if (out / RECORD).is_file():
            leave(_results(out))
    except TareError as error:
        tell(f"Error: the results stay in {out}. {error}")
        return status or 2
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(_run_here())
