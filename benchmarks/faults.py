"""Break a deployment at random while images flow, then audit it; and time how long a takeover takes.

python -m benchmarks.faults --faults 200
"""

import argparse
import contextlib
import logging
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.reporting import print_table
from tests.faults import Deployment
from tests.servers.kafka import Kafka
from tests.servers.postgresql import Postgresql
from tests.servers.s3 import S3

# Each takes 10 s or more, so they are drawn less often.
SLOW = ("restart the broker", "restart the object store", "upgrade to other models")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--rate", type=float, default=3, help="images a second")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pause", type=float, default=3, help="mean seconds between faults")
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel("CRITICAL")
    rng, folder = random.Random(options.seed), Path(tempfile.mkdtemp(prefix="phylostream-faults-"))
    print(f"Logs are in {folder}", flush=True)
    with contextlib.ExitStack() as stack:
        servers = Kafka(folder / "kafka"), Postgresql(), S3(folder / "s3")
        for server in servers:
            stack.callback(server.stop)
            server.start()
        deployment = Deployment(folder, *servers, options.rate, options.seed)
        stack.enter_context(deployment.under_load())
        takeovers = [{"worker": role, "seconds": deployment.time_takeover(role)} for role in deployment.workers]
        print_table("From kill -9 until another worker has the dead one's partitions", takeovers)
        names = list(deployment.faults)
        drawn = names + rng.choices(names, [1 if name in SLOW else 4 for name in names], k=options.faults - len(names))
        rng.shuffle(drawn)
        for name in drawn:
            deployment.faults[name]()
            time.sleep(rng.uniform(0, 2 * options.pause))
        events = deployment.check()
    print_table("Faults", [{"fault": name, "times": times} for name, times in sorted(Counter(drawn).items())])
    totals = {
        "images": len(set(deployment.load.accepted.values())),
        "sightings": len(deployment.load.accepted),
        "merges": len({event["subject"] for event in events if event["data"]["merged_into"]}),
        "events": (distinct := len({event["id"] for event in events})),
        "repeats of events": len(events) - distinct,
    }
    print_table("Nothing was lost or doubled, and the events rebuild the stored trees", [totals])


if __name__ == "__main__":
    main()
