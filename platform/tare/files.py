"""One kind of address for local files and object stores."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from tare.errors import TareError


@dataclass(frozen=True)
class Location:
    """A file or folder on a pyarrow file system."""

    filesystem: fs.FileSystem
    path: str
    scheme: str = ""
    query: str = ""  # Settings of the store, as in ?region=eu-west-1.

    @classmethod
    def of(cls, address: str | Path) -> Self:
        address = str(address)
        if "://" not in address:
            return cls(fs.LocalFileSystem(), Path(os.path.abspath(Path(address).expanduser())).as_posix())  # noqa: PTH100
        if (parts := urlsplit(address)).password or "secret" in parts.query.lower():
            raise TareError(
                f"A {parts.scheme}:// address holds a secret, which would be stored with the run. Leave it out, and "
                "give credentials in the environment, as in AWS_SECRET_ACCESS_KEY."
            )
        try:
            filesystem, path = fs.FileSystem.from_uri(address)
        except (pa.ArrowException, OSError) as error:
            raise TareError(f"Cannot open {address}: {error}. Use a path, s3:// or gs://.") from None
        if isinstance(filesystem, fs.LocalFileSystem):
            return cls(filesystem, path.rstrip("/"))
        return cls(filesystem, path.rstrip("/"), f"{parts.scheme}://", parts.query and f"?{parts.query}")

    def __truediv__(self, name: str) -> Self:
        return self.at(f"{self.path}/{name}")

    def __str__(self) -> str:
        if not self.scheme and Path(self.path).is_relative_to(Path.cwd()):
            return str(Path(self.path).relative_to(Path.cwd()))
        return self.scheme + self.path + self.query

    def at(self, path: str) -> Self:
        return type(self)(self.filesystem, path, self.scheme, self.query)

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def parent(self) -> Self:
        return self.at(str(PurePosixPath(self.path).parent))

    def is_file(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.File

    def is_folder(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.Directory

    def files(self) -> list[Self]:
        """Every file below this folder, in name order."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=True, allow_not_found=True))
        return [self.at(path) for path in sorted(info.path for info in found if info.is_file)]

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def write_text(self, text: str) -> None:
        self.write_bytes(text.encode())

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as file:
            file.write(content)

    def copy_to(self, target: "Location") -> None:
        with self.open() as source, target.writing() as file:
            file.upload(source, 1 << 22)

    def delete(self) -> None:
        self.filesystem.delete_file(self.path)

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """The file appears whole or not at all."""
        draft = self.parent / f".{self.name}.{uuid.uuid4().hex}.draft"
        try:
            if not self.scheme:
                self.filesystem.create_dir(self.parent.path)
            with self.filesystem.open_output_stream(draft.path, compression=None) as file:
                yield file
            self.filesystem.move(draft.path, self.path)
        except BaseException as error:
            with suppress(OSError):
                draft.delete()
            if isinstance(error, OSError):
                raise write_failure(self, error) from None
            raise


def write_failure(target: object, error: OSError) -> TareError:
    return TareError(
        f"Cannot write {target}: {error}. Free some space or check the permissions, then run the "
        "same command again: finished rows are kept."
    )
