import { defineConfig } from "vitest/config";

// Where this is set, each start of Node reads every certificate first. The tests start hundreds, and use no TLS.
delete process.env.NODE_EXTRA_CA_CERTS;

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    // What is built already needs no second translation.
    server: { deps: { external: [/\/dist\//] } },
  },
});
