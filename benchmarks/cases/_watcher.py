"""Kills a process whose resident memory passes a cap: `_watcher PROCESS_ID BYTES`."""

import contextlib
import sys
import time

import psutil


def main(process_id: str, cap: str) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(int(process_id))
        while 0 < (resident := process.memory_info().rss) <= int(cap):
            time.sleep(0.02)
        if resident:
            print(f"Killed at {resident:,} bytes, over the cap of {int(cap):,}.", file=sys.stderr)
            process.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
