// Two steps of the build. V8 compiles a function at its first call, and saves only those that it has compiled. To save
// them all would be slower: reading that much bytecode takes longer than compiling the few that a command adds.

import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { unicodeEscape } from "../trace/values/terminal.js";
import { BYTECODE, compileBundle, exportsOf, SCRIPT } from "./bundle.js";

const [step, sample] = process.argv.slice(2) as ["planning" | "tracing", string];

// ASCII is read without decoding. esbuild escapes all else, except in regular expressions.
if (step === "planning")
  writeFileSync(SCRIPT, readFileSync(SCRIPT, "utf8").replaceAll(/[\x80-\uffff]/g, unicodeEscape));

const script = compileBundle(step === "tracing" ? readFileSync(BYTECODE) : undefined);
// On a slow machine V8 would drop the bytecode that ran first, and every start would then parse the whole script.
setFlagsFromString("--no-flush-bytecode");
const { rehearsePlanning, rehearseTracing } = exportsOf(script);
await (step === "planning" ? rehearsePlanning : rehearseTracing)(sample);
// Bytecode is taken back only under the flags that it was saved under.
setFlagsFromString("--flush-bytecode");
writeFileSync(`${BYTECODE}.new`, script.createCachedData());
renameSync(`${BYTECODE}.new`, BYTECODE);
