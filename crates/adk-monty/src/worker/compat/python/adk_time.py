"""The clocks of `time`, which all read the host's."""

import datetime


def time() -> float:
    return datetime.datetime.now(datetime.timezone.utc).timestamp()


monotonic = time
perf_counter = time
