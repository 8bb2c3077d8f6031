// What a test imports. `server` is a new, empty server; any test fails if its page throws or breaks the security policy.
import { test as base, expect } from "@playwright/test";
import { Server } from "./server.ts";

export { signIn } from "./browser.ts";
export { PASSWORD, Server } from "./server.ts";
export { expect };

interface Fixtures {
  server: Server;
  /** Further options of `tidewatch serve`, in one string. Set it with `test.use`. */
  serveOptions: string;
  onTerminal: boolean;
}

export const test = base.extend<Fixtures>({
  serveOptions: ["", { option: true }],
  onTerminal: [false, { option: true }],
  server: async ({ serveOptions, onTerminal }, run) => {
    const server = await (onTerminal ? Server.onTerminal() : Server.serve(...serveOptions.split(" ").filter(Boolean)));
    await run(server);
    await server.remove();
  },
  context: async ({ context }, run) => {
    const faults: string[] = [];
    context.on("weberror", (failure) => faults.push(failure.error().message));
    context.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    await run(context);
    expect(faults).toEqual([]);
  },
});
