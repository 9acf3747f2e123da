import type { Command } from "commander";
import { lazily, reader, withReaderOptions } from "../../../command/options.js";
import type { Opening } from "../../replay/prompt.js";

export function defineReplayCommands(tracepin: Command): void {
  const replay = reader(tracepin, "replay");
  // The two flags share one list, which keeps their order.
  const addOpening = (opening: Opening): void => {
    replay.setOptionValue("openings", [...((replay.getOptionValue("openings") ?? []) as Opening[]), opening]);
  };
  replay
    .description("step through the snapshots with GDB's tfind, tdump and print")
    .option("--ex <command>", "run this command first; repeatable", (command) => addOpening({ command }))
    .option("-x, --command <file>", "run the commands in this file first; repeatable", (file) => addOpening({ file }))
    .option("--batch", "exit after the --ex and -x commands")
    .action(lazily(() => import("../replay.js")));
  withReaderOptions(tracepin.command("dap").argument("[file]", "the trace, where the editor names none"))
    .description("let an editor step through a trace: the Debug Adapter Protocol, on standard input and output")
    .action(lazily(() => import("../dap.js")));
}
