"""The Prometheus metrics of one process."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

RECORDS = Counter("phylostream_records", "Records handled", ["stage", "outcome"])
RETRIES = Counter("phylostream_retries", "Work that had to be done again", ["stage", "cause"])
LATENCY = Histogram("phylostream_stage_seconds", "Time to store and send on one record", ["stage"], buckets=_SECONDS)
CPU = Counter("phylostream_stage_cpu_seconds", "CPU time inside the stage itself", ["stage"])
LAG = Gauge("phylostream_lag_records", "Records waiting for this process", ["stage"])
PARTITIONS = Gauge("phylostream_partitions", "Partitions assigned to this process", ["stage"])
PROBES = Histogram("phylostream_probes", "Probes for one image", ["answer"], buckets=(1, 2, 5, 10, 15, 25, 50, 100))
INDEX_SIZE = Gauge("phylostream_index_images", "Images in this process's index")
INBOX = Gauge("phylostream_inbox_items", "Waiting in the inbox", ["kind"])
RELAYED = Counter("phylostream_relayed", "Events and dead letters sent to Kafka", ["topic"])
FAILED_COMMITS = Counter("phylostream_failed_commits", "Kafka offsets that could not be committed", ["stage"])
OLDEST_WORK = Gauge("phylostream_oldest_work_seconds", "The age of the oldest unfinished work in the store", ["stage"])
UNREADABLE = Gauge("phylostream_unreadable_images", "Stored images whose files are damaged, missing or unusable")
THROTTLED = Counter("phylostream_throttled_requests", "Requests answered with 429")
