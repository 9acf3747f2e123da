#!/usr/bin/env node
import { defineCommands } from "./commands.js";
import { report } from "./failure.js";

// If the host goes, the agent undoes the patches by itself.
process.on("uncaughtException", (error) => process.exit(report(error)));

try {
  await defineCommands().parseAsync();
} catch (error) {
  process.exitCode = report(error);
}
