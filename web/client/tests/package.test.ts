// The package as a user gets it, and the examples of its manual. A page's blocks of one language make one program, and
// the comment after a `console.log` is what it prints.

import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";

import { jwt, PASSWORD, run, Server } from "./support/index.js";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const MANUAL = here("../../../docs/typescript.md");
const MODULES = here("../../node_modules");
let project = "";

beforeAll(async () => {
  const folder = await mkdtemp(join(tmpdir(), "tidewatch-package-"));
  project = join(folder, "project");
  await mkdir(project);
  await writeFile(join(project, "package.json"), JSON.stringify({ type: "module" }));
  const { stdout } = await run("npm", ["pack", "--silent", "--pack-destination", folder], { cwd: here("..") });
  await run("npm", ["install", "--offline", "--prefix", project, join(folder, stdout.trim())], { cwd: project });
  for (const name of ["@types", "happy-dom", "react", "react-dom", "ws"]) {
    await symlink(join(MODULES, name), join(project, "node_modules", name));
  }
  return () => rm(folder, { recursive: true, force: true });
});

async function blocks(page: string, language: string): Promise<string> {
  const found = (await readFile(page, "utf8")).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"));
  return Array.from(found, ([, block]) => block).join("");
}

/** Writes a page's program for a new server that has run the page's SQL, and compiles it unless it is JavaScript. */
async function prepare(page: string, language: string, lib = "es2022"): Promise<{ code: string; server: Server }> {
  const server = await Server.start(await blocks(page, "sql"));
  const code = (await blocks(page, language)).replaceAll("http://127.0.0.1:7480", server.url);
  await writeFile(join(project, `example.${language}`), code);
  if (language !== "js") {
    const options =
      `--strict --skipDefaultLibCheck --module nodenext --target es2022 --lib ${lib} --types node --jsx react-jsx`.split(
        " ",
      );
    await node(join(MODULES, "typescript/bin/tsc"), ...options, `example.${language}`);
  }
  return { code, server };
}

async function node(...options: string[]): Promise<string> {
  const env = { ...process.env, TIDEWATCH_PASSWORD: PASSWORD, FORCE_COLOR: "0" };
  const { stdout } = await run(process.execPath, options, { cwd: project, env, timeout: 150_000 }).catch(
    (error: unknown) => {
      throw new Error(`${String(error)}${(error as { stdout: string }).stdout}`);
    },
  );
  return stdout;
}

test.each([
  ["the package's README", here("../README.md"), "js"],
  ["the manual", MANUAL, "ts"],
])("the examples of %s print what is shown", async (_, page, language) => {
  const { code } = await prepare(page, language);
  const shown = Array.from(code.matchAll(/console\.log\(.*; \/\/ (.*)/g), ([, line]) => line);
  expect(shown.length).toBeGreaterThan(1);
  expect((await node("example.js")).trimEnd().split("\n")).toEqual(shown);
});

test("the manual's React example shows its rows", async () => {
  const { server } = await prepare(MANUAL, "tsx", "es2022,dom");
  await server.admit();
  const page = `
    const window = new (await import("happy-dom")).Window();
    const fetch = async () => new Response(${JSON.stringify(jwt(600))});
    Object.assign(globalThis, { window, document: window.document, fetch, WebSocket: (await import("ws")).default });
    globalThis.navigator ??= window.navigator;
    document.body.innerHTML = '<div id="root"></div>';
    await import("./example.js");
    setInterval(() => {
      const items = Array.from(document.querySelectorAll("li"), (item) => item.textContent);
      if (items.length > 0) process.stdout.write(items.join(), () => process.exit());
    }, 10);`;
  expect(await node("--input-type=module", "--eval", page)).toBe("ann: 150,bob: 70");
});
