"""A folder on a local disk or in S3. A reader sees a file's old content or its new, never a part."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from rayjam.errors import InputError

if TYPE_CHECKING:
    from pyarrow.fs import FileSystem

PARTIAL, LOCK = ".partial", ".lock"


def open_folder(location: str | os.PathLike[str]) -> Folder:
    """The folder at a path or an `s3://bucket/prefix` URI. It need not exist yet."""
    text = os.fspath(location)
    if "://" not in text:
        return LocalFolder(str(Path(text).expanduser().absolute()))
    if "@" in urlsplit(text).netloc:
        raise InputError(
            "a storage URI must hold no credentials: set AWS_ACCESS_KEY_ID and its secret instead"
        )
    if not text.startswith("s3://"):
        raise InputError(f"{text}: storage is a path or an s3:// URI")
    path, _, options = text.removeprefix("s3://").partition("?")
    return S3Folder(path.strip("/"), options)


@dataclass(frozen=True)
class Folder(ABC):
    """What both kinds of folder share. Names are relative, with forward slashes."""

    path: str

    @abstractmethod
    def __truediv__(self, name: str) -> Folder: ...

    @abstractmethod
    def filesystem(self) -> FileSystem: ...

    @abstractmethod
    def has(self, name: str) -> bool: ...

    @abstractmethod
    def files(self) -> list[str]:
        """Every file in and below this folder."""

    def is_empty(self) -> bool:
        return not self.files()

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def write(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def remove(self) -> None: ...

    def discard(self, *names: str) -> None:
        """Delete these files, where they exist, and nothing else."""
        for name in filter(self.has, names):
            self.filesystem().delete_file(f"{self.path}/{name}")

    @property
    def name(self) -> str:
        return Path(self.path).name

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name))
        except ValueError as error:
            raise InputError(f"{self / name} is damaged: {error}") from None

    def write_json(self, name: str, data: Any) -> None:
        self.write(name, (json.dumps(data, indent=2, ensure_ascii=False) + "\n").encode())

    def copy_to(self, target: Folder) -> None:
        for name in self.files():
            target.write(name, self.read(name))

    @contextmanager
    def reading(self) -> Iterator[Path]:
        """This folder's content on the local disk."""
        with tempfile.TemporaryDirectory(prefix="rayjam-") as local:
            self.copy_to(LocalFolder(local))
            yield Path(local)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A scratch folder whose files are copied into this one when the block ends well."""
        with tempfile.TemporaryDirectory(prefix="rayjam-") as local:
            yield Path(local)
            LocalFolder(local).copy_to(self)


class LocalFolder(Folder):
    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Folder:
        return LocalFolder(str(Path(self.path, name)))

    def filesystem(self) -> FileSystem:
        from pyarrow.fs import LocalFileSystem

        return LocalFileSystem()

    def has(self, name: str) -> bool:
        return Path(self.path, name).is_file()

    def files(self) -> list[str]:
        found = (path for path in Path(self.path).rglob("*") if path.is_file() and path.suffix != PARTIAL)
        return sorted(path.relative_to(self.path).as_posix() for path in found)

    def is_empty(self) -> bool:
        path = Path(self.path)
        return not path.exists() or (path.is_dir() and all(entry.name == LOCK for entry in path.iterdir()))

    def read(self, name: str) -> bytes:
        return Path(self.path, name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        target = Path(self.path, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


@dataclass(frozen=True)
class S3Folder(Folder):
    options: str = ""
    """The URI's query, such as `endpoint_override=host:9000&scheme=http`."""

    def __str__(self) -> str:
        return f"s3://{self.path}" + (f"?{self.options}" if self.options else "")

    def __truediv__(self, name: str) -> Folder:
        return S3Folder(f"{self.path}/{name}", self.options)

    def filesystem(self) -> FileSystem:
        return _bucket(self.path.partition("/")[0], self.options)

    def has(self, name: str) -> bool:
        return bool(self.filesystem().get_file_info(f"{self.path}/{name}").is_file)

    def files(self) -> list[str]:
        from pyarrow.fs import FileSelector

        found = self.filesystem().get_file_info(FileSelector(self.path, allow_not_found=True, recursive=True))
        return sorted(info.path.removeprefix(f"{self.path}/") for info in found if info.is_file)

    def read(self, name: str) -> bytes:
        with self.filesystem().open_input_stream(f"{self.path}/{name}", compression=None) as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        # S3 shows an object only once its upload is complete.
        with self.filesystem().open_output_stream(f"{self.path}/{name}", compression=None) as file:
            file.write(content)

    def remove(self) -> None:
        self.filesystem().delete_dir_contents(self.path, missing_dir_ok=True)


@cache
def _bucket(bucket: str, options: str) -> FileSystem:
    from pyarrow.fs import FileSystem

    return FileSystem.from_uri(f"s3://{bucket}?{options}")[0]
