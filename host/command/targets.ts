import { usage } from "../model/error.js";
import { errors } from "../tracer/errors.js";

/** The processes that `-p` names. Where there are none, `command` is a program to start. */
export function namedProcesses(
  command: readonly string[],
  { process: named = [], kill }: { readonly process?: readonly string[]; readonly kill?: boolean | undefined },
): readonly string[] {
  if (named.length === 0 && command.length === 0) throw errors.noTarget();
  if (named.length > 0 && command.length > 0) {
    throw usage(`both -p and a program (\`${command[0]}\`) were given`, "a tracepoint with spaces in it needs quotes");
  }
  if (named.length > 0 && kill)
    throw usage("--kill ends only a program that tracepin has started, and -p names a running one");
  return named;
}
