import { usage } from "../model/error.js";
import { errors } from "../tracer/errors.js";
import type { GroupFlags } from "./group-flags.js";

interface TargetFlags extends GroupFlags {
  readonly process?: readonly string[];
  readonly kill?: boolean | undefined;
}

/** The processes that `-p` names, or that a container or cgroup has. Where there are none, `command` is a program to start. */
export function namedProcesses(command: readonly string[], flags: TargetFlags): readonly string[] {
  const { process: named = [], container, cgroup, kill } = flags;
  const flag = container ? "--container" : cgroup ? "--cgroup" : "-p";
  if (named.length === 0 && command.length === 0) throw errors.noTarget();
  if (named.length > 0 && command.length > 0) {
    throw usage(
      `both ${flag} and a program (\`${command[0]}\`) were given`,
      "a tracepoint with spaces in it needs quotes",
    );
  }
  if (named.length > 0 && kill)
    throw usage(`--kill ends only a program that tracepin has started, and ${flag} names a running one`);
  return named;
}
