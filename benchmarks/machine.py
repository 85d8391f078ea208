"""The hardware and the versions that a set of figures belongs to."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from llvmlite import binding

_OUR_PACKAGES = ("schuss", "numba", "numpy", "polars")
_VECTOR_FEATURES = ("avx2", "avx512f", "avx512bf16", "neon")
_LIST_PACKAGES = (
    "import importlib.metadata as m\n"
    "for d in m.distributions(): print(d.name.lower().replace('_', '-'), d.version)"
)


def describe_machine(peers_python: Path) -> str:
    features = binding.get_host_cpu_features()
    vectors = ", ".join(name for name in _VECTOR_FEATURES if features.get(name))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    requirements = Path(__file__).with_name("requirements.txt").read_text()
    peers = re.findall(r"^[\w-]+", requirements, flags=re.MULTILINE)
    return (
        f"- Machine: {binding.get_host_cpu_name()} ({vectors}), {os.cpu_count()} cores, "
        f"{memory:.0f} GiB, {platform.system()}, Python {platform.python_version()}\n"
        f"- Ours: {_versions(Path(sys.executable), _OUR_PACKAGES)}\n"
        f"- Peers: {_versions(peers_python, peers)}"
    )


def _versions(python: Path, names: list[str] | tuple[str, ...]) -> str:
    listing = subprocess.check_output([python, "-c", _LIST_PACKAGES], text=True)
    installed = dict(line.split() for line in listing.splitlines())
    return ", ".join(f"{name} {installed[name]}" for name in names if name in installed)
