"""Send a folder and a command to a cluster through Ray's job API, follow it, and fetch a file that it leaves."""

import json
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests

from tare.errors import TareError

_LEFT = "Tare left its results at: "
_POLL_SECONDS = 1


@contextmanager
def _explained(address: str) -> Iterator[None]:
    import ray

    try:
        logging.disable(logging.INFO)  # Ray's client narrates its uploads.
        yield
    except ray.exceptions.AuthenticationError:
        raise TareError(
            f"The cluster at {address} wants its token. Put it in RAY_AUTH_TOKEN or ~/.ray/auth_token."
        ) from None
    except (ConnectionError, requests.RequestException):
        raise TareError(
            f"No Ray dashboard answers at {address}. Open the tunnel (`ray dashboard cluster.yaml`), or mend --address."
        ) from None
    except RuntimeError as error:
        raise TareError(f"The cluster at {address} refused: {error}") from None
    finally:
        logging.disable(logging.NOTSET)


def job_client(address: str) -> Any:
    if not address.startswith(("http://", "https://")):
        raise TareError(f"{address} is not a dashboard's address. Give one such as http://127.0.0.1:8265.")
    os.environ.setdefault("RAY_AUTH_MODE", "token")
    from ray.job_submission import JobSubmissionClient

    # Ray lets these variables override the address that it is given.
    overriding = {
        name: os.environ.pop(name) for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS") if name in os.environ
    }
    try:
        with _explained(address):
            return JobSubmissionClient(address)
    finally:
        os.environ.update(overriding)


def run_remotely(
    address: str, name: str, folder: Path, command: str, variables: dict[str, str], show: Callable[[str], None]
) -> tuple[int, bytes | None]:
    """The command's exit status, and the file that it passed to `leave`. An interruption stops the job."""
    client, job, shown, left = job_client(address), f"tare-{name}-{uuid.uuid4().hex[:6]}", 0, None
    with _explained(address):
        client.submit_job(
            entrypoint=command, submission_id=job, runtime_env={"working_dir": str(folder), "env_vars": variables}
        )
    show(f"Submitted {job} to {address}.")
    try:
        with _explained(f"{address} (the job {job} runs on)"):
            while True:
                about = client.get_job_info(job)
                lines = client.get_job_logs(job).split("\n")[:-1]
                for line in lines[shown:]:
                    if line.startswith(_LEFT):
                        left = json.loads(line.removeprefix(_LEFT))
                    else:
                        show(line)
                shown = max(shown, len(lines))
                if about.status.is_terminal():
                    break
                time.sleep(_POLL_SECONDS)
            content = left and _fetch(client, left)
    except KeyboardInterrupt:
        with suppress(Exception):
            client.stop_job(job)
        raise
    if about.driver_exit_code is None or about.driver_exit_code == 127:
        raise TareError(
            f"The job {job} did not run to its end; is Tare installed on the cluster? Ray says: {about.message}"
        )
    return about.driver_exit_code, content


def _fetch(client: Any, left: dict[str, str]) -> bytes:
    reply = client._do_request("GET", "/api/v0/logs/file", params=left | {"lines": -1})
    reply.raise_for_status()
    return reply.content


def leave(content: bytes) -> None:
    """In a submitted job: put a file where the dashboard serves it, since that is all that a tunnel reaches."""
    import ray

    from tare.distributed.cluster import connect

    with Path(os.devnull).open("w") as log, connect(None, log):
        file = Path(ray._private.worker.global_worker.node.get_logs_dir_path()) / f"tare-{uuid.uuid4().hex}.zip"
        file.write_bytes(content)
        node = ray.get_runtime_context().get_node_id()
    print(_LEFT + json.dumps({"node_id": node, "filename": file.name}), flush=True)
