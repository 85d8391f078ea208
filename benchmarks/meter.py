"""Runs a command and records its time and peak memory: `meter USAGE_FILE COMMAND...`.

A child's peak is never reported below its parent's size, so this small process is the parent.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path


def main(usage: str, *command: str) -> int:
    start = time.perf_counter()
    status = subprocess.call(command)
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit
    Path(usage).write_text(json.dumps({"seconds": seconds, "peak_bytes": peak}))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
