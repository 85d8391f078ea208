"""The model file: one safetensors file that holds any tree of JSON values and NumPy arrays.

The arrays are its tensors, each named by the JSON Pointer (RFC 6901) to its place in the tree. The
rest is JSON in its metadata, so loading runs no code. A reader ignores the keys of a state that it
does not know, which is how optional sections are added.
"""

import hashlib
import json
import math
import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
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
    document = {"kind": kind, "state": _without_arrays(state, "", arrays)}
    content = json.dumps(document, separators=(",", ":"), allow_nan=False)
    # One entry, because safetensors writes several in no fixed order and equal models should
    # be equal files.
    envelope = f"{FORMAT_VERSION} {_checksum(content, arrays)} {content}"
    try:
        whole = safetensors.numpy.save(arrays, {"schuss": envelope})
    except safetensors.SafetensorError as error:
        raise SchussError(
            f"Cannot write {path}: {error}. A model file holds up to 100 MB of text, such as the "
            "levels of categories. Use fewer levels, or hash them."
        ) from error
    with atomic_write(path) as temporary:
        temporary.write_bytes(whole)


def load(path: FilePath, builders: Mapping[str, Callable[[Any], Built]]) -> Built:
    """Check a file, and build what it holds with the builder for its kind."""
    content, arrays = _read_checked(as_path(path))
    try:
        document = json.loads(content)
        kind = document["kind"]
        if kind in builders:
            for pointer, array in arrays.items():
                _put(document, f"/state{pointer}", array if array.ndim else array.item())
            return builders[kind](document["state"])
    except _INCONSISTENT as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise SchussError(
            f"{path} is an inconsistent model file: {reason}. Train and save the model again."
        ) from error
    raise SchussError(f"{path} holds a {kind!r}, not a {' or '.join(map(repr, builders))}.")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if, and only if, the block succeeds.

    A process that is killed meanwhile leaves `path` as it was, and `.NAME.*.tmp` beside it.
    """
    given = as_path(path)
    if _is_stream(given):  # outside the `try`, so that a closed pipe stays a BrokenPipeError
        yield given
        return
    try:
        with _temporary_for(path) as (temporary, final):
            yield temporary
            _sync(temporary, os.O_RDWR)
            temporary.replace(final)
        with suppress(OSError):  # Windows and some network file systems cannot sync a folder
            _sync(final.parent, os.O_RDONLY)
    except OSError as error:
        raise _cannot_write(path, error) from error


def check_writable(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any long work, a path that is one of `inputs` or cannot be written."""
    final = as_path(path)
    try:
        if _is_stream(final):
            return
        if final.is_file() and any(p.exists() and final.samefile(p) for p in map(as_path, inputs)):
            raise SchussError(f"Cannot write {path}: it is also an input. Choose another name.")
        with _temporary_for(path):
            pass
    except OSError as error:
        raise _cannot_write(path, error) from error


def as_path(path: FilePath) -> Path:
    """The file that a user means, with `~` as the home folder."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise SchussError(f"Expected the name of a file, but got {path!r:.60}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)


def _is_stream(path: Path) -> bool:
    """Whether the path is a pipe or a device, which is written to and never replaced."""
    with suppress(OSError):  # Writing will say what is wrong with the path.
        return path.is_fifo() or path.is_char_device()
    return False


@contextmanager
def _temporary_for(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """An empty file that is removed afterwards, and the file beside it that it may replace."""
    final = Path(os.path.realpath(as_path(path)))  # a link is written through, not replaced
    old = final.stat() if os.path.lexists(final) else None
    if old and stat.S_ISDIR(old.st_mode):
        raise SchussError(f"Cannot write {path}: it is a folder. Give a file name.")
    if old and not os.access(final, os.W_OK):
        raise SchussError(f"Cannot write {path}: it is read-only.")
    temporary = final.with_name(f".{final.name[:60]}.{secrets.token_hex(4)}.tmp")
    temporary.touch(0o600 if old else 0o666, exist_ok=False)
    try:
        if old:
            _give_same_access(temporary, old)
        yield temporary, final
    finally:
        temporary.unlink(missing_ok=True)


def _give_same_access(file: Path, like: os.stat_result) -> None:
    """A private file stays private, and a service that could read it still can."""
    if hasattr(os, "chown"):
        with suppress(OSError):  # Members of the group may set it; only root may set the owner.
            os.chown(file, -1, like.st_gid)
            os.chown(file, like.st_uid, -1)
    file.chmod(stat.S_IMODE(like.st_mode))


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _cannot_write(path: FilePath, error: OSError) -> SchussError:
    missing = isinstance(error, FileNotFoundError)
    reason = "its folder does not exist" if missing else error.strerror or error
    return SchussError(f"Cannot write {path}: {reason}.")


def _without_arrays(node: Any, pointer: str, arrays: dict[str, np.ndarray]) -> Any:
    """A copy of the tree in which each array has moved to `arrays`, and left None.

    JSON has no NaN or infinity, so those move too, as arrays of no dimensions.
    """
    if isinstance(node, np.generic | np.ndarray) and not node.ndim:
        node = node.item()
    if isinstance(node, np.ndarray) or (isinstance(node, float) and not math.isfinite(node)):
        # safetensors writes the buffer as it lies, which would transpose Fortran order.
        arrays[pointer] = np.asarray(node, order="C")
        return None
    if isinstance(node, list | tuple):
        return [
            item if type(item) in (str, int) else _without_arrays(item, f"{pointer}/{at}", arrays)
            for at, item in enumerate(node)
        ]
    if isinstance(node, Mapping):
        if not all(isinstance(key, str) for key in node):
            raise TypeError(f"JSON would turn the keys at {pointer!r} into text")
        steps = {key: key.replace("~", "~0").replace("/", "~1") for key in node}
        return {key: _without_arrays(node[key], f"{pointer}/{steps[key]}", arrays) for key in node}
    return node


def _put(tree: Any, pointer: str, value: Any) -> None:
    """At a place that the tree already has."""
    for step in pointer.split("/")[1:]:
        parent = tree
        key = int(step) if isinstance(tree, list) else step.replace("~1", "/").replace("~0", "~")
        tree = parent[key]
    parent[key] = value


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
