import type { Command } from "commander";
import { lazily } from "../../../command/options.js";
import { withTarget } from "../../../command/run-options.js";

export function defineGdbCommands(tracepin: Command): void {
  withTarget(tracepin.command("gdbserver"))
    .description("let GDB trace a process, or browse a recording")
    .usage("[options] (-p PID | -p NAME | -- PROGRAM ARGS... | --trace FILE)")
    .argument("[program...]", "a program to start, and its arguments")
    .option("--trace <file>", "a recording to browse")
    .option("--program <file>", "with --trace: where the traced program is now")
    .action(lazily(() => import("../gdbserver.js")));
}
