"""Installs the chart in a real control plane, in which this test is the kubelet."""

import json
import os
import secrets

import yaml

from pods import BILLER, DATABASE, NAMESPACE, Object, PodTest, find, helm, render, scrape, secret
from support import run, succeeds, until

API_SERVER = "https://127.0.0.1:6443"
EVERY_OPTION = {
    "database": DATABASE,
    "image": {"repository": "team/detent", "tag": "1.10", "pullSecrets": [{"name": "pull"}]},
    "tls": {"extraNames": ["a.example"], "extraAddresses": ["::1"], "clientCaSecret": "clients"},
    "access": {"callers": {"admin": None, "robot": BILLER | {"certificate": "robot"}}},
    "listenHost": "[::]",
    "service": {"type": "LoadBalancer", "annotations": {"a": "1"}},
    "autoscaling": {"enabled": False},
    "disruptionBudget": {"maxUnavailable": "25%"},
    "networkPolicy": {"egress": [{"ports": [{"port": 5432}]}]},
    "monitoring": {"labels": {"release": "prometheus"}},
    "podLabels": {"team": "billing"},
    "podAnnotations": {"a": "true"},
    "serviceAccountName": "default",
    "priorityClassName": "high",
    "nodeSelector": {"disk": "ssd"},
    "tolerations": [{"operator": "Exists"}],
    "affinity": {"nodeAffinity": {}},
    "extraEnv": [{"name": "PGSSLMODE", "value": "verify-full"}],
    "extraVolumes": [{"name": "extra", "emptyDir": {}}],
    "extraVolumeMounts": [{"name": "extra", "mountPath": "/extra"}],
}


def kubectl(*arguments: str, stdin: str = "") -> str:
    return run("kubectl", "--warnings-as-errors", "-n", NAMESPACE, *arguments, stdin=stdin)


def get(*arguments: str) -> list[Object]:
    return list(json.loads(kubectl("get", *arguments, "-o", "json"))["items"])


def set_status(pod: Object, status: Object) -> None:
    patch = json.dumps({"status": status})
    kubectl("patch", "pod", pod["metadata"]["name"], "--subresource=status", "--patch", patch)


def operator_kind(kind: str) -> Object:
    """The name of one of the Prometheus Operator's kinds, without its schema."""
    group, plural = "monitoring.coreos.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


class KubernetesTest(PodTest):
    def setUp(self) -> None:
        super().setUp()
        folder, token = self.folder, secrets.token_hex()
        os.environ |= {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
        (folder / "tokens").write_text(f"{token},test,test,system:masters\n")
        run("openssl", "genrsa", "-out", folder / "accounts.key")
        self.start("etcd", f"--data-dir={folder}/etcd", "--unsafe-no-fsync")
        self.start(
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            "--bind-address=127.0.0.1",
            "--advertise-address=10.77.0.1",
            f"--cert-dir={folder}",
            f"--token-auth-file={folder}/tokens",
            f"--service-account-issuer={API_SERVER}",
            f"--service-account-key-file={folder}/accounts.key",
            f"--service-account-signing-key-file={folder}/accounts.key",
            "--service-cluster-ip-range=10.78.0.0/24",
        ).await_output("Serving securely")
        trust = f"--certificate-authority={folder}/apiserver.crt"
        run("kubectl", "config", "set-cluster", "test", f"--server={API_SERVER}", trust)
        run("kubectl", "config", "set-credentials", "test", f"--token={token}")
        run("kubectl", "config", "set-context", "test", "--cluster=test", "--user=test")
        run("kubectl", "config", "use-context", "test")
        until("the API server", lambda: succeeds("kubectl", "get", "--raw", "/readyz"))
        self.start(
            "kube-controller-manager",
            f"--kubeconfig={folder}/kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--horizontal-pod-autoscaler-sync-period=1s",
        )

        kubectl("create", "namespace", NAMESPACE)
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        kubectl("label", "namespace", NAMESPACE, *levels)
        kinds = [operator_kind("ServiceMonitor"), operator_kind("PrometheusRule")]
        kubectl("create", "-f", "-", stdin=yaml.safe_dump_all(kinds))
        kubectl("wait", "--for=condition=Established", "crd", "--all")

    def release(self, values: Object) -> list[Object]:
        """Installs or upgrades, and returns what is then in the cluster."""
        installing = self.start(*helm("upgrade", "--install", "detent", values=values))
        waiting = [
            "-l",
            "app.kubernetes.io/component=migration",
            "--field-selector=status.phase=Pending",
        ]
        [pod] = until("the migration's pod", lambda: get("pods", *waiting))
        self.start_pod(pod["spec"], get("secrets")).result()
        set_status(pod, {"phase": "Succeeded"})
        self.assertIn("DETENT_SERVER=detent-headless.jobs.svc:7070", installing.result())
        return get("secrets,deployments,services,servicemonitors,prometheusrules,jobs")

    def test_the_api_server_accepts_every_option(self) -> None:
        for release, values in ("detent", {"database": DATABASE}), ("x" * 53, EVERY_OPTION):
            objects = yaml.safe_dump_all(render(values, release))
            kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", stdin=objects)

    def test_one_command_installs_three_nodes_and_an_upgrade_keeps_the_secrets(self) -> None:
        values: Object = {"database": DATABASE, "access": {"callers": {"biller": BILLER}}}
        installed = self.release(values)
        self.assertNotIn("detent-migrate", [item["metadata"]["name"] for item in installed])
        self.assertTrue(find(installed, "PrometheusRule")["spec"]["groups"])

        nodes = ["pods", "-l", "app.kubernetes.io/component=node"]
        until("the autoscaler to ask for three pods", lambda: len(get(*nodes)) == 3)
        for pod in get(*nodes):
            node = self.start_node(pod["spec"], installed)
            ready = [{"type": "Ready", "status": "True"}]
            set_status(pod, {"phase": "Running", "podIP": node.address, "conditions": ready})
            self.assertIn("# TYPE detent_", scrape(node, installed))
        kubectl("wait", "pdb/detent", "--for=jsonpath={.status.disruptionsAllowed}=1")
        for name in "detent", "detent-headless":
            selector = find(installed, "Service", name)["spec"]["selector"]
            labels = ",".join(f"{key}={value}" for key, value in selector.items())
            self.assertEqual(len(get("pods", "-l", labels)), 3)
        template = find(installed, "Deployment")["spec"]["template"]

        values["access"]["callers"]["newcomer"] = BILLER
        upgraded = self.release(values)
        self.assertEqual(find(upgraded, "Deployment")["spec"]["template"], template)
        for name in "detent-ca", "detent-caller-admin":
            self.assertEqual(secret(upgraded, name), secret(installed, name))
        # The newly signed certificate serves the old callers.
        self.start_node(template["spec"], upgraded)
        self.fire_on_the_biller(installed)

        moved = self.release(values | {"database": {"url": DATABASE["url"] + "?sslmode=disable"}})
        self.assertNotEqual(find(moved, "Deployment")["spec"]["template"], template)
