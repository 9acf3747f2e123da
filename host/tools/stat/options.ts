import { type Command, Option } from "commander";
import {
  FLAG,
  lazily,
  parseDuration,
  parseSize,
  repeated,
  withDebugDirectories,
  withProgram,
} from "../../command/options.js";
import { METHODS } from "../../tracer/options.js";

export function defineStatCommand(tracepin: Command): void {
  const stat = withProgram(tracepin.command("stat"))
    .description("count CPU time, context switches, page faults, cycles and more")
    .option(...FLAG.process)
    .option("-e, --event <events>", "what to count, with commas between; repeatable", repeated)
    .option("--list", "list the events, and say which this machine has")
    .option(...FLAG.duration)
    .option("-I, --interval <time>", "also print the counts of each such stretch of time", parseDuration)
    .option("--follow-forks", "count descendants too: present and future")
    .option("--kill", "end a launched program with the run")
    .option("--json", "print one JSON object an event")
    .option("--within <call>", "count a thread only inside these calls: 'FUNCTION [if CONDITION]'")
    .option("--from <location>", "count a thread only from when it is here: 'LOCATION [if CONDITION]'")
    .option("--to <location>", "and until it is here")
    .optionsGroup("With --within or --from:")
    .addOption(new Option("--method <method>", "how to patch each site").choices(METHODS).default("auto"))
    .option("--buffer-size <size>", "memory shared with the process (default: 64M)", parseSize)
    .addOption(new Option("--on-full <action>", "when the buffer is full").choices(["stop", "wait"]).default("stop"))
    .option("--pending", "also look in libraries that are loaded later")
    .option(...FLAG.agent)
    .option(...FLAG.noAgent)
    .option("--kernel-reads", "read pointers by a system call, and leave signal handling alone")
    .option("--force", "trace a process whose seccomp filter cannot be read");
  withDebugDirectories(stat).action(lazily(() => import("./command.js")));
}
