"""Ask a running `tare serve` for rewards."""

import os
from collections.abc import Sequence
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from tare.errors import TareError
from tare.tables.conversations import Prompt

TOKEN_VARIABLE = "TARE_SERVE_TOKEN"
_RETRY = Retry(
    total=60, connect=4, read=0, backoff_factor=0.25, backoff_max=2, status_forcelist=[503], allowed_methods=["POST"]
)
_ROWS_A_REQUEST = 64


def ask(url: str, rows: Sequence[tuple[Prompt, str]]) -> list[dict[str, Any]]:
    token, found = os.environ.get(TOKEN_VARIABLE), []
    with requests.Session() as session:
        session.mount(url, HTTPAdapter(max_retries=_RETRY))
        session.headers.update({"Authorization": f"Bearer {token}"} if token else {})
        for start in range(0, len(rows), _ROWS_A_REQUEST):
            body = [
                {"prompt": prompt, "response": response} for prompt, response in rows[start : start + _ROWS_A_REQUEST]
            ]
            try:
                reply = session.post(
                    f"{url.rstrip('/')}/v1/score", json={"rows": body}, timeout=(10, 600), allow_redirects=False
                )
            except requests.RequestException as error:
                raise TareError(
                    f"No answer from the reward server ({type(error).__name__}). Is `tare serve` running?"
                ) from None
            if reply.status_code != 200:
                raise TareError(f"The reward server answered {reply.status_code}: {reply.text[:300]}")
            found += reply.json()["rows"]
    return found
