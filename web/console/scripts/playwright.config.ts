// Commands that need a browser and a server, and so borrow the tests' runner.
import { defineConfig } from "@playwright/test";
import tests from "../playwright.config.ts";

export default defineConfig(tests, {
  testDir: ".",
  testMatch: ["bench.ts", "screenshot.ts"],
  timeout: 0,
  use: { viewport: { width: 1280, height: 800 } },
});
