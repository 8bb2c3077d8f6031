import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "@playwright/test";
import type { PreviewServer } from "vite";

export const PASSWORD = "low-water";

export const PROGRAM =
  process.env.TIDEWATCH ?? fileURLToPath(new URL("../../../../target/debug/tidewatch", import.meta.url));

export interface Answer {
  rows: unknown[][];
  count?: number;
  commit: number;
}

/** Serves the last `vite build` before a server, so that trying a change takes no Rust build. */
async function previewOf(target: string): Promise<PreviewServer> {
  const { preview } = await import("vite");
  const headers = { "content-security-policy": "default-src 'self'" };
  return preview({
    root: fileURLToPath(new URL("../..", import.meta.url)),
    configFile: false,
    logLevel: "silent",
    preview: { host: "127.0.0.1", port: 0, headers, proxy: { "/v1": { target, ws: true } } },
  });
}

/** A Tidewatch process with a directory and ports of its own. */
export class Server {
  url = "";
  /** What it has printed on standard output since it last started. */
  output = "";
  #process: ChildProcess | undefined;
  #preview: PreviewServer | undefined;
  readonly #command: string[];
  readonly directory: string;

  readonly #onTerminal: boolean;

  private constructor(directory: string, command: string[], onTerminal: boolean) {
    this.directory = directory;
    this.#command = command;
    this.#onTerminal = onTerminal;
  }

  /** `tidewatch serve` on a new data directory, with these further options. */
  static async serve(...options: string[]): Promise<Server> {
    return Server.#launch((directory) => ["serve", "--data", join(directory, "data"), ...options]);
  }

  /** A server in memory whose output is a terminal, since only there does it print its link. */
  static async onTerminal(): Promise<Server> {
    return Server.#launch(() => ["serve", "--memory"], true);
  }

  static async demo(name: string): Promise<Server> {
    return Server.#launch(() => ["demo", name]);
  }

  static async #launch(command: (directory: string) => string[], onTerminal = false): Promise<Server> {
    const directory = await mkdtemp(join(tmpdir(), "tidewatch-console-"));
    const server = new Server(directory, command(directory), onTerminal);
    await server.start();
    if (process.env.TIDEWATCH_CONSOLE === "dist") server.#preview = await previewOf(server.url);
    return server;
  }

  /** Where to open the console: the program's own, or with `TIDEWATCH_CONSOLE=dist` the last `vite build`. */
  get consoleUrl(): string {
    return new URL(this.#preview?.resolvedUrls?.local[0] ?? this.url).origin;
  }

  /** Starts it, after a `stop` on the same port and data. */
  async start(): Promise<void> {
    const http = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const words = [...this.#command, "--sql", "127.0.0.1:0", "--http", http];
    const [program, options] = this.#onTerminal
      ? ["script", ["--quiet", "--flush", "--command", `exec "$TIDEWATCH" ${words.join(" ")}`, "/dev/null"]]
      : [PROGRAM, words];
    const child = spawn(program, options, {
      env: { ...process.env, TIDEWATCH: PROGRAM, TIDEWATCH_PASSWORD: PASSWORD, XDG_STATE_HOME: this.directory },
    });
    this.#process = child;
    this.output = "";
    let log = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => (log += text));
    this.url = await new Promise((resolve, reject) => {
      child.stdout.setEncoding("utf8").on("data", (text: string) => {
        this.output += text;
        const address = /^\s*http\s+\S*?(127\.0\.0\.1:\d+)\S*\s/m.exec(this.output)?.[1];
        if (address !== undefined) resolve(`http://${address}`);
      });
      child.on("error", reject).on("close", () => {
        reject(new Error(`${PROGRAM} ended:\n${log}`));
      });
    });
  }

  /** The one-time link of a server on a terminal. */
  async link(): Promise<string> {
    const find = (): string | undefined => /(#code=\S+)\s/.exec(this.output)?.[1];
    await expect.poll(find).toBeDefined();
    return `${this.consoleUrl}/${find() ?? ""}`;
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    const child = this.#process;
    if (child?.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    await once(child, "exit");
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  /** Stops it and removes its files. */
  async remove(): Promise<void> {
    await this.stop();
    await this.#preview?.close();
    await rm(this.directory, { recursive: true, force: true });
  }

  /** Runs a statement, or a script without parameters, as the administrator. */
  async sql(sql: string, params?: unknown[]): Promise<Answer> {
    const response = await fetch(`${this.url}/v1/sql`, {
      method: "POST",
      headers: { authorization: `Basic ${btoa(`admin:${PASSWORD}`)}`, "content-type": "application/json" },
      body: JSON.stringify({ sql, params }),
    });
    if (!response.ok) throw new Error(`${sql}\n${await response.text()}`);
    return (await response.json()) as Answer;
  }
}
