// The threads that a run's events are opened on.

import { threadsOf } from "../../process/threads.js";
import { explainRefusal } from "../../system/perf/open.js";
import { openOnEach, openOnEveryThread, type ThreadEvents } from "../../system/perf/threads.js";
import { readStatus } from "../../system/proc.js";
import { errors } from "../../tracer/errors.js";

/** Calls `open` for each thread. After a failure nothing is open. */
export type OpenOnThreads = (open: (thread: ThreadEvents) => void) => ThreadEvents[];

/** A refusal names the process of the thread that it was for. */
function explaining(openOnThreads: OpenOnThreads): OpenOnThreads {
  return (open) => {
    let latest = 0;
    try {
      return openOnThreads((thread) => ((latest = thread.tid), open(thread)));
    } catch (error) {
      throw explainRefusal(error, Number(readStatus(latest)?.get("Tgid") ?? latest));
    }
  };
}

export function onProcesses(pids: readonly number[], followsForks: boolean): OpenOnThreads {
  return explaining((open) => {
    const threads = openOnEveryThread(threadsOf(pids, followsForks), open);
    if (threads.length === 0) throw errors.ended(pids[0]!);
    return threads;
  });
}

export function onHeldProgram(pid: number): OpenOnThreads {
  return explaining((open) => openOnEach([pid], open));
}
