"""TLS and tokens, against a node that demands both."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

from support import PATIENCE, NodeTest

import detent
from detent import v1
from detent._cluster import Link, _Server

TOKEN = "a-token-for-this-test"


class CredentialsTest(NodeTest):
    flags = [
        *("--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem"),
        *("--tls-client-ca-file", "cert.pem", "--access-file", "access.json"),
    ]

    @classmethod
    def prepare(cls):
        make_certificate = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 "
            "-subj /CN=test -addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem"
        )
        subprocess.run(make_certificate.split(), cwd=cls.folder, check=True, capture_output=True)
        caller = {"name": "me", "token": TOKEN, "roles": ["admin"], "namespaces": ["*"]}
        Path(cls.folder, "access.json").write_text(json.dumps([caller]))

    def setUp(self):
        self.token_file = Path(self.folder, "token")
        self.token_file.write_text(f"\ufeff{TOKEN}\r\n")
        variables = {
            "DETENT_TOKEN_FILE": str(self.token_file),
            "DETENT_TLS_CA_FILE": f"{self.folder}/cert.pem",
            "DETENT_TLS_CLIENT_CERT_FILE": f"{self.folder}/cert.pem",
            "DETENT_TLS_CLIENT_KEY_FILE": f"{self.folder}/key.pem",
        }
        environment = mock.patch.dict(os.environ, variables)
        environment.start()
        self.addCleanup(environment.stop)
        self.address = self.address.replace("127.0.0.1", "localhost")
        super().setUp()

    def test_client_and_worker_get_in_with_the_environments_credentials(self):
        self.start_worker(lambda context: None)
        self.schedule("job")
        self.await_record("job", v1.FIRE_STATE_SUCCEEDED)
        self.assertEqual(self.client.get_caller().name, "me")

    def test_a_token_file_is_read_again(self):
        self.client.list_jobs()
        self.token_file.write_text("another-token-altogether")
        self.assert_fails("UNAUTHENTICATED", "", self.client.list_jobs)
        self.token_file.write_text("")
        self.assert_fails("FAILED_PRECONDITION", "token_file", self.client.list_jobs)

    def test_a_refused_worker_gives_up(self):
        wrong = detent.Credentials(token="another-token-altogether")
        self.assertNotIn("altogether", repr(wrong))
        _, run = self.start_worker(print, credentials=wrong)
        self.assert_fails("UNAUTHENTICATED", "", run.result, PATIENCE)

    def test_the_nodes_name_is_checked(self):
        credentials = detent.Credentials(tls_server_name="elsewhere")
        client = self.connect(credentials=credentials, first_contact_deadline=0)
        self.assert_fails("UNAVAILABLE", "cannot reach", client.list_jobs)

    def test_an_empty_file_of_authorities_is_refused(self):
        client = self.connect(credentials=detent.Credentials(tls_ca_file=os.devnull))
        self.assert_fails("FAILED_PRECONDITION", "not in PEM format", client.list_jobs)

    def test_a_token_leaves_the_machine_unencrypted_only_on_request(self):
        def headers(address, **fields):
            with mock.patch("grpc.insecure_channel"):
                credentials = detent.Credentials(token=TOKEN, **fields)
                return Link(_Server("node", 7070), address, credentials).metadata()

        bearer = [("authorization", f"Bearer {TOKEN}")]
        self.assertEqual(headers("::1"), bearer)
        self.assertEqual(headers("192.0.2.1", allow_plaintext_token=True), bearer)
        self.assert_fails("FAILED_PRECONDITION", "unencrypted", headers, "192.0.2.1")
