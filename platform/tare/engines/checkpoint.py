"""Find a model and pin its exact version, without loading it or importing torch."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import xxhash
from pyarrow import fs

from tare.errors import TareError, Unreachable
from tare.files import Location
from tare.store.cache import local_cache
from tare.store.identity import fingerprint

_MODEL_FILES = (".json", ".safetensors", ".bin", ".model", ".txt", ".jinja", ".py", ".tiktoken")
_ENCODERS = (
    *("bert", "roberta", "xlm-roberta", "deberta", "deberta-v2", "electra", "distilbert", "albert"),
    *("modernbert", "mpnet", "camembert", "longformer", "big_bird"),
)
_COPIES: dict[str, str] = {}  # By revision, where this node keeps folders that lie on the driver's disk.


@dataclass(frozen=True)
class Checkpoint:
    """A model or a LoRA adapter. `revision` is a Hub commit, or a hash of a folder's files."""

    name: str
    origin: str  # A Hub name, or a folder on the driver.
    revision: str
    local: bool
    is_adapter: bool
    config: dict[str, Any] = field(repr=False)

    @property
    def source(self) -> str:
        """What to load it from on this machine."""
        return _COPIES.get(self.revision, self.origin)

    def files(self) -> list[Path]:
        return _model_files(Path(self.origin))

    def bring(self, download: Callable[[Path], None]) -> None:
        """Make a folder of the driver's usable on another node. `download` fills a new folder with its files."""
        if not self.local or (Path(self.origin).is_dir() and _hash_folder(Path(self.origin)) == self.revision):
            return
        _COPIES[self.revision] = str(_copy(self.revision, download))

    @property
    def hub_revision(self) -> str | None:
        return None if self.local else self.revision

    @property
    def architecture(self) -> str:
        return (self.config.get("architectures") or [""])[0]

    @property
    def is_encoder(self) -> bool:
        return self.config.get("model_type") in _ENCODERS

    @property
    def context(self) -> int:
        """The most tokens that the model reads; a very large number where it states none."""
        return self.setting("max_position_embeddings", "n_positions") or 1 << 20

    def setting(self, *names: str) -> Any:
        """The first of several names that model families have for one setting."""
        config = self.config | (self.config.get("text_config") or {})
        return next((config[name] for name in names if config.get(name) is not None), None)

    def parameters(self, embeddings: bool = True) -> int:
        """A rough count, good for sizing batches and pools."""
        width = self.setting("hidden_size", "n_embd", "d_model", "dim") or 1024
        layers = self.setting("num_hidden_layers", "n_layer", "num_layers", "n_layers") or 24
        experts = self.setting("num_local_experts", "num_experts") or 1
        body = layers * width * (4 * width + 3 * experts * (self.setting("intermediate_size") or 3 * width))
        return body + embeddings * 2 * width * (self.setting("vocab_size") or 50_000)

    def folder(self) -> str:
        """An adapter's files on this machine."""
        if self.local:
            return self.source
        from huggingface_hub import snapshot_download

        return snapshot_download(self.source, revision=self.revision, allow_patterns=["adapter_*"])


def find_checkpoint(name: str) -> Checkpoint:
    """`name` is a folder, a training run's folder, the URI of either, `owner/model`, or `owner/model@revision`."""
    folder = _from_store(name) if "://" in name else Path(name).expanduser()
    if folder.is_dir():
        folder = folder / "adapter" if _is_run(Location.of(folder)) else folder
        configs = [file for file in (folder / "config.json", folder / "adapter_config.json") if file.is_file()]
        if not configs:
            raise TareError(f"{name} holds no config.json, so it is not a model. Name the folder that has one.")
        # transformers applies an adapter that lies beside a model's config, so that counts as the adapter.
        return _checkpoint(name, str(folder.resolve()), _hash_folder(folder), True, configs[-1])
    if name.startswith((".", "/", "~")) or name.partition("@")[0].count("/") > 1:
        raise TareError(f"Unknown model '{name}': there is no such folder. Check the path.")
    repository, _, revision = name.partition("@")
    config = _hub_config(repository, revision or None)
    return _checkpoint(name, repository, config.parent.name, False, config)


def _is_run(folder: Location) -> bool:
    return (folder / "run.json").is_file() and (folder / "adapter" / "adapter_config.json").is_file()


def _from_store(uri: str) -> Path:
    folder = Location.of(uri)
    folder = folder / "adapter" if _is_run(folder) else folder
    listed = folder.filesystem.get_file_info(fs.FileSelector(folder.path, allow_not_found=True))
    files = sorted((info.path, info.size, info.mtime_ns) for info in listed if info.path.endswith(_MODEL_FILES))
    if not files:
        raise TareError(f"Unknown model '{uri}': there is no such folder. Check the path.")

    def download(target: Path) -> None:
        for path, *_ in files:
            folder.at(path).copy_to(Location.of(target) / folder.at(path).name)

    return _copy(fingerprint(files), download)


def _copy(name: str, download: Callable[[Path], None]) -> Path:
    """A folder in this machine's cache that appears whole, even when several processes want it."""
    folder = Path(local_cache().path) / "models" / name
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (draft := Path(scratch) / name).mkdir()
            download(draft)
            with suppress(OSError):
                draft.rename(folder)
    return folder


def _checkpoint(name: str, source: str, revision: str, local: bool, config: Path) -> Checkpoint:
    try:
        return Checkpoint(name, source, revision, local, config.name != "config.json", json.loads(config.read_bytes()))
    except ValueError as error:
        raise TareError(f"The {config.name} of {name} is not valid JSON: {error}.") from None


@cache
def _hub_config(repository: str, revision: str | None) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import errors, hf_hub_download

    problems = []
    for file in ("config.json", "adapter_config.json"):
        try:
            return Path(hf_hub_download(repository, file, revision=revision))
        except errors.GatedRepoError:
            raise Unreachable(
                f"{repository} is gated. Accept its terms on the Hub, then run `hf auth login`."
            ) from None
        except (OSError, ValueError, errors.EntryNotFoundError) as error:
            problems.append(error)
    if isinstance(problems[0], errors.LocalEntryNotFoundError):
        raise Unreachable(
            f"Unknown model '{repository}': it is not a folder or in the local cache, and the Hugging Face Hub "
            "is out of reach or refused. Check the name, the connection and HF_HUB_OFFLINE."
        )
    raise TareError(
        f"Unknown model '{repository}': it is not a folder, and the Hugging Face Hub has no such model"
        f"{f' at {revision}' if revision else ''}. Check the name; for a private one, run `hf auth login`."
    )


def _model_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.iterdir()) if file.is_file() and file.suffix in _MODEL_FILES]


def _hash_folder(folder: Path) -> str:
    digest = xxhash.xxh3_128()
    for file in _model_files(folder):
        status = file.stat()
        digest.update(file.name.encode() + _hash_file(file.resolve(), status.st_size, status.st_ctime_ns))
    return digest.hexdigest()


@cache
def _hash_file(file: Path, _size: int, _changed: int) -> bytes:
    digest = xxhash.xxh3_128()
    with file.open("rb") as stream:
        while chunk := stream.read(1 << 22):
            digest.update(chunk)
    return digest.digest()
