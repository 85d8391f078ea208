"""What the server tells Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric

from schuss.serve.watcher import ModelWatcher

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, watcher: ModelWatcher) -> None:
        self._watcher, self.registry = watcher, CollectorRegistry()
        own = self.registry
        self._requests = Counter(
            "schuss_requests", "Requests to /predict", ["status"], registry=own
        )
        self._answered = self._requests.labels("200")
        self._rows = Counter("schuss_rows", "Rows that were predicted", registry=own)
        self._seconds = Histogram(
            "schuss_request_seconds", "Time to answer /predict", buckets=_SECONDS, registry=own
        )
        ProcessCollector(registry=own)
        own.register(self)

    def answered(self, rows: int, seconds: float) -> None:
        self._answered.inc()
        self._rows.inc(rows)
        self._seconds.observe(seconds)

    def refused(self, status: int) -> None:
        self._requests.labels(str(status)).inc()

    def collect(self) -> Iterator[Metric]:
        """What is read off the model when Prometheus asks."""
        watcher, loaded = self._watcher, self._watcher.current
        about = {"version": loaded.version, "target": loaded.model.target}
        yield InfoMetricFamily("schuss_model", "The model that is being served", about)
        yield GaugeMetricFamily("schuss_model_stale", "1 if its file was refused", watcher.is_stale)
        reloads = CounterMetricFamily("schuss_reloads", "Changes of the file", labels=["outcome"])
        reloads.add_metric(["loaded"], watcher.reloads)
        reloads.add_metric(["refused"], watcher.failed_reloads)
        yield reloads
        if loaded.window:
            drift = loaded.window.drift()
            yield GaugeMetricFamily("schuss_drift", "1 if the latest rows drifted", drift.found)
            columns = GaugeMetricFamily("schuss_column_drift", "1 if it drifted", labels=["column"])
            for name, finding in drift.columns.items():
                columns.add_metric([name], finding.drifted)
            yield columns
