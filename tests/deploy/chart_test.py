"""Starts detentd with exactly the arguments, environment and files that the chart renders."""

import base64
import unittest

from pods import BILLER, DATABASE, Object, PodTest, find, helm, render, scrape, secret
from sandbox import Process
from support import VERSION, run


def given_secret(name: str, files: dict[str, str]) -> Object:
    data = {key: base64.b64encode(text.encode()).decode() for key, text in files.items()}
    return {"kind": "Secret", "metadata": {"name": name}, "data": data}


class RunningTest(PodTest):
    def install(self, objects: list[Object]) -> Process:
        job = find(objects, "Job", "detent-migrate")
        migration = self.start_pod(job["spec"]["template"]["spec"], objects)
        self.assertIn("migrated the schema from version 0", migration.result())
        return self.start_node(find(objects, "Deployment")["spec"]["template"]["spec"], objects)

    def assert_refused(self, client: Process, reason: str) -> None:
        with self.assertRaisesRegex(AssertionError, reason):
            client.result()

    def test_the_defaults_fire_over_tls_and_only_for_known_callers(self) -> None:
        objects = render({"database": DATABASE, "access": {"callers": {"biller": BILLER}}})
        node = self.install(objects)
        self.fire_on_the_biller(objects)
        self.assertIn("# TYPE detent_", scrape(node, objects))

        stranger = {"ca.crt": secret(objects, "detent-tls")["ca.crt"]}
        self.assert_refused(self.start_client(stranger, "list"), "token")
        reader = secret(objects, "detent-caller-metrics")
        self.assert_refused(self.start_client(reader, "pause billing"), "role")

    def test_mutual_tls_with_the_users_own_secrets(self) -> None:
        # One certificate serves as authority, node and client.
        key, certificate = self.folder / "tls.key", self.folder / "tls.crt"
        names = ["-subj", "/CN=robot", "-addext", "subjectAltName=DNS:detent-headless.jobs.svc"]
        run("openssl", "req", "-x509", "-noenc", *names, "-keyout", key, "-out", certificate)
        trust = {"ca.crt": certificate.read_text()}
        files = trust | {"tls.crt": certificate.read_text(), "tls.key": key.read_text()}
        access = "[{name: robot, certificate: robot, roles: [admin], namespaces: ['*']}]"
        objects = render(
            {
                "database": {"existingSecret": "own-database", "key": "uri"},
                "tls": {"existingSecret": "own-tls", "clientCaSecret": "own-tls"},
                "access": {"existingSecret": "own-access"},
                "monitoring": {"tokenSecret": "own-token"},
                "settings": {"history-retention": "7d", "max-queued-bytes": 100_000_000},
            }
        )
        self.assertNotIn("Secret", [item["kind"] for item in objects])
        self.install(
            [
                *objects,
                given_secret("own-database", {"uri": DATABASE["url"]}),
                given_secret("own-tls", files),
                given_secret("own-access", {"access.yaml": access}),
            ]
        )
        self.start_client(files, "list").result()
        self.assert_refused(self.start_client(trust, "list"), "(?i)certificate|connect")

    def test_behind_a_mesh_tokens_are_still_checked(self) -> None:
        objects = render({"database": DATABASE, "tls": {"enabled": False}})
        node = self.install(objects)
        admin = secret(objects, "detent-caller-admin")
        self.start_client(admin, "list", DETENT_ALLOW_PLAINTEXT_TOKEN="1").result()
        self.assert_refused(self.start_client({}, "list"), "token")
        self.assertIn("# TYPE detent_", scrape(node, objects))


class RenderingTest(unittest.TestCase):
    def test_it_passes_lint_and_names_this_version(self) -> None:
        run(*helm("lint", "--strict", values={"database": DATABASE}))
        pod = find(render({"database": DATABASE}), "Deployment")["spec"]["template"]["spec"]
        self.assertEqual(pod["containers"][0]["image"], f"detent:{VERSION}")

    def test_mistakes_are_named(self) -> None:
        cases: list[tuple[Object, str]] = [
            ({"database": {}}, "give either database.url or"),
            ({"database": DATABASE | {"existingSecret": "too"}}, "and not both"),
            ({"tls": {"enable": False}}, "enable.* not allowed"),
            ({"tls": {"enabled": False, "clientCaSecret": "ca"}}, "needs tls.enabled"),
            ({"access": {"callers": {"a": BILLER | {"roles": ["worker"]}}}}, "must be one of"),
            ({"access": {"existingSecret": "own"}}, "give monitoring.tokenSecret"),
        ]
        for values, message in cases:
            with self.subTest(message), self.assertRaisesRegex(AssertionError, message):
                render({"database": DATABASE} | values)

    def test_no_allowed_peers_means_nobody(self) -> None:
        objects = render({"database": DATABASE, "networkPolicy": {"clients": [], "scrapers": []}})
        policy = find(objects, "NetworkPolicy")["spec"]
        self.assertEqual((policy["policyTypes"], policy["ingress"]), (["Ingress"], None))
