"""A real node on a private PostgreSQL, and what tests need around it."""

import os
import socket
import subprocess
import tempfile
import time
import unittest
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone

import detent
from detent import v1

# How long a test waits for something that is bound to happen.
PATIENCE = 60

DETENTD = os.environ["DETENT_TEST_DETENTD"]
for variable in [name for name in os.environ if name.startswith("DETENT_")]:
    del os.environ[variable]


def eventually(condition):
    """Polls until `condition` returns something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError("the condition never held")
        time.sleep(0.02)
    return value


def now():
    return detent.at(datetime.now(timezone.utc))


def reserve_address(add_cleanup, *, listen=False):
    """An address that refuses connections or, with `listen`, takes them and never answers."""
    reserved = socket.socket()
    add_cleanup(reserved.close)
    # A node can still bind it.
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    if listen:
        reserved.listen()
    return f"127.0.0.1:{reserved.getsockname()[1]}"


class NodeTest(unittest.TestCase):
    """One node for the class, and a namespace for each test."""

    flags = []

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        # Under root, PostgreSQL runs as another user.
        os.chmod(folder.name, 0o755)
        cls.folder = folder.name
        cls.address = reserve_address(cls.addClassCleanup)
        cls.prepare()
        cls.start_node()
        cls.addClassCleanup(cls.stop_node)

    @classmethod
    def prepare(cls):
        """Runs before the node starts."""

    @classmethod
    def start_node(cls):
        log = f"{cls.folder}/log"
        addresses = ["--listen", cls.address, "--http-listen", "127.0.0.1:0"]
        command = [DETENTD, "--data-dir", f"{cls.folder}/data", *addresses, *cls.flags]
        with open(log, "w") as output, open(log) as written:
            cls.node = subprocess.Popen(command, stderr=output, cwd=cls.folder)

            def started():
                written.seek(0)
                assert cls.node.poll() is None, written.read()
                return "is listening on" in written.read()

            eventually(started)

    @classmethod
    def stop_node(cls):
        cls.node.terminate()
        cls.node.wait(PATIENCE)

    def setUp(self):
        self.namespace = uuid.uuid4().hex
        self.client = self.connect()

    def connect(self, servers=None, **options):
        options = {"namespace": self.namespace, "deadline": PATIENCE, **options}
        client = detent.Client(servers or self.address, **options)
        self.addCleanup(client.close)
        return client

    def start_worker(self, handler, **options):
        """Serves "work" on another thread. Returns the worker and the future of its `run`."""
        worker = detent.Worker(self.address, namespace=self.namespace, **options)
        worker.handler("work")(handler)
        thread = ThreadPoolExecutor(1)
        self.addCleanup(thread.shutdown)
        self.addCleanup(worker.stop)
        return worker, thread.submit(worker.run)

    def schedule(self, name, trigger=None, client=None, **job):
        job = v1.Job(name=name, handler="work", **job)
        return (client or self.client).schedule_job(job=job, triggers=[trigger or now()])

    def await_record(self, job, state):
        return eventually(lambda: self.client.list_fired(job_name=job, state=state).fires)[0]

    def assert_fails(self, code, part, call, *args, **fields):
        with self.assertRaises(detent.Error) as caught:
            call(*args, **fields)
        self.assertEqual(caught.exception.code.name, code, caught.exception)
        self.assertIn(part, caught.exception.message)
