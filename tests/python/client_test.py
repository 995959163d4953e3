"""The client against a real node."""

import os
import re
import signal
import subprocess
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from importlib import metadata
from pathlib import Path
from unittest import mock

from support import DETENTD, PATIENCE, NodeTest, reserve_address

import detent
from detent import v1


class PackageTest(unittest.TestCase):
    def test_has_the_servers_version(self):
        printed = subprocess.check_output([DETENTD, "--version"], text=True)
        self.assertEqual(printed.split()[1], metadata.version("detent"))

    def test_has_a_method_with_the_right_types_for_each_rpc(self):
        for rpc in v1.ScheduleJobRequest.DESCRIPTOR.file.services_by_name["Scheduler"].methods:
            if rpc.name != "WatchFired":
                method = vars(detent.Client)[re.sub(r"\B([A-Z])", r"_\1", rpc.name).lower()]
                self.assertEqual(
                    (method._name, method._request.DESCRIPTOR, method._response.DESCRIPTOR),
                    (rpc.name, rpc.input_type, rpc.output_type),
                )

    def test_refuses_what_it_would_have_to_guess(self):
        cases = {
            "has no time zone": lambda: detent.at(datetime(2030, 1, 1)),
            "at least 1": lambda: detent.every(5, times=0),
            "not HOST:PORT": lambda: detent.Client("http://detent:7070"),
            "'a:70000' is not": lambda: detent.Worker(["b", "a:70000"]),
            "go together": lambda: detent.Client(
                credentials=detent.Credentials(tls_client_key_file="key")
            ),
        }
        for message, make in cases.items():
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                make()


class ClientTest(NodeTest):
    def test_makes_triggers_from_pythons_types(self):
        tokyo = datetime(2040, 3, 1, 9, tzinfo=timezone(timedelta(hours=9)))
        thrice = detent.every(timedelta(hours=1), times=3)
        thrice.start_time.CopyFrom(detent.timestamp(tokyo))
        for trigger, hours in [
            (detent.at(tokyo), ["01T00"]),
            (thrice, ["01T00", "01T01", "01T02"]),
            (detent.cron("0 9 1,2 3 *", "Europe/Berlin"), ["01T08", "02T08", "01T08", "02T08"]),
        ]:
            after = detent.timestamp(tokyo - timedelta(days=1))
            times = self.client.preview_schedule(trigger=trigger, after=after, count=4).fire_times
            self.assertEqual([time.ToJsonString()[8:13] for time in times], hours)

    def test_reads_the_environment_and_fills_in_a_batchs_namespaces(self):
        member = v1.ScheduleJobRequest(job={"name": "a", "handler": "h", "durable": True})
        variables = {"DETENT_SERVER": f" {self.address}, ", "DETENT_NAMESPACE": self.namespace}
        with mock.patch.dict(os.environ, variables), detent.Client() as client:
            client.batch_schedule_jobs(requests=[member])
        self.assertEqual(self.client.get_job(name="a").handler, "h")
        self.assertEqual(member.namespace, "")

    def test_raises_a_nodes_refusal(self):
        self.assert_fails("NOT_FOUND", 'no job "none"', self.client.get_job, name="none")

    def test_names_a_wrong_address(self):
        address = reserve_address(self.addCleanup)
        client = self.connect(address, first_contact_deadline=0)
        self.assert_fails("UNAVAILABLE", f"cannot reach a node at {address}", client.list_jobs)

    def test_gives_up_at_its_deadline(self):
        client = self.connect(reserve_address(self.addCleanup, listen=True), deadline=0.2)
        self.assert_fails("DEADLINE_EXCEEDED", "within 0.2 s", client.list_jobs)

    def test_threads_move_on_from_a_frozen_and_a_dead_node(self):
        frozen = reserve_address(self.addCleanup, listen=True)
        dead = reserve_address(self.addCleanup)
        client = self.connect([frozen, dead, self.address], try_deadline=0.2)
        client._caller.cluster._turn = -1
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda n: self.schedule(f"job-{n}", client=client), range(40)))
        self.assertEqual(len(self.client.list_jobs().jobs), 40)

    def test_a_call_that_is_sent_several_times_takes_effect_once(self):
        self.schedule("job", detent.cron("@yearly"))
        client = self.connect(try_deadline=0.1)
        client.list_jobs()
        send = client._caller.call
        with mock.patch.object(client._caller, "call", lambda *call: send(*call) and send(*call)):
            self.node.send_signal(signal.SIGSTOP)
            threading.Timer(0.5, self.node.send_signal, [signal.SIGCONT]).start()
            client.trigger_job(name="job")
        self.assertEqual(len(self.client.list_fired().fires), 1)

    def test_a_watch_outlasts_its_streams_and_a_restart(self):
        watch = self.connect(try_deadline=0.2).watch_fired()
        self.addCleanup(watch.close)
        self.assertFalse(next(watch).events)
        names = (event.trigger.job_name for response in watch for event in response.events)
        self.schedule("before")
        self.assertEqual(next(names), "before")
        self.stop_node()
        self.start_node()
        self.schedule("after")
        self.assertEqual(next(names), "after")

    def test_the_manuals_programs_run(self):
        manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
        schedule, work, test = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
        variables = {**os.environ, "DETENT_SERVER": self.address}
        variables["DETENT_NAMESPACE"] = self.namespace
        subprocess.run([sys.executable, "-c", schedule], env=variables, check=True)
        subprocess.run([sys.executable, "-c", test], check=True)
        worker = subprocess.Popen([sys.executable, "-c", work], env=variables)
        self.addCleanup(worker.kill)
        record = self.await_record("billing", v1.FIRE_STATE_SUCCEEDED)
        self.assertEqual(record.output, "billed the pro plan")
        worker.terminate()
        self.assertEqual(worker.wait(PATIENCE), 0)
