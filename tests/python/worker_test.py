"""The worker. What it does when nodes fail is tested by tests/failure, through worker_main.py."""

import asyncio
import math
import queue
import sys
import threading
import unittest

from support import PATIENCE, NodeTest

import detent
from detent import v1
from detent._registration import Registration

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def raising(error):
    def handler(context):
        raise error

    return handler


class FireContextTest(unittest.TestCase):
    def test_each_ending_has_its_outcome(self):
        async def fails_later(context):
            await asyncio.sleep(0)
            raise KeyError("late")

        def generator(context):
            yield

        cases = [
            (lambda context: None, "SUCCEEDED", ""),
            (raising(detent.Decline()), "DECLINED", ""),
            (raising(ValueError("no")), "FAILED", "ValueError: no\n\nTraceback"),
            (raising(ValueError("\udc80" * 99999)), "FAILED", "ValueError: ???"),
            (lambda context: sys.exit(3), "FAILED", "SystemExit: 3"),
            (lambda context: context.data["missing"], "FAILED", "KeyError"),
            (fails_later, "FAILED", "KeyError: 'late'"),
            (lambda context: context.set_trigger_action(99), "FAILED", "99 is not one of"),
            (generator, "FAILED", "is a generator"),
            (lambda context: context.set_job_data("k", 1), "FAILED", "it must be str"),
            (lambda context: context.set_job_data("k", "\udc80"), "FAILED", "UnicodeEncodeError"),
            (lambda context: context.set_job_data("k", "é" * 600_000), "FAILED", "exceed 1 MiB"),
        ]
        for handler, outcome, error in cases:
            with self.subTest(outcome=outcome, error=error):
                result = detent.FireContext(v1.Fire()).run(handler)
                self.assertEqual(v1.Outcome.Name(result.outcome), f"OUTCOME_{outcome}")
                self.assertIn(error, result.error)
                self.assertLess(len(result.SerializeToString()), 17 * 1024)

    def test_output_keeps_its_end_as_valid_text(self):
        for output, end in [("€" * 9000 + "!", "€!"), (b"\xff" * 20000 + b"!", "\ufffd!")]:
            result = detent.FireContext(v1.Fire()).run(lambda context: context.set_output(output))
            self.assertTrue(result.output.endswith(end))
            self.assertIn(len(result.output.encode()), range(16380, 16385))


class RegistrationTest(unittest.TestCase):
    """The races that a real cluster shows only by luck, on a clock that the test moves."""

    def setUp(self):
        self.now = 0
        self.registration = Registration(v1.WorkRequest(hello={"slots": 4}), lambda: self.now)
        self.reconnect("first")

    def reconnect(self, worker_id):
        self.registration.close()
        self.requests = self.registration.open()
        hello = next(self.requests).hello
        leases = {"lease": detent.duration(10), "exclusive_lease": detent.duration(60)}
        self.receive(welcome={"worker_id": worker_id, "resume_token": "T", **leases})
        return hello

    def receive(self, **fields):
        return self.registration.receive(v1.WorkResponse(**fields))

    def sent(self):
        self.now += 1
        return [(result.fire_id, result.outcome) for result in next(self.requests).results]

    def test_a_result_is_sent_again_until_its_receipt_and_the_fire_never_runs_again(self):
        fire = {"fire_id": "F", "attempt": 1}
        self.registration.run(*self.receive(fires=[fire, fire]), lambda context: None)
        self.assertEqual(self.sent(), [("F", v1.OUTCOME_SUCCEEDED)])
        hello = self.reconnect("first")
        self.assertEqual((hello.resume_token, list(hello.held)), ("T", [v1.AttemptId(**fire)]))
        self.assertEqual(self.sent(), [("F", v1.OUTCOME_SUCCEEDED)])
        self.receive(receipts=[fire])
        self.assertEqual(self.receive(fires=[fire]), [])
        self.assertFalse(self.reconnect("first").held)

    def test_a_stop_that_overtakes_its_fire_is_confirmed(self):
        self.receive(stops=[{"fire_id": "F"}])
        self.assertEqual(self.receive(fires=[{"fire_id": "F"}]), [])
        self.assertEqual(self.sent(), [("F", v1.OUTCOME_INTERRUPTED)])

    def test_the_lease_runs_from_the_sending_and_is_checked_before_a_start(self):
        self.sent()
        self.now = 30
        fires = [{"fire_id": name, "exclusive": name != "shared"} for name in ("a", "b", "shared")]
        contexts = self.receive(renewed_sequence=2, fires=fires)
        for self.now, context in zip((50.9, 51, 52), contexts):
            self.registration.run(context, lambda context: None)
        succeeded, interrupted = v1.OUTCOME_SUCCEEDED, v1.OUTCOME_INTERRUPTED
        self.assertEqual(self.sent(), [("a", succeeded), ("b", interrupted), ("shared", succeeded)])

    def test_a_new_registration_stops_what_the_former_held(self):
        def handler(context):
            self.reconnect("second")
            context.check_stop()

        self.registration.run(*self.receive(fires=[{"fire_id": "F"}]), handler)
        self.assertEqual(self.sent(), [("F", v1.OUTCOME_INTERRUPTED)])


class WorkerTest(NodeTest):
    def test_a_result_changes_the_jobs_data(self):
        def count(context):
            context.set_job_data("runs", context.data["runs"] + "!")
            context.remove_job_data("once")
            context.set_trigger_action(v1.TRIGGER_ACTION_UNSCHEDULE)

        self.start_worker(count)
        self.schedule("job", detent.every(3600), data={"runs": "", "once": "1"}, durable=True)
        self.await_record("job", v1.FIRE_STATE_SUCCEEDED)
        self.assertEqual(self.client.get_job(name="job").data, {"runs": "!"})
        self.assertFalse(self.client.list_triggers().triggers)

    def test_a_permanent_error_is_not_retried(self):
        self.start_worker(raising(detent.PermanentError("no such customer")))
        self.schedule("job", retry={"max_retries": 3})
        record = self.await_record("job", v1.FIRE_STATE_FAILED)
        self.assertIn("no such customer", record.error.splitlines()[0])
        self.assertIn("not worth retrying", record.reason)

    def test_blocking_handlers_fill_every_slot(self):
        together = threading.Barrier(20, timeout=PATIENCE)
        self.start_worker(lambda context: together.wait(), slots=20)
        for number in range(20):
            self.schedule(f"job-{number}")
        self.await_record("job-0", v1.FIRE_STATE_SUCCEEDED)

    def test_a_cancel_reaches_a_coroutine(self):
        reasons = queue.Queue()

        async def wait(context):
            try:
                self.client.cancel_fire(fire_id=context.fire.fire_id, reason="enough")
                await asyncio.Event().wait()
            finally:
                reasons.put(context.stop_reason)

        self.start_worker(wait)
        self.schedule("job")
        self.assertIn("enough", reasons.get(timeout=PATIENCE))

    def test_a_drain_that_times_out_hands_its_fire_back(self):
        def work(context):
            worker.drain()
            context.sleep(math.inf)

        worker, run = self.start_worker(work, drain_timeout=0.1)
        self.schedule("job")
        run.result(PATIENCE)
        self.assertIn("drain timed out", self.await_record("job", v1.FIRE_STATE_LOST).error)

    def test_leaving_with_a_result_that_no_node_took_is_an_error(self):
        def work(context):
            self.stop_node()
            worker.stop()

        self.addCleanup(self.start_node)
        worker, run = self.start_worker(work)
        self.schedule("job")
        self.assert_fails("UNAVAILABLE", "the last 1 result", run.result, PATIENCE)

    def test_bad_options_end_the_run(self):
        _, run = self.start_worker(print, slots=0)
        self.assert_fails("INVALID_ARGUMENT", "slots", run.result, PATIENCE)


class TraceTest(NodeTest):
    def setUp(self):
        super().setUp()
        self.traces = queue.Queue()
        self.traced = self.client.traced(TRACE)

    def received(self, count, fail_first=False):
        def handler(context):
            self.traces.put(context.traceparent)
            assert context.fire.attempt > 1 or not fail_first

        if not hasattr(self, "worker"):
            self.worker = self.start_worker(handler, slots=1)
        return [self.traces.get(timeout=PATIENCE) for _ in range(count)]

    def test_a_one_off_carries_it_in_every_attempt(self):
        retry = {"max_retries": 1, "initial_backoff": detent.duration(0.01)}
        self.schedule("job", client=self.traced, retry=retry)
        self.assertEqual(self.received(2, fail_first=True), [TRACE, TRACE])

    def test_a_repeating_trigger_carries_it_once(self):
        self.schedule("job", detent.every(0.05, times=3), self.traced)
        self.assertEqual(self.received(3), [TRACE, "", ""])

    def test_it_is_no_part_of_a_request_or_a_definition(self):
        job = v1.Job(name="job", handler="work")
        request = {"job": job, "triggers": [detent.every(3600)]}
        changes = [
            self.traced.schedule_job(**request, request_id="same").change,
            self.client.schedule_job(**request, request_id="same").change,
            self.client.schedule_job(**request).change,
        ]
        self.assertEqual(changes, [v1.CHANGE_CREATED, v1.CHANGE_CREATED, v1.CHANGE_UNCHANGED])
        self.assertEqual(self.received(1), [TRACE])

    def test_a_manual_run_carries_its_own_and_a_malformed_one_is_dropped(self):
        self.schedule("job", detent.cron("@yearly"), self.traced)
        cases = {
            TRACE: TRACE,
            f"cc{TRACE[2:]}-more": TRACE,
            "": "",
            f"{TRACE}-more": "",
            f"cc{TRACE[2:]}more": "",
            f"ff{TRACE[2:]}": "",
            TRACE[:-1]: "",
            TRACE.upper(): "",
            TRACE.replace(TRACE[3:35], "0" * 32): "",
            TRACE.replace(TRACE[36:52], "0" * 16): "",
            "é\n": "",
        }
        for header, expected in cases.items():
            with self.subTest(header):
                self.client.traced(header).trigger_job(name="job")
                self.assertEqual(self.received(1), [expected])
