// Bundles `tracepin/agent` with the host's readers of values, for Frida's QuickJS. Its argument is the file to write.

import { join } from "node:path";
import process from "node:process";
import { build } from "esbuild";

const own = (name) => join(import.meta.dirname, name);

// The readers import these to unpack chunks and to print lines, which only the host does.
const unused = {
  name: "unused",
  setup: (bundler) =>
    bundler.onResolve({ filter: /^(koffi|node:zlib)$|\/(host-library|libc)\.js$/ }, () => ({ path: own("unused.ts") })),
};

await build({
  entryPoints: [own("index.ts")],
  outfile: process.argv[2],
  bundle: true,
  format: "esm",
  target: "es2022",
  platform: "neutral",
  mainFields: ["module", "main"],
  minifyWhitespace: true,
  lineLimit: 120,
  logLevel: "warning",
  alias: { buffer: "@frida/buffer", "node:buffer": own("buffer.ts"), "node:string_decoder": "@frida/string_decoder" },
  inject: [own("buffer.ts")],
  plugins: [unused],
});
