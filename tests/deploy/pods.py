"""Renders the chart, and does a kubelet's work for its pods."""

import base64
import contextlib
import http.client
import json
import ssl
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grpc
import yaml

from sandbox import Process, SandboxTest
from support import SOURCE, Word, run, until

Object = dict[str, Any]

CHART = SOURCE / "deploy/chart"
# With characters that mean something to a URL, to YAML and to a template.
PASSWORD = "p@ss: {{x}},'\"#"
DATABASE = {"url": "postgresql://detent:p%40ss%3A%20{{x}},'\"%23@postgres/detent"}
NAMESPACE = "jobs"
HEADLESS = f"detent-headless.{NAMESPACE}.svc"
BILLER = {"roles": ["work"], "namespaces": ["default"], "handlers": ["bill"]}
_SERVING = b"\x08\x01"


def helm(*arguments: Word, values: Object) -> list[Word]:
    settings = [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]
    return ["helm", *arguments, CHART, "--namespace", NAMESPACE, *settings]


def render(values: Object, release: str = "detent") -> list[Object]:
    kinds = ["ServiceMonitor", "PrometheusRule"]
    operator = [f"--api-versions=monitoring.coreos.com/v1/{kind}" for kind in kinds]
    text = run(*helm("template", *operator, release, values=values))
    return list(filter(None, yaml.safe_load_all(text)))


def find(objects: Sequence[Object], kind: str, name: str = "detent") -> Object:
    [found] = [item for item in objects if (item["kind"], item["metadata"]["name"]) == (kind, name)]
    return found


def secret(objects: Sequence[Object], name: str) -> dict[str, str]:
    data = find(objects, "Secret", name)["data"]
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def passes(pod: Process, probe: Object) -> bool:
    service = (probe["grpc"].get("service") or "").encode()
    with grpc.insecure_channel(f"{pod.address}:{probe['grpc']['port']}") as channel:
        check = channel.unary_unary("/grpc.health.v1.Health/Check")
        try:
            return bool(check(b"\x0a" + bytes([len(service)]) + service, timeout=5) == _SERVING)
        except grpc.RpcError:
            return False


def scrape(pod: Process, objects: Sequence[Object]) -> str:
    """Reads the metrics as the ServiceMonitor tells Prometheus to."""
    [endpoint] = find(objects, "ServiceMonitor")["spec"]["endpoints"]
    [container] = find(objects, "Deployment")["spec"]["template"]["spec"]["containers"]
    [port] = [
        each["containerPort"] for each in container["ports"] if each["name"] == endpoint["port"]
    ]

    def read(selector: Object) -> str:
        return secret(objects, selector["name"])[selector["key"]]

    with contextlib.closing(http.client.HTTPConnection(pod.address, port)) as connection:
        connection.connect()
        if endpoint.get("scheme") == "https":
            tls = endpoint["tlsConfig"]
            context = ssl.create_default_context(cadata=read(tls["ca"]["secret"]))
            connection.sock = context.wrap_socket(
                connection.sock, server_hostname=tls["serverName"]
            )
        token = read(endpoint["authorization"]["credentials"])
        connection.request("GET", endpoint["path"], headers={"Authorization": f"Bearer {token}"})
        return connection.getresponse().read().decode()


class PodTest(SandboxTest):
    def setUp(self) -> None:
        super().setUp()
        self.start_postgres("detent", PASSWORD)

    def volume(self, files: dict[str, str], group: int, mode: int) -> Path:
        """Lays a Secret out as the kubelet does: root's files, behind two links."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        folder.chmod(0o755)
        (folder / "..first").mkdir()
        (folder / "..data").symlink_to("..first")
        for name, text in files.items():
            options = [f"--group={group}", f"--mode={mode:o}"]
            run("install", *options, "/dev/stdin", folder / "..first" / name, stdin=text)
            (folder / name).symlink_to(f"..data/{name}")
        return folder

    def start_pod(self, spec: Object, objects: Sequence[Object]) -> Process:
        [container] = spec["containers"]
        security = spec["securityContext"]
        sources = {volume["name"]: volume["secret"] for volume in spec["volumes"]}
        mounts = {}
        for mount in container["volumeMounts"]:
            source = sources[mount["name"]]
            files = secret(objects, source["secretName"])
            mounts[mount["mountPath"]] = self.volume(
                files, security["fsGroup"], source["defaultMode"]
            )
        return self.start_container(
            container["command"] + container["args"],
            {variable["name"]: variable["value"] for variable in container.get("env", [])},
            mounts,
            user=f"{security['runAsUser']}:{security['runAsGroup']}",
        )

    def start_node(self, spec: Object, objects: Sequence[Object]) -> Process:
        """Returns once it passes its probes and is in the headless Service."""
        node = self.start_pod(spec, objects)
        node.await_output("is listening on")
        probes = [
            spec["containers"][0][f"{kind}Probe"] for kind in ("startup", "liveness", "readiness")
        ]
        until("the probes", lambda: all(passes(node, probe) for probe in probes))
        self.add_name(HEADLESS, node.address)
        return node

    def start_client(self, files: dict[str, str], command: str, **environment: str) -> Process:
        """Runs `detent` with a caller's Secret."""
        variables = {
            "token": "DETENT_TOKEN_FILE",
            "ca.crt": "DETENT_TLS_CA_FILE",
            "tls.crt": "DETENT_TLS_CLIENT_CERT_FILE",
            "tls.key": "DETENT_TLS_CLIENT_KEY_FILE",
        }
        environment |= {variables[name]: f"/etc/detent/{name}" for name in files}
        environment["DETENT_SERVER"] = f"{HEADLESS}:7070"
        mounts = {"/etc/detent": self.volume(files, group=0, mode=0o444)}
        return self.start_container(["detent", *command.split()], environment, mounts)

    def fire_on_the_biller(self, objects: Sequence[Object]) -> None:
        biller = secret(objects, "detent-caller-biller")
        worker = self.start_client(biller, "worker --handler bill -- printf %s-%s was billed")
        admin = secret(objects, "detent-caller-admin")
        self.start_client(admin, "add billing --handler bill --in 0s").result()
        worker.await_output("was-billed")
