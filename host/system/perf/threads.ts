// Puts inherited events on every thread of a process, exactly once.
//
// A thread that starts meanwhile has inherited them if its creator had them by then, and nothing shows whether it has.
// So an attempt stands only if no thread has appeared by its end.

import { closeSync } from "node:fs";
import { constants } from "node:os";
import { pause, SystemError } from "../libc.js";
import type { PerfEvent } from "./events.js";
import { type Attributes, openEvent, type EventPlace } from "./open.js";

const ATTEMPTS = 3;
/** A thread inherits early in `clone`, and is listed only at its end. */
const CLONE_MS = 2;

/** The descriptors that were opened on one thread. */
export class ThreadEvents {
  readonly descriptors: number[] = [];

  constructor(readonly tid: number) {}

  open(event: PerfEvent, attributes: Attributes, place: Omit<EventPlace, "tid"> = {}): number {
    const descriptor = openEvent(event, attributes, { ...place, tid: this.tid });
    this.descriptors.push(descriptor);
    return descriptor;
  }

  close(): void {
    for (const descriptor of this.descriptors.splice(0)) closeSync(descriptor);
  }
}

export interface Threads {
  /** Those that are there now. */
  list(): number[];
  /** Keeps them from starting others while `action` runs. It is needed only where they keep doing so. */
  whileHeld<T>(action: () => T): T;
}

/** Calls `open` for each thread. After a failure nothing is open. */
export type OpenOnThreads = (open: (thread: ThreadEvents) => void) => ThreadEvents[];

/** Leaves out threads that have ended. After a failure nothing is open. */
export function openOnEach(tids: readonly number[], open: (thread: ThreadEvents) => void): ThreadEvents[] {
  const opened: ThreadEvents[] = [];
  for (const tid of tids) {
    const thread = new ThreadEvents(tid);
    try {
      open(thread);
      opened.push(thread);
    } catch (error) {
      thread.close();
      if (error instanceof SystemError && error.errno === constants.errno.ESRCH) continue;
      for (const other of opened) other.close();
      throw error;
    }
  }
  return opened;
}

/** `open` should only open, since what it opens may be closed again. Map and enable the events afterwards. */
export function openOnEveryThread(threads: Threads, open: (thread: ThreadEvents) => void): ThreadEvents[] {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const listed = new Set(threads.list());
    const opened = openOnEach([...listed], open);
    pause(CLONE_MS);
    if (threads.list().every((tid) => listed.has(tid))) return opened;
    for (const thread of opened) thread.close();
  }
  return threads.whileHeld(() => openOnEach(threads.list(), open));
}
