"""tests/support/worker_main.cc on the Python library, so that the same tests can run either."""

import argparse
import base64
import itertools
import logging
import os
import re
import signal
import sys
import threading
import time

import detent

UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def seconds(span):
    """Reads Abseil's spans, such as 1m30s."""
    parts = re.findall(r"([\d.]+)(ms|s|m|h)", span)
    return sum(float(number) * UNITS[unit] for number, unit in parts) if parts else float(span)


def behave(context):
    data = context.data
    wait = time.sleep if "deaf" in data else context.sleep
    if context.fire.attempt > int(data.get("attempts", context.fire.attempt)):
        return
    if "crash" in data:
        signal.raise_signal(signal.SIGKILL)
    if "sleep" in data:
        wait(min(seconds(data["sleep"]), 1e6))
    while "wait_for" in data and not os.path.exists(data["wait_for"]):
        wait(0.01)
    if "fail" in data:
        raise RuntimeError(data["fail"])


def logged(path):
    """A handler that writes the lines of tests/support/attempt_log.cc."""
    log = open(path, "ab", buffering=0)
    numbers = itertools.count(1)

    def handle(context):
        name = f"{os.getpid()}.{next(numbers)}"
        fire = base64.b64encode(context.fire.SerializeToString()).decode()
        log.write(f"start {name} {time.monotonic_ns()} {time.time_ns() // 1000} {fire}\n".encode())
        outcome = "failed"
        try:
            behave(context)
            outcome = "succeeded"
        except detent.Stopped:
            outcome = "stopped"
            raise
        finally:
            log.write(f"end {name} {time.monotonic_ns()} {outcome}\n".encode())

    return handle


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--log", "--servers", "--handlers"):
        parser.add_argument(flag, required=True)
    parser.add_argument("--namespace_name", dest="namespace", default="")
    parser.add_argument("--slots", type=int, default=1)
    parser.add_argument("--lease", type=seconds)
    parser.add_argument("--exclusive_lease", type=seconds)
    options = vars(parser.parse_args())
    logging.basicConfig(level=logging.INFO, format="detent: %(message)s")

    handle = logged(options.pop("log"))
    names = options.pop("handlers").split(",")
    worker = detent.Worker(**options)
    for name in names:
        worker.handler(name)(handle)

    def announce():
        worker.wait_until_registered()
        sys.stderr.write(f"test worker registered as {worker.id}\n")

    threading.Thread(target=announce, daemon=True).start()
    worker.run()


if __name__ == "__main__":
    main()
