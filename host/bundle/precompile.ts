// A step of the build. V8 compiles a function at its first call, and saves only those that it has compiled. To save
// them all would be slower: reading that much bytecode takes longer than compiling the few that a command adds.

import { readFileSync, writeFileSync } from "node:fs";
import { unicodeEscape } from "../trace/values/terminal.js";
import { BYTECODE, compileBundle, exportsOf, SCRIPT } from "./bundle.js";

// ASCII is read without decoding. esbuild escapes all else, except in regular expressions.
writeFileSync(SCRIPT, readFileSync(SCRIPT, "utf8").replaceAll(/[\x80-\uffff]/g, unicodeEscape));

const script = compileBundle();
await exportsOf(script).rehearse(process.argv[2]!);
writeFileSync(BYTECODE, script.createCachedData());
