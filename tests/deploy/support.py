"""Paths, commands and waiting."""

import os
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parent.parent
BUILD = Path(os.environ["DETENT_TEST_BUILD"])
VERSION = os.environ["DETENT_TEST_VERSION"]
EXAMPLE = SOURCE / "client/examples/worker.cc"
PATIENCE_SECONDS = 120

Word = str | Path
T = TypeVar("T")


def run(*command: Word, stdin: str = "") -> str:
    """Returns the standard output, or fails with all the output."""
    done = subprocess.run(command, input=stdin, text=True, capture_output=True)
    if done.returncode != 0:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def succeeds(*command: Word) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def until(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return found


class FolderTest(unittest.TestCase):
    """Gives each test a folder outside the checkout."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="detent-deploy-")))
        # PostgreSQL runs as another user.
        self.folder.chmod(0o711)

    def build(self, source: Path, build: Path, *options: str) -> None:
        run("cmake", "-S", source, "-B", build, *options)
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(os.cpu_count()))
        run("cmake", "--build", build, "--parallel", jobs)

    def build_consumer(self, *options: str) -> Path:
        self.build(HERE / "consumer", self.folder / "build", f"-DEXAMPLE={EXAMPLE}", *options)
        return self.folder / "build/worker"

    def fire_a_job(self, programs: Path, *worker: Word) -> str:
        path = f"PATH={programs}:{os.environ['PATH']}"
        data = tempfile.mkdtemp(dir=self.folder)
        return run("env", "--chdir", self.folder, path, HERE / "fire-a-job", data, *worker)
