import { defineConfig } from "vite";

// Makes the one module that the server gives out as /tidewatch.js. The package itself is compiled by tsc.
export default defineConfig({
  build: {
    lib: { entry: "src/index.ts", formats: ["es"], fileName: "tidewatch" },
    emptyOutDir: false,
    minify: false,
    target: "es2022",
  },
});
