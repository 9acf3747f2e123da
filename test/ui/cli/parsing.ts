import { parseTracepoint } from "../../../host/compile/language/tracepoint.js";
import { defineCommands } from "../../../host/ui/cli/commands.js";

/** Throws where the command would not take these words. It runs nothing. */
export function parseOnly(words: string[]) {
  const tracepin = defineCommands();
  for (const command of tracepin.commands) command.action(() => command.opts().tracepoint?.forEach(parseTracepoint));
  tracepin.parse(words, { from: "user" });
}
