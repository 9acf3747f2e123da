// What a run knows of the user's agent script. host/agent/script/ runs it.

import type { Tracepoints } from "../compile/tracepoints.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import type { UnpackedRecord } from "../trace/pack.js";
import type { Diversion } from "./buffer/diversion.js";
import type { Runtime } from "./install/runtime.js";

export interface AgentScript {
  /** It settles without a look at any process. */
  readonly compiled: Promise<unknown>;
  /** Into a process that has the agent and no patches yet. Gives the run's tracepoints with those that it asked for. */
  load(runtime: Runtime, given: Tracepoints): Promise<Tracepoints>;
  /** Once those are armed. */
  begin(host: ScriptHost): void;
  /** After each pass. It throws where the run should end. */
  tend(): void;
  /** Has it take the hits so far, and make its last call. `why` is given where the run may go on without it. */
  finish(why?: string): Promise<void>;
  close(): void;
}

export interface ScriptHost {
  readonly pid: number;
  /** Those of the tracepoints that have a callback. */
  readonly hits: Diversion;
  readonly tracepoints: () => Tracepoints;
  stateVariables(): Iterable<string>;
  change(change: (present: Tracepoints) => Tracepoints): Promise<unknown>;
  /** Makes a pass, however far behind the readers are. Later hits are not the script's. */
  takeLastHits(): void;
  /** Gives the number of the first. These two are for `tend` and `finish` alone. */
  addProbes(describe: (space: number) => ProbeDescription[]): number;
  addRecords(records: readonly Omit<UnpackedRecord, "time">[]): void;
  /** A reader of the trace is behind. */
  isCongested(): boolean;
  isInterrupted(): boolean;
  /** Shows the threads that wait for the host that it has not stalled. */
  showLife(): void;
  warn(warning: string): void;
}
