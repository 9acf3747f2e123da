import { availableParallelism } from "node:os";
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

// Where this is set, each start of Node reads every certificate first. The tests start hundreds, and use no TLS.
delete process.env.NODE_EXTRA_CA_CERTS;
// Where the system's Go is too old, `scripts/setup test` puts another here.
process.env.PATH = `${join(import.meta.dirname, "build/go/usr/bin")}:${process.env.PATH}`;
// The tests share a cache, which is not the user's.
process.env.XDG_CACHE_HOME = join(import.meta.dirname, "build/cache");
// Go's own would lie in that one, which each run empties.
process.env.GOCACHE = join(import.meta.dirname, "build/go-cache");

/** These start first, in this order, so that no core is left to finish a long file alone. */
// prettier-ignore
const LONG_FILES = [
  "ui/cli/install", "tracer/soak", "tracer/real-programs", "tracer/attach", "symbols/differential/", "agent/", "tracer/",
  "process/", "ui/view/page", "x86/", "compile/", "ui/cli/", "tools/", "trace/values/", "symbols/",
];

class LongFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const rank = ({ moduleId }: TestSpecification) =>
      [...LONG_FILES, ""].findIndex((start) => moduleId.includes(`/test/${start}`));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  // Tests import host/ and get what was built from it, which loads faster and is what users run.
  resolve: { alias: [{ find: /^(\.\.\/)+host\//, replacement: join(import.meta.dirname, "dist/") }] },
  test: {
    include: ["test/**/*.test.ts"],
    // The programs that these need are slow to install.
    exclude: process.env.TRACEPIN_INTEROP ? [] : ["test/interop/**"],
    globalSetup: "test/support/build.ts",
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // One to spare, since a test often waits.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: LongFirst },
  },
});
