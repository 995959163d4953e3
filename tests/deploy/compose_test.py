"""Runs the services of compose.yaml as Compose reads them."""

import json
from pathlib import Path

from sandbox import IMAGE_USER, Process, SandboxTest
from support import SOURCE, VERSION, run


class ComposeTest(SandboxTest):
    def volume(self, name: str) -> Path:
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name

    def start_service(self, name: str, *command: str) -> Process:
        service = self.services[name]
        self.assertEqual(service["image"], f"detent:{VERSION}")
        mounts = {
            volume["target"]: (self.volume if volume["type"] == "volume" else Path)(
                volume["source"]
            )
            for volume in service["volumes"]
        }
        process = self.start_container(
            [*(service.get("entrypoint") or ["detentd"]), *(command or service["command"] or [])],
            service.get("environment", {}),
            mounts,
            user=service.get("user", IMAGE_USER),
            writable=not all(volume.get("read_only") for volume in service["volumes"]),
        )
        self.add_name(name, process.address)
        return process

    def test_three_nodes_fire_a_job_on_the_worker(self) -> None:
        if run("docker-compose", "version", "--short").startswith("1."):
            self.skipTest("the file needs Compose 2")
        file = SOURCE / "deploy/compose.yaml"
        config = run("docker-compose", "-f", file, "--profile=tools", "config", "--format=json")
        self.services = json.loads(config)["services"]

        self.start_service("secrets").result()
        password = (self.volume("postgres-secrets") / "password").read_text()
        self.start_postgres(self.services["postgres"]["environment"]["POSTGRES_USER"], password)
        # A second `up` must leave the secrets as they are.
        self.start_service("secrets").result()

        for node in [self.start_service(f"node-{number}") for number in (1, 2, 3)]:
            node.await_output("is listening on")
        worker = self.start_service("worker")
        self.start_service("detent", *"add hello --every 1s --handler hello".split()).result()
        worker.await_output("Hello from Detent")
