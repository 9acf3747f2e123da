import type { Command } from "commander";
import { lazily } from "../../../command/options.js";
import { withTracepoints } from "../../../command/run-options.js";
import { withTreeOptions } from "./analysis.js";

export function defineRunCommands(tracepin: Command): void {
  withTracepoints(tracepin.command("record"))
    .description("collect snapshots into a trace file")
    .option("-o, --output <file>", "the trace file, or - for stdout", "trace.tpin")
    .action(lazily(() => import("../../../command/record.js")));
  withTreeOptions(withTracepoints(tracepin.command("trace")))
    .description("print each snapshot as it arrives")
    .option("-o, --output <file>", "write a trace file too")
    .option("--json", "print one JSON object a line")
    .action(lazily(() => import("../trace.js")));
  tracepin
    .command("ctl")
    .description("steer the run that is tracing a process")
    .usage("-p PID (status | add TRACEPOINT | enable N | disable N | save FILE | stop)")
    .argument("<action>", "status, add, enable, disable, save or stop")
    .argument("[operand...]", "a tracepoint, its number, or a file")
    .requiredOption("-p, --process <pid|name>", "a process that is being traced")
    .option("--json", "print the outcome as one JSON object")
    .action(lazily(() => import("../ctl.js")));
}
