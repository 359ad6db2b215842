import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig(({ command }) => ({
  plugins: [react()],
  // Relative addresses let a reverse proxy serve the Studio under a prefix.
  base: "./",
  resolve: { tsconfigPaths: true },
  // The server swaps this for a fresh nonce in every page that it sends.
  html: command === "build" ? { cspNonce: "CSP_NONCE" } : {},
  build: {
    outDir: "../src/deertrail/api/static",
    emptyOutDir: true,
    license: { fileName: "licenses.md" },
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 900,
  },
  server: { proxy: { "^/(api/|openapi.json)": "http://127.0.0.1:8420" } },
}));
