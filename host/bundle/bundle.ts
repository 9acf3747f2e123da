// Node takes longer to find, link and compile the command's hundreds of modules than to run them. So the command is one
// script, which the Makefile here makes from entry.ts, and V8's bytecode for it is kept beside it.

import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import type { Script } from "node:vm";
import type * as Entry from "./entry.js";

// An `import` of these would load all that they offer lazily, streams included.
const require = createRequire(import.meta.filename);
const fs = require("node:fs") as typeof import("node:fs");
const vm = require("node:vm") as typeof import("node:vm");

/** As deep in dist/ as system/built-files.js, which finds the package from there. */
const DIRECTORY = `${import.meta.dirname}/../bundle`;
export const SCRIPT = `${DIRECTORY}/command.js`;
export const BYTECODE = `${DIRECTORY}/command.bytecode`;

type Wrapper = (load: NodeJS.Require, directory: string, meta: Pick<ImportMeta, "dirname" | "url">) => typeof Entry;

/** V8 passes over bytecode that another version made, or that was made under other flags. */
export function compileBundle(bytecode?: Buffer): Script {
  return new vm.Script(fs.readFileSync(SCRIPT, "latin1"), { filename: SCRIPT, cachedData: bytecode });
}

export function exportsOf(bundle: Script): typeof Entry {
  const meta = { dirname: DIRECTORY, url: pathToFileURL(SCRIPT).href };
  return (bundle.runInThisContext() as Wrapper)(require, DIRECTORY, meta);
}

export function loadBundle(): typeof Entry {
  return exportsOf(compileBundle(fs.readFileSync(BYTECODE)));
}
