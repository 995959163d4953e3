"""The Debian packages and the image, on a minimal Debian that stands in for the base image."""

import json
import re
import tempfile
import unittest
from pathlib import Path

from support import BUILD, EXAMPLE, HERE, SOURCE, VERSION, Word, run

DOCKERFILE = SOURCE / "deploy/Dockerfile"
BASE = "debian:bookworm-slim"
# What the slim images leave out.
SLIM = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")]


class DebianTest(unittest.TestCase):
    folder: Path

    @classmethod
    def buildah(cls, *arguments: Word) -> str:
        storage = ["--root", str(cls.folder / "images"), "--runroot", str(cls.folder / "state")]
        isolation = "BUILDAH_ISOLATION=chroot"
        return run("env", isolation, "buildah", "--storage-driver=vfs", *storage, *arguments)

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory(prefix="detent-deb-")))
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", cls.folder / "packages")
        run("mmdebstrap", "--variant=minbase", *SLIM, "bookworm", cls.folder / "base.tar")
        base = cls.buildah("from", "scratch").strip()
        cls.buildah("add", base, cls.folder / "base.tar", "/")
        cls.buildah("commit", "--rm", base, BASE)

    def start(self, image: str) -> None:
        self.container = self.buildah("from", "--pull-never", image).strip()
        self.addCleanup(self.buildah, "rm", self.container)

    def shell(self, script: str) -> str:
        mounts = {self.folder / "packages": "/packages", HERE: "/tests", EXAMPLE: "/example.cc"}
        volumes = [f"--volume={outside}:{inside}:ro" for outside, inside in mounts.items()]
        return self.buildah("run", *volumes, self.container, "bash", "-euc", script)

    def test_the_image_runs_the_programs_unprivileged_and_holds_no_tools(self) -> None:
        packages = f"--build-context=packages={self.folder / 'packages'}"
        self.buildah("build", "--pull-never", packages, "-f", DOCKERFILE, "-t", "detent", SOURCE)
        config = json.loads(self.buildah("inspect", "--type=image", "detent"))["OCIv1"]["config"]
        self.assertEqual(config["Entrypoint"], ["detentd"])

        self.start("detent")
        self.assertEqual(self.shell("id -u"), "65532\n")
        self.assertIn(VERSION, self.shell("detentd --version"))
        self.assertIn("--insecure", self.shell("! detentd --database-url postgresql:///none 2>&1"))
        self.shell("detent --version; openssl version; test -f /usr/share/zoneinfo/Europe/Berlin")
        self.shell("test -s /etc/ssl/certs/ca-certificates.crt")
        installed = self.shell("dpkg-query --show --showformat='${Package}\\n'").split()
        unwanted = re.compile(r"-dev$|^(g\+\+|cmake|postgresql|python3|systemd)")
        self.assertEqual(list(filter(unwanted.search, installed)), [])
        print("the image holds", self.shell("du -smx / 2>/dev/null | cut -f1").strip(), "MiB")

    def test_the_packages_bring_all_that_a_node_and_a_worker_need(self) -> None:
        self.start(BASE)
        self.shell(
            """
            export DEBIAN_FRONTEND=noninteractive
            printf '#!/bin/sh\\nexit 101\\n' | install /dev/stdin /usr/sbin/policy-rc.d
            apt-get update
            apt-get install --yes --no-install-recommends systemd g++ cmake make
            apt-get install --yes --no-install-recommends /packages/libdetent-dev_*.deb
            cmake -S /tests/consumer -B /consumer -DEXAMPLE=/example.cc
            cmake --build /consumer
            apt-get install --yes /packages/detent_*.deb
            """
        )
        self.assertEqual(self.shell("systemd-analyze verify detentd.service 2>&1"), "")
        output = self.shell(
            """
            install --directory --owner detent --mode 700 /var/lib/detent
            setpriv --reuid detent --regid detent --clear-groups --no-new-privs \\
              /tests/fire-a-job /var/lib/detent /consumer/worker
            """
        )
        self.assertIn("Hello from greeting", output)

        self.shell("apt-get purge --yes detent; test -f /var/lib/detent/postgres/PG_VERSION")
