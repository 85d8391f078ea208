"""The model file: one safetensors file that holds any tree of JSON values and NumPy arrays.

The arrays are its tensors and the rest is JSON in its metadata, so loading runs no code. A reader
ignores the keys of a state that it does not know, which is how optional sections are added.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from schuss.errors import SchussError

FORMAT_VERSION = 1

FilePath = str | os.PathLike[str]
Built = TypeVar("Built")

# What a builder raises when a state lacks a part, or has one of the wrong type, size or range.
_INCONSISTENT = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


def save(path: FilePath, kind: str, state: Any) -> None:
    """Write a state atomically. `kind` names the builder that `load` gives it to."""
    arrays: dict[str, np.ndarray] = {}
    places: list[list[str | int]] = []
    tree = _without_arrays(state, [], arrays, places)
    content = json.dumps({"kind": kind, "state": tree, "arrays": places}, separators=(",", ":"))
    # One entry, because safetensors writes several in no fixed order and equal models should
    # be equal files.
    envelope = f"{FORMAT_VERSION} {_checksum(content, arrays)} {content}"
    with atomic_write(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, {"schuss": envelope}))


def load(path: FilePath, builders: Mapping[str, Callable[[Any], Built]]) -> Built:
    """Check a file, and build what it holds with the builder for its kind."""
    content, arrays = _read_checked(_as_path(path))
    try:
        document = json.loads(content)
        kind = document["kind"]
        if kind in builders:
            for number, place in enumerate(document["arrays"]):
                parent, key = document, "state"
                for step in place:
                    parent, key = parent[key], step
                parent[key] = arrays[_tensor_name(number, place)]
            return builders[kind](document["state"])
    except _INCONSISTENT as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise SchussError(
            f"{path} is an inconsistent model file: {reason}. Train and save the model again."
        ) from error
    raise SchussError(f"{path} holds a {kind!r}, not a {' or '.join(map(repr, builders))}.")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if, and only if, the block succeeds."""
    if _is_stream(_as_path(path)):
        yield Path(path)
        return
    final = _as_path(path).resolve()  # write through a link rather than replacing it
    temporary = _temporary_beside(final)
    try:
        try:
            temporary.touch(exist_ok=False)
            if final.is_file():
                shutil.copymode(final, temporary)  # a private file stays private
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(final)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error


def check_writable(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any long work, a path that is one of `inputs` or cannot be written."""
    final = _as_path(path)
    try:
        if _is_stream(final):
            return
        if final.is_dir():
            raise SchussError(f"Cannot write {path}: it is a folder. Give a file name.")
        if final.exists() and any(Path(p).exists() and final.samefile(p) for p in inputs):
            raise SchussError(f"Cannot write {path}: it is also an input. Choose another name.")
        if final.exists() and not os.access(final, os.W_OK):
            raise SchussError(f"Cannot write {path}: it is read-only.")
        probe = _temporary_beside(final.resolve())
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError as error:
        raise _cannot_write(path, error) from error


def _as_path(path: FilePath) -> Path:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise SchussError(f"Expected the name of a file, but got {path!r:.60}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)


def _is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device, which is written to and never replaced."""
    return path.is_fifo() or path.is_char_device()


def _temporary_beside(final: Path) -> Path:
    return final.with_name(f".{secrets.token_hex(4)}.{final.name[-60:]}")


def _cannot_write(path: FilePath, error: OSError) -> SchussError:
    missing = isinstance(error, FileNotFoundError)
    reason = "its folder does not exist" if missing else error.strerror or error
    return SchussError(f"Cannot write {path}: {reason}.")


def _without_arrays(
    node: Any, place: list[str | int], arrays: dict[str, np.ndarray], places: list[list[str | int]]
) -> Any:
    """A copy of the tree whose arrays have moved to `arrays`, with their `places` noted."""
    if isinstance(node, np.ndarray):
        # safetensors writes the buffer as it lies, which would transpose Fortran order.
        arrays[_tensor_name(len(places), place)] = np.asarray(node, order="C")
        places.append(place)
        return None
    if isinstance(node, Mapping):
        if not all(isinstance(key, str) for key in node):
            raise TypeError(f"JSON would turn the keys at {place} into text")
        return {k: _without_arrays(v, [*place, k], arrays, places) for k, v in node.items()}
    if isinstance(node, list | tuple):
        return [_without_arrays(v, [*place, i], arrays, places) for i, v in enumerate(node)]
    return node.item() if isinstance(node, np.generic) else node


def _tensor_name(number: int, place: list[str | int]) -> str:
    return f"{number}:{'/'.join(map(str, place))}"


def _checksum(content: str, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(content.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _read_checked(path: Path) -> tuple[str, dict[str, np.ndarray]]:
    """The JSON text and the arrays of a file that is ours, readable by us and undamaged."""
    damaged = SchussError(f"{path} is damaged. Restore a copy, or train the model again.")
    try:
        if not path.is_file():
            reason = "it is not a regular file" if path.exists() else "there is no such file"
            raise SchussError(f"Cannot load the model {path}: {reason}.")
        # Not mapped: a file that is overwritten meanwhile would end the process.
        with safetensors.safe_open(path, framework="numpy", backend="pread") as file:
            envelope = (file.metadata() or {}).get("schuss")
            if envelope is None:
                raise SchussError(f"{path} is a safetensors file, but not a Schuss model.")
            version, _, rest = envelope.partition(" ")
            if not version.isdecimal() or len(version) > 9 or int(version) < 1:
                raise damaged
            if int(version) > FORMAT_VERSION:
                raise SchussError(
                    f"{path} has format version {version}, and this Schuss reads up to version "
                    f"{FORMAT_VERSION}. Upgrade Schuss to load it."
                )
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
    except OSError as error:
        raise SchussError(f"Cannot load the model {path}: {error.strerror or error}.") from error
    except safetensors.SafetensorError as error:
        raise SchussError(
            f"{path} is not a Schuss model file, or is damaged or cut short ({error})."
        ) from error
    except (TypeError, AttributeError) as error:  # a type of tensor that NumPy lacks
        raise damaged from error
    checksum, _, content = rest.partition(" ")
    if checksum != _checksum(content, arrays):
        raise damaged
    return content, arrays
