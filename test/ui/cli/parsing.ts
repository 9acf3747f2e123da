import { parseTracepoint } from "../../../host/compile/language/tracepoint.js";
import { defineCommands } from "../../../host/ui/cli/commands.js";

/** Throws where the command would not take these words. It runs nothing. */
export function parseOnly(words: string[]) {
  const parsed = new Error("parsed");
  // This comes before a command's own hooks, which would ask the machine's container engines.
  const tracepin = defineCommands().hook("preAction", (_, command) => {
    command.opts().tracepoint?.forEach(parseTracepoint);
    throw parsed;
  });
  try {
    tracepin.parse(words, { from: "user" });
  } catch (error) {
    if (error !== parsed) throw error;
  }
}
