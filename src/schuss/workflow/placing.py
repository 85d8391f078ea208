"""A job that lies where its tasks run, for folds and trials that each take a whole table."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from schuss.executors import Executor, Handle
from schuss.features import as_specs
from schuss.tables.paths import source_files
from schuss.tables.pieces import are_files
from schuss.workflow.training import start_job


def place_job(executor: Executor, arguments: Mapping[str, Any]) -> Handle:
    """On a cluster, a worker reads the files. Only a table that the client holds is sent."""
    if not executor.is_remote:
        return start_job(arguments)
    arguments = {**arguments, "client": None, "progress": None}
    sources = {name: arguments[name] for name in ("data", "test_data")}
    files = {
        name: [file.absolute() for file in source_files(source)]
        for name, source in sources.items()
        if source is not None
    }
    if not all(are_files(sources[name]) for name in files):
        # Without the deadline, which is on this machine's clock.
        return executor.share(replace(start_job(arguments), threads=1, deadline=math.inf))
    arguments |= files | {"features": as_specs(arguments["features"]), "threads": 1}
    return executor.submit(start_job, arguments)
