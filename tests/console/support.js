// A real node with its own PostgreSQL, real workers, and Chromium.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const PATIENCE = 60_000;
const BIN =
  process.env.DETENT_TEST_BIN ?? fileURLToPath(new URL("../../build/bin", import.meta.url));
const DETENTD = process.env.DETENT_TEST_DETENTD ?? join(BIN, "detentd");
const CLI = process.env.DETENT_TEST_CLI ?? join(BIN, "detent");

export const TOKENS = { admin: "admin-0123456789abcdef", reader: "reader-0123456789abcdef" };
const CALLERS = [
  { name: "admin", token: TOKENS.admin, roles: ["admin"], namespaces: ["*"], handlers: ["*"] },
  { name: "reader", token: TOKENS.reader, roles: ["read"], namespaces: ["shared"] },
];

/** Repeats `check` until it returns without throwing. */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE; ; await sleep(50)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

function launch(program, args, variables = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(DETENT_|PG)/.test(name));
  const env = { ...Object.fromEntries(inherited), ...variables };
  const child = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  process.once("exit", () => child.kill());
  return child;
}

async function end(child) {
  if (child.kill()) await once(child, "exit");
}

export class Node {
  folder = mkdtempSync(join(tmpdir(), "detent-console-"));
  workers = [];

  constructor() {
    // Under root, PostgreSQL runs as another user.
    chmodSync(this.folder, 0o755);
  }

  /** The flags that make the node ask for TOKENS. */
  accessFlags() {
    const file = join(this.folder, "access.json");
    writeFileSync(file, JSON.stringify(CALLERS), { mode: 0o600 });
    return ["--access-file", file];
  }

  async start(flags = [], httpAddress = "127.0.0.1:0") {
    const places = ["--listen", "127.0.0.1:0", "--http-listen", httpAddress];
    this.token = flags.includes("--access-file") ? TOKENS.admin : undefined;
    this.process = launch(DETENTD, ["--data-dir", join(this.folder, "data"), ...places, ...flags]);
    let log = "";
    await new Promise((resolve, reject) => {
      this.process.stderr.on("data", (text) => {
        log += text;
        if (/is listening on \S+\s/.test(log)) resolve();
      });
      this.process.on("exit", () => reject(new Error(`detentd ended:\n${log}`)));
    });
    this.grpcAddress = log.match(/is listening on (\S+)/)[1];
    this.address = log.match(/HTTP on (\S+)/)[1];
    this.url = `http://${this.address}`;
    if (!flags.includes("--tls-cert-file")) await eventually(() => this.call("ListPauses", {}));
  }

  async stop() {
    await Promise.all(this.workers.splice(0).map(end));
    await end(this.process);
  }

  async remove() {
    await this.stop();
    rmSync(this.folder, { recursive: true });
  }

  /** Serves the handler "shell", which runs the entry `script` of a job's data. */
  startWorker(namespace) {
    const args = ["worker", "--server", this.grpcAddress, "--namespace", namespace];
    const rest = ["--handler", "shell", "--drain-timeout", "1ms", "--", "sh", "-c"];
    const variables = this.token && { DETENT_TOKEN: this.token };
    const worker = launch(CLI, [...args, ...rest, 'eval "$DETENT_DATA_SCRIPT"'], variables);
    worker.stderr.resume();
    this.workers.push(worker);
  }

  sql(statement) {
    const socket = join(this.folder, "data", "postgres");
    execFileSync("psql", [
      "-X",
      "-h",
      socket,
      "-p",
      "5432",
      "-U",
      "detent",
      "postgres",
      "-c",
      statement,
    ]);
  }

  async call(method, request) {
    const response = await fetch(`${this.url}/detent.v1.Scheduler/${method}`, {
      method: "POST",
      headers: this.token && { Authorization: `Bearer ${this.token}` },
      body: JSON.stringify(request),
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(`${method}: ${answer.code}: ${answer.message}`);
    return answer;
  }
}

export const launchChromium = () =>
  chromium.launch({
    executablePath:
      process.env.DETENT_TEST_CHROMIUM ??
      execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
