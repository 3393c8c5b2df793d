"""A run's state in one safetensors file, so that it is stored whole or not at all, and holds no pickle."""

import json
from dataclasses import dataclass

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from tare.errors import TareError

FORMAT_VERSION = 1
STATE = "state.safetensors"
_HEADER, _FILE = "header", "file/"


class Diverged(TareError):
    """A loss, gradient or weight is not finite."""


@dataclass(frozen=True)
class Checkpoint:
    identity: str
    history: list[dict[str, float]]  # The metrics of each step so far.
    arrays: dict[str, np.ndarray]
    files: dict[str, bytes]

    def dumps(self) -> bytes:
        header = {"format_version": FORMAT_VERSION, "identity": self.identity, "history": self.history}
        blobs = {_HEADER: json.dumps(header).encode()} | {_FILE + name: own for name, own in self.files.items()}
        return save(self.arrays | {name: np.frombuffer(own, np.uint8) for name, own in blobs.items()})


def loads(content: bytes) -> Checkpoint:
    try:
        arrays = load(content)
        header = json.loads(arrays.pop(_HEADER).tobytes())
    except (SafetensorError, KeyError, ValueError):
        raise TareError(f"The checkpoint's {STATE} is damaged. Delete it to train from the start.") from None
    if header["format_version"] != FORMAT_VERSION:
        raise TareError(
            f"The checkpoint has format version {header['format_version']}; this Tare reads {FORMAT_VERSION}. "
            "Upgrade Tare."
        )
    files = {name.removeprefix(_FILE): arrays.pop(name).tobytes() for name in list(arrays) if name.startswith(_FILE)}
    return Checkpoint(header["identity"], header["history"], arrays, files)
