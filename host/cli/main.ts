#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { defineCommands } from "./commands.js";
import { report } from "./failure.js";

// Node 20's V8 optimises a function so soon that a short run spends a fifth of its CPU time compiling what it has
// finished with. Later versions have other settings.
if (process.versions.v8.startsWith("11.")) {
  setFlagsFromString("--interrupt-budget=600000 --wasm-tiering-budget=20000000");
}

// If the host goes, the agent undoes the patches by itself.
process.on("uncaughtException", (error) => process.exit(report(error)));

try {
  await defineCommands().parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
