import { defineCommands } from "../../dist/cli/commands.js";
import { parseTracepoint } from "../../dist/language/tracepoint.js";

/** Throws where the command would not take these words. It runs nothing. */
export function parseOnly(words: string[]) {
  const tracepin = defineCommands();
  for (const command of tracepin.commands) command.action(() => command.opts().tracepoint?.forEach(parseTracepoint));
  tracepin.parse(words, { from: "user" });
}
