"""Temporary files that lie on a real disk, and go away however the process ends."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from schuss.errors import SchussError

_IN_MEMORY = ("tmpfs", "ramfs")
_ABANDONED_AFTER = 24 * 3600  # seconds
# Its input ends when the process that started it does, also after a kill.
_JANITOR = """
import os, shutil, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sys.stdin.read()
(shutil.rmtree if os.path.isdir(sys.argv[1]) else os.unlink)(sys.argv[1])
"""

_in_use: set[Path] = set()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder, in SCHUSS_TEMP_DIR if that is set."""
    parent, prefix = _parent(), f"schuss-{platform.node()}-"
    with blaming_disk(parent):
        parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(parent, prefix)
        folder = Path(tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-", dir=parent))
    with removed_if_killed(folder):
        try:
            yield folder
        finally:
            _remove(folder)


@contextmanager
def removed_if_killed(path: Path) -> Iterator[None]:
    """Remove a file or folder if the process ends within the block."""
    _in_use.add(path)
    command, silent = [sys.executable, "-I", "-S", "-c", _JANITOR, str(path)], subprocess.DEVNULL
    janitor = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    )
    try:
        yield
    finally:
        _in_use.discard(path)
        janitor.kill()
        janitor.communicate()


def remove_all() -> None:
    """For a process that is about to end without unwinding its threads."""
    for path in list(_in_use):
        _remove(path)


@contextmanager
def blaming_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SchussError(
            f"Cannot keep temporary files in {folder}: {error.strerror or error}. Make room there, "
            "or name a folder on another disk in the environment variable SCHUSS_TEMP_DIR."
        ) from error


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def _parent() -> Path:
    if chosen := os.environ.get("SCHUSS_TEMP_DIR"):
        return Path(chosen).expanduser().resolve()
    import platformdirs
    import psutil

    usual = Path(tempfile.gettempdir()).resolve()
    mounts = {
        Path(disk.mountpoint): disk.fstype
        for disk in psutil.disk_partitions(all=True)
        if usual.is_relative_to(disk.mountpoint)
    }
    is_memory = mounts and mounts[max(mounts)] in _IN_MEMORY
    return platformdirs.user_cache_path("schuss") if is_memory else usual


def _remove_abandoned(parent: Path, prefix: str) -> None:
    """After a power cut, or the end of a whole container, not even the janitor was left."""
    import psutil

    for folder in parent.glob(f"{prefix}*-*"):
        process = folder.name.removeprefix(prefix).partition("-")[0]
        with suppress(OSError):
            is_old = time.time() - folder.stat().st_mtime > _ABANDONED_AFTER
            if is_old and process.isdecimal() and not psutil.pid_exists(int(process)):
                shutil.rmtree(folder)
