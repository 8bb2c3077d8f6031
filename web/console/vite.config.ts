import react from "@vitejs/plugin-react";
import { defaultClientConditions, defineConfig } from "vite";

export default defineConfig({
  base: "./",
  plugins: [react()],
  resolve: { conditions: ["tidewatch-source", ...defaultClientConditions] },
  build: {
    // The first browsers with `light-dark()`.
    target: ["chrome123", "firefox120", "safari17.5"],
    // An inlined file would be a data: address, which the security policy forbids.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 1200,
    reportCompressedSize: false,
  },
  server: { proxy: { "/v1": { target: process.env.TIDEWATCH_URL ?? "http://127.0.0.1:7480", ws: true } } },
});
