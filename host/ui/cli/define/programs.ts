import type { Command } from "commander";
import { lazily, withDebugDirectories } from "../../../command/options.js";

function withSubject(command: Command): Command {
  return withDebugDirectories(command)
    .option("-p, --process <pid|name>", "a running process and its libraries, in place of a program's file")
    .option("--json", "print one JSON object a line");
}

export function defineProgramCommands(tracepin: Command): void {
  withSubject(tracepin.command("list"))
    .description("show the functions and USDT probes that can be traced; or with 'syscall:*' or 'plt:*', those calls")
    .usage("(PROGRAM | -p PID) [PATTERN] [options]")
    .argument("[operands...]")
    .action(lazily(() => import("../list.js")));
  withSubject(tracepin.command("scope"))
    .description("show a location's sites, how each would be patched, and what is readable there")
    .usage("(PROGRAM | -p PID) LOCATION [options]")
    .argument("[operands...]")
    .action(lazily(() => import("../scope.js")));
}
