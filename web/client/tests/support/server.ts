import { execFile, spawn, type ChildProcess } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { Tidewatch, type Credentials, type TidewatchOptions } from "tidewatch";
import { onTestFinished } from "vitest";
import WebSocket from "ws";

import { Link } from "./link.js";

export const PASSWORD = "spring tide \u{1F30A}";
const JWT_KEY = "a key that is only for these tests";
const PROGRAM = process.env.TIDEWATCH ?? fileURLToPath(new URL("../../../../target/debug/tidewatch", import.meta.url));

export const run = promisify(execFile);

/** A JWT that the server accepts for about this many seconds, once `admit` has been called. */
export function jwt(seconds: number, claims: object = {}): string {
  const part = (value: object): string => Buffer.from(JSON.stringify(value)).toString("base64url");
  const exp = Math.ceil(Date.now() / 1000 + seconds);
  const text = `${part({ alg: "HS256", typ: "JWT" })}.${part({ role: "web", exp, ...claims })}`;
  return `${text}.${createHmac("sha256", JWT_KEY).update(text).digest("base64url")}`;
}

/** A folder that goes when the test ends. */
export async function scratchFolder(): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "tidewatch-client-"));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

/** The real program, for one test. */
export class Server {
  /** What clients connect through. Its address outlasts a restart. */
  readonly link = new Link(() => this.#port);
  readonly #folder: string;
  readonly #options: string[];
  #process: ChildProcess | undefined;
  #port = 0;

  private constructor(folder: string, options: string[]) {
    this.#folder = folder;
    this.#options = options;
  }

  static async start(schema = "", options = ["--memory"]): Promise<Server> {
    const server = new Server(await scratchFolder(), options);
    onTestFinished(() => server.stop());
    await server.link.listen();
    await server.launch();
    if (schema) await server.sql(schema);
    return server;
  }

  /** Makes the role that `jwt` names, which may read every table. */
  async admit(): Promise<this> {
    await this.sql("CREATE ROLE web; GRANT SELECT ON ALL TABLES IN SCHEMA public TO web");
    return this;
  }

  /** Its own address, which a cut link leaves alone. */
  get url(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  get #context(): { cwd: string; env: NodeJS.ProcessEnv } {
    const secrets = { TIDEWATCH_PASSWORD: PASSWORD, TIDEWATCH_JWT_KEY: JWT_KEY };
    return { cwd: this.#folder, env: { ...process.env, ...secrets, XDG_STATE_HOME: this.#folder } };
  }

  async launch(): Promise<void> {
    const options = ["serve", "--sql", "127.0.0.1:0", "--http", "127.0.0.1:0", ...this.#options];
    const child = (this.#process = spawn(PROGRAM, options, this.#context));
    let output = "";
    child.stderr.on("data", (text) => (output += String(text)));
    this.#port = await new Promise((resolve, reject) => {
      child.stdout.on("data", (text) => {
        const port = /^\s*http\s+\S*:(\d+)\S*\s/m.exec((output += String(text)))?.[1];
        if (port) resolve(Number(port));
      });
      child.on("error", reject).on("close", () => reject(new Error(`${PROGRAM} ended:\n${output}`)));
    });
  }

  async stop(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const child = this.#process;
    this.#process = undefined;
    // Something else may take the port.
    this.#port = 0;
    if (child?.kill(signal)) await once(child, "exit");
  }

  /** A client that goes through the link, and retries quickly. */
  client(
    options: Omit<Partial<TidewatchOptions>, keyof Credentials> = {},
    credentials: Credentials = { user: "admin", password: PASSWORD },
  ): Tidewatch {
    const defaults = { url: this.link.url, WebSocket, minRetryDelay: 5, maxRetryDelay: 50 };
    const client = new Tidewatch({ ...defaults, ...options, ...credentials });
    onTestFinished(() => client.close());
    return client;
  }

  /** Runs SQL with none of the client's code. */
  async sql(sql: string): Promise<{ rows: unknown[][]; commit: number }> {
    const headers = { authorization: `Basic ${Buffer.from(`admin:${PASSWORD}`).toString("base64")}` };
    const response = await fetch(`${this.url}/v1/sql`, { method: "POST", headers, body: JSON.stringify({ sql }) });
    if (!response.ok) throw new Error(`${sql}\n${await response.text()}`);
    return (await response.json()) as { rows: unknown[][]; commit: number };
  }

  /** Runs each statement in a commit of its own, from another process. The server must have a data directory. */
  async script(statements: readonly string[]): Promise<void> {
    const running = run(PROGRAM, ["sql"], { ...this.#context, maxBuffer: Infinity });
    running.child.stdin?.end(statements.map((statement) => `${statement};\n`).join(""));
    await running;
  }
}
