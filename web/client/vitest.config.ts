import { defaultServerConditions } from "vite";
import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["tidewatch-source", ...defaultServerConditions] } },
  // Tests wait on conditions, so these bound only how long a failure takes.
  test: { testTimeout: 180_000, hookTimeout: 180_000, expect: { poll: { timeout: 60_000, interval: 10 } } },
});
