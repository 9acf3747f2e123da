// The processes that a container or a cgroup never gives to a run, since they and tracepin could wait for each other.

import { groupBy } from "../../model/memo.js";
import { BUILT_FILES } from "../../system/built-files.js";
import { listProcesses, readCommand, readLink } from "../../system/proc.js";
import { withAncestors } from "../find-process.js";

const pipesFrom = (pid: number): string[] =>
  [readLink(pid, "fd/1"), readLink(pid, "fd/2")].filter((link): link is string => link?.startsWith("pipe:") === true);

/** tracepin, and the rest of its pipeline, such as `less`. */
function withReaders(): Set<number> {
  const pipeline = new Set([process.pid]);
  if (pipesFrom(process.pid).length === 0) return pipeline;
  const byInput = groupBy(listProcesses(), (pid) => readLink(pid, "fd/0"));
  for (const writer of pipeline)
    for (const reader of pipesFrom(writer).flatMap((pipe) => byInput.get(pipe) ?? [])) pipeline.add(reader);
  return pipeline;
}

/** Another run may hold its own program's threads at any moment, and must not be held meanwhile. */
function isTracepin(pid: number): boolean {
  const program = readLink(pid, "exe");
  return (
    program === BUILT_FILES.guardian || (program === process.execPath && readCommand(pid).includes(process.argv[1]!))
  );
}

/** Gives the test for such a process. Whatever started tracepin may be reading its output too. */
export function ownProcesses(): (pid: number) => boolean {
  const own = new Set([...withAncestors(process.pid), ...withReaders()]);
  return (pid) => own.has(pid) || isTracepin(pid);
}
