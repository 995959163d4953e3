"""Measures one Python process against a node of its own. docs/python.md has the command."""

import itertools
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from support import PATIENCE, NodeTest, now

from detent import v1

CALLS = 4000
FIRES = 20_000


@contextmanager
def measured(what, count):
    start, cpu_start = time.perf_counter(), time.process_time()
    yield
    rate = count / (time.perf_counter() - start)
    cpu = (time.process_time() - cpu_start) / count
    print(f"{what}: {rate:,.0f} a second, {cpu * 1e6:.0f} µs of this process's CPU each")


class Rates(NodeTest):
    def test_client(self):
        with measured("schedule_job, 16 threads", CALLS), ThreadPoolExecutor(16) as threads:
            list(threads.map(self.schedule, map(str, range(CALLS))))

    def test_worker(self):
        for first in range(0, FIRES, 1000):
            jobs = [v1.Job(name=str(first + number), handler="work") for number in range(1000)]
            requests = [v1.ScheduleJobRequest(job=job, triggers=[now()]) for job in jobs]
            self.client.batch_schedule_jobs(requests=requests)
        runs, done = itertools.count(1), threading.Event()
        with measured("empty fires, 256 slots", FIRES):
            self.start_worker(lambda context: next(runs) == FIRES and done.set(), slots=256)
            self.assertTrue(done.wait(PATIENCE))


if __name__ == "__main__":
    unittest.main()
