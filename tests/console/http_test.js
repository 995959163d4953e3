// JSON over HTTP, and the checks and limits around it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, before, describe, it } from "node:test";
import { gzipSync } from "node:zlib";
import { eventually, Node, TOKENS } from "./support.js";

const SERVICE = "/detent.v1.Scheduler/";
const MIB = 1 << 20;
const node = new Node();

function send(path, { body, tls, ...options } = {}) {
  const url = `${tls ? "https" : "http"}://${node.address}${path}`;
  return new Promise((resolve, reject) => {
    const request = (tls ? https : http).request(
      url,
      { agent: false, ...tls, ...options },
      (response) =>
        text(response).then(
          (body) => resolve({ status: response.statusCode, headers: response.headers, body }),
          reject,
        ),
    );
    request.on("error", reject).end(body);
  });
}

const post = (method, body, headers, tls) =>
  send(SERVICE + method, { method: "POST", body, headers, tls });

/** Sends bytes, and returns all that comes back until the node closes the connection. */
function exchange(bytes) {
  const [host, port] = node.address.split(":");
  const socket = net.connect(port, host);
  socket.write(bytes);
  return text(socket);
}

const statusesIn = (answers) => [...answers.matchAll(/HTTP\/1\.1 (\d+)/g)].map((match) => match[1]);
const job = (name) => JSON.stringify({ job: { name, handler: "h", durable: true } });
const bearer = (token) => ({ Authorization: `Bearer ${token}` });

function methodsInProto() {
  const proto = readFileSync(
    new URL("../../proto/detent/v1/scheduler.proto", import.meta.url),
    "utf8",
  );
  const methods = [...proto.matchAll(/rpc (\w+)\(\w+\) returns \((stream )?/g)];
  assert.ok(methods.length > 40);
  return methods.map(([, name, streams]) => ({ name, streams }));
}

describe("HTTP", () => {
  after(() => node.remove());

  describe("without authentication", () => {
    before(() => node.start(["--http-hosts", "detent.internal"]));
    after(() => node.stop());

    it("takes either spelling of fields, a BOM and CRLF, and answers in Protobuf JSON", async () => {
      const body =
        '\uFEFF{\r\n"job": {"name": "é", "handler": "h", "durable": true, "at_most_once": true,\r\n"pauseAfterFailures": 2}}\r\n';
      const { status, headers, body: answer } = await post("AddJob", body);
      assert.equal(status, 200, answer);
      assert.equal(headers["content-type"], "application/json");
      const { name, atMostOnce, pauseAfterFailures } = JSON.parse(answer);
      assert.deepEqual([name, atMostOnce, pauseAfterFailures], ["é", true, 2]);
    });

    it("serves every unary method", async () => {
      for (const { name, streams } of methodsInProto()) {
        const { status, body } = await post(name, '{"namespace": "walk"}');
        assert.ok((streams ? [501] : [200, 400]).includes(status), `${name}: ${body}`);
      }
    });

    it("gives each fault its status, code and cause", async () => {
      await post("AddJob", job("taken"));
      const cases = [
        ["GetJob", '{"name": "nope"}', 404, "NOT_FOUND", /no job "nope"/],
        ["GetJob", "", 400, "INVALID_ARGUMENT", /^name: /],
        ["GetJob", '{"nmae": "x"}', 400, "INVALID_ARGUMENT", /nmae/],
        ["GetJob", '{"name": "x"', 400, "INVALID_ARGUMENT", /not the JSON of a GetJobRequest/],
        ["GetJob", "[]", 400, "INVALID_ARGUMENT", /not a JSON object/],
        ["GetJob", Buffer.from('{"name": "\xff"}', "latin1"), 400, "INVALID_ARGUMENT", /UTF-8/],
        ["GetJob", `{"name": ${"[".repeat(MIB)}`, 400, "INVALID_ARGUMENT", /nested more than 64/],
        ["GetJob", `{"name": "\\"${"[".repeat(99)}"}`, 404, "NOT_FOUND", /no job/],
        ["GetJob", " ".repeat(4 * MIB + 1), 413, "RESOURCE_EXHAUSTED", /over 4 MiB/],
        ["AddJob", job("taken").replace('"h"', '"other"'), 409, "ALREADY_EXISTS", /handler/],
        ["Unheard", "{}", 404, "NOT_FOUND", /nothing at/],
      ];
      for (const [method, body, status, code, cause] of cases) {
        const answer = await post(method, body);
        const error = JSON.parse(answer.body);
        assert.deepEqual([answer.status, error.code], [status, code], answer.body);
        assert.match(error.message, cause);
      }
      assert.equal((await send(`${SERVICE}ListJobs`)).status, 405);
    });

    it("limits bodies that are chunked or compressed", async () => {
      const large = " ".repeat(5 * MIB);
      const [chunked, gzip] = [{ "Transfer-Encoding": "chunked" }, { "Content-Encoding": "gzip" }];
      assert.equal((await post("ListJobs", "{}", chunked)).status, 200);
      assert.equal((await post("ListJobs", large, chunked)).status, 413);
      assert.equal((await post("ListJobs", gzipSync(large), gzip)).status, 413);
    });

    it("stops reading a head that does not end, and ignores ranges", async () => {
      const endless = `GET / HTTP/1.1\r\n${"A: b\r\n".repeat(20_000)}Host: localhost\r\n\r\n`;
      assert.deepEqual(statusesIn(await exchange(endless)), ["400"]);
      const { status, body } = await send("/healthz", { headers: { Range: "bytes=0-,0-,0-" } });
      assert.deepEqual([status, body], [200, "ok\n"]);
    });

    it("refuses a foreign Origin, and changes nothing", async () => {
      for (const Origin of [
        "http://other.example",
        "null",
        "http://127.0.0.1:1",
        `${node.url}.example`,
      ]) {
        assert.equal((await post("AddJob", job("foreign"), { Origin })).status, 403, Origin);
        assert.equal((await send("/", { headers: { Origin } })).status, 403, Origin);
      }
      assert.equal((await post("GetJob", '{"name": "foreign"}', { Origin: node.url })).status, 404);
    });

    it("keeps a connection, but never takes an unread body for a request", async () => {
      const request = (method, headers, body) =>
        `POST ${SERVICE}${method} HTTP/1.1\r\nHost: localhost\r\n${headers}Content-Length: ${body.length}\r\n\r\n${body}`;
      const inner = request("AddJob", "Connection: close\r\n", job("inner"));
      const refused = request("ListJobs", "Origin: http://other.example\r\n", inner);
      assert.deepEqual(statusesIn(await exchange(refused)), ["403"]);
      assert.equal((await post("GetJob", '{"name": "inner"}')).status, 404);
      assert.deepEqual(statusesIn(await exchange(request("ListJobs", "", "{}") + inner)), [
        "200",
        "200",
      ]);
    });

    it("refuses a foreign Host, except for probes", async () => {
      const statuses = async (Host) => [
        (await post("ListJobs", "{}", { Host })).status,
        ...(
          await Promise.all(
            ["/", "/metrics", "/healthz"].map((path) => send(path, { headers: { Host } })),
          )
        ).map(({ status }) => status),
      ];
      for (const host of ["other.example", "localhost.other.example:80", "192.0.2.1"]) {
        assert.deepEqual(await statuses(host), [403, 403, 403, 200], host);
      }
      for (const host of ["LOCALHOST:9", "[::1]:9", "detent.internal:7071"]) {
        assert.deepEqual(await statuses(host), [200, 200, 200, 200], host);
      }
    });

    it("serves the console under a strict policy, and lets browsers keep it", async () => {
      const { headers, body } = await send("/");
      assert.equal(
        body,
        readFileSync(new URL("../../server/console/web/index.html", import.meta.url), "utf8"),
      );
      assert.match(headers["content-security-policy"], /^default-src 'none'; script-src 'self';/);
      assert.doesNotMatch(headers["content-security-policy"], /unsafe/);
      assert.equal((await send("/", { headers: { "If-None-Match": headers.etag } })).status, 304);
      assert.equal(
        (await send("/main.js", { headers: { "If-None-Match": headers.etag } })).status,
        200,
      );
    });
  });

  describe("with TLS and tokens", () => {
    const tls = { servername: "localhost" };
    before(async () => {
      const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(node.folder, name));
      const subject =
        "req -x509 -nodes -subj /CN=localhost -newkey ec -pkeyopt ec_paramgen_curve:P-256";
      execFileSync("openssl", [...subject.split(" "), "-out", cert, "-keyout", key], {
        stdio: "pipe",
      });
      tls.ca = readFileSync(cert);
      await node.start(["--tls-cert-file", cert, "--tls-key-file", key, ...node.accessFlags()]);
      await eventually(async () => assert.equal((await send("/readyz", { tls })).status, 200));
    });

    it("refuses every method and the metrics without a valid token", async () => {
      for (const { name } of methodsInProto()) {
        const { status, headers } = await post(name, "{}", {}, tls);
        assert.deepEqual([status, headers["www-authenticate"]], [401, "Bearer"], name);
      }
      assert.equal((await post("ListJobs", "{}", bearer("x".repeat(20)), tls)).status, 401);
      assert.equal((await send("/metrics", { tls })).status, 401);
      assert.equal((await send("/metrics", { tls, headers: bearer(TOKENS.admin) })).status, 200);
      assert.equal((await send("/", { tls })).status, 200);
    });

    it("holds a token to its role and namespaces", async () => {
      const [admin, reader] = [bearer(TOKENS.admin), bearer(TOKENS.reader)];
      const shared = '{"namespace": "shared"}';
      assert.equal((await post("PauseNamespace", shared, admin, tls)).status, 200);
      assert.equal((await post("ResumeNamespace", shared, reader, tls)).status, 403);
      assert.equal((await post("GetOverview", shared, reader, tls)).status, 200);
      assert.equal((await post("GetOverview", "{}", reader, tls)).status, 403);
      assert.equal(
        (await post("ListNamespaces", "", reader, tls)).body,
        '{"namespaces":["shared"]}',
      );
    });

    it("answers to any Host, but only to its own secure Origin", async () => {
      const status = async (Origin) =>
        (await post("ListJobs", "", { ...bearer(TOKENS.admin), Host: "any.example", Origin }, tls))
          .status;
      assert.equal(await status("https://any.example"), 200);
      assert.equal(await status("http://any.example"), 403);
      assert.equal(await status("https://other.example"), 403);
    });

    it("carries a large request and answer", async () => {
      const payload = Buffer.alloc(MIB - 1000, "detent").toString("base64");
      const body = JSON.stringify({ job: { name: "large", handler: "h", durable: true, payload } });
      await post("AddJob", body, bearer(TOKENS.admin), tls);
      const answer = await post("GetJob", '{"name": "large"}', bearer(TOKENS.admin), tls);
      assert.ok(JSON.parse(answer.body).payload === payload);
    });
  });
});
