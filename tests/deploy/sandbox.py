"""Stands in for a container engine: runs the built programs with given files, user and address."""

import itertools
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from support import BUILD, PATIENCE_SECONDS, SOURCE, FolderTest, Word, run, succeeds, until

GATEWAY = "10.77.0.1"
_DOCKERFILE = (SOURCE / "deploy/Dockerfile").read_text()
IMAGE_USER = re.findall(r"^USER (.*)", _DOCKERFILE, re.MULTILINE)[0]
IMAGE_ENVIRONMENT = dict(re.findall(r"(DETENT_\w+)=(\S+)", _DOCKERFILE))

_numbers = itertools.count(2)


class Process:
    def __init__(self, command: Sequence[Word], folder: Path, address: str = GATEWAY) -> None:
        self.address = address
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as log:
            self._log = Path(log.name)
            self.popen = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def output(self) -> str:
        return self._log.read_text()

    def await_output(self, text: str) -> None:
        until(repr(text), lambda: text in self.output() or self.popen.poll() is not None)
        assert text in self.output(), self.output()

    def result(self) -> str:
        """Waits for the end, which must be a success, and returns the output."""
        assert self.popen.wait(PATIENCE_SECONDS) == 0, self.output()
        return self.output()

    def stop(self) -> None:
        self.popen.kill()
        self.popen.wait()


class SandboxTest(FolderTest):
    @classmethod
    def setUpClass(cls) -> None:
        assert "DETENT_TEST_SANDBOX" in os.environ, "this changes the network; use ./run --sandbox"
        run("mount", "--types", "tmpfs", "tmpfs", "/run")
        run("ip", "link", "set", "lo", "up")
        # Left to itself, a bridge changes its address as ports come, which stalls open connections.
        run("ip", "link", "add", "hub", "up", "address", "02:00:00:00:00:01", "type", "bridge")
        run("ip", "address", "add", f"{GATEWAY}/24", "dev", "hub")

    def setUp(self) -> None:
        super().setUp()
        self._hosts = self.folder / "hosts"
        self.add_name("localhost", "127.0.0.1")

    def add_name(self, name: str, address: str) -> None:
        with self._hosts.open("a") as hosts:
            hosts.write(f"{address} {name}\n")

    def start(self, *command: Word, address: str = GATEWAY) -> Process:
        process = Process(command, self.folder, address)
        self.addCleanup(process.stop)
        return process

    def start_postgres(self, user: str, password: str) -> None:
        """Serves the database `user` as the host `postgres`."""
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        data = self.folder / "postgres"
        as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        run("install", "--directory", "--owner=nobody", data)
        (self.folder / "password").write_text(password)
        login = [f"--username={user}", f"--pwfile={self.folder / 'password'}"]
        run(*as_nobody, programs / "initdb", "--no-sync", *login, data)
        (data / "pg_hba.conf").write_text("local all all trust\nhost all all all scram-sha-256\n")
        server = self.start(*as_nobody, programs / "postgres", "-D", data, "-k", data, "-Fh*")
        self.addCleanup(run, *as_nobody, programs / "pg_ctl", "stop", "-m", "immediate", "-D", data)
        server.await_output("ready to accept")
        createdb = (programs / "createdb", "--host", data, "--username", user, user)
        until("the database", lambda: succeeds(*createdb))
        self.add_name("postgres", GATEWAY)

    def start_container(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        mounts: Mapping[str, Path],
        user: str = IMAGE_USER,
        writable: bool = False,
    ) -> Process:
        """Everything is read-only but, if `writable`, the mounts. `user` is UID:GID."""
        number = next(_numbers)
        name, address = f"c{number}", f"10.77.0.{number}"
        run("ip", "netns", "add", name)
        link = ["ip", "link", "add", name, "up", "master", "hub", "type", "veth"]
        run(*link, "peer", "eth0", "netns", name)
        script = f"link set lo up\nlink set eth0 up\naddress add {address}/24 dev eth0\n"
        run("ip", "-netns", name, "-batch", "-", stdin=script)

        words: list[Word] = ["nsenter", f"--net=/run/netns/{name}", "bwrap", "--die-with-parent"]
        words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/opt", "--chdir", "/"]
        system = [
            "/usr",
            "/bin",
            "/lib",
            "/lib64",
            "/etc/alternatives",
            "/etc/ssl",
            "/etc/host.conf",
        ]
        given = {path: Path(path) for path in system if Path(path).exists()}
        given |= {"/etc/hosts": self._hosts, "/opt/bin": BUILD / "bin"}
        for inside, outside in {**given, **mounts}.items():
            bind = "--bind" if writable and inside in mounts else "--ro-bind"
            words += ["--dir", Path(inside).parent, bind, outside, inside]
        uid, gid = user.split(":")
        words += ["--remount-ro", "/", "setpriv", "--reuid", uid, "--regid", gid, "--clear-groups"]
        words += ["--no-new-privs", "--inh-caps=-all", "--bounding-set=-all"]
        words += ["--pdeathsig=KILL", "env", "-i", "PATH=/opt/bin:/usr/bin"]
        words += [f"{key}={value}" for key, value in {**IMAGE_ENVIRONMENT, **environment}.items()]
        return self.start(*words, *command, address=address)
