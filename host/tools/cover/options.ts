import type { Command } from "commander";
import { FLAG, lazily, repeated, withDebugDirectories, withProgram } from "../../command/options.js";

export function defineCoverCommand(tracepin: Command): void {
  withProgram(withDebugDirectories(tracepin.command("cover")), "[-o FILE] [options]")
    .description("write which lines and functions ran, as an lcov file")
    .option(...FLAG.process)
    .option("-o, --output <file>", "the lcov file, or - for stdout", "coverage.info")
    .option("--module <name>", "cover only these programs and libraries; a glob, repeatable", repeated)
    .option("--include <path>", "cover only these source files or directories; a glob, repeatable", repeated)
    .option("--exclude <path>", "leave out these source files or directories; a glob, repeatable", repeated)
    .option(...FLAG.duration)
    .option("--follow-forks", "cover descendants too: present and future, across exec")
    .option("--pending", "start even if only a library that is loaded later has lines to cover")
    .option(...FLAG.agent)
    .option(...FLAG.noAgent)
    .option("--kill", "end a launched program with the run")
    .option("--force", "cover a process whose seccomp filter cannot be read")
    .action(lazily(() => import("./command.js")));
}
