// What a run has put into a process's memory. An installation never changes: a new library makes a new one, with a new
// token. So the token in a forked child's memory says just what that child has.

import type { Tracepoints } from "../../compile/tracepoints.js";
import type { LiveAddress, Range } from "../../model/address.js";
import type { GuardLevel, ThreadScratch } from "../../model/plan.js";
import type { GeneratedCode } from "../../x86/index.js";
import type { Watch } from "./watchpoints.js";

/** The trampolines and tables of one module. */
export interface PatchSet {
  /** The ways into its trampolines and out of them, and the module's bias. One-shot breakpoints have none. */
  readonly routes?: Pick<GeneratedCode, "points" | "exits"> & { readonly bias: bigint };
  /** The ends of the exits that may have been aimed into a later patch set, since this one was retired. */
  readonly aimedExits: Set<LiveAddress>;
  readonly moduleKey: string;
  readonly code: Range<LiveAddress>;
  /** It starts with the runtime's `struct patch_set`. */
  readonly tables: Range<LiveAddress>;
  readonly watches: readonly Watch[];
  /** Only under --max-overhead: by the number of each probe that can be taken out alone, the address of its patch. */
  readonly removable?: ReadonlyMap<number, LiveAddress> | undefined;
  /** Tables of open calls that were mapped for it. Later patch sets use them too. */
  readonly callTables: readonly Range<LiveAddress>[];
}

export interface Installation {
  readonly token: bigint;
  /** Which of the processes that the run was given this one is, or descends from. */
  readonly target: number;
  readonly space: number;
  readonly tracepoints: Tracepoints;
  readonly guard: GuardLevel;
  /** Undefined where hits run on the program's stack. */
  readonly scratch: ThreadScratch | undefined;
  readonly buffer: Range<LiveAddress>;
  readonly sets: readonly PatchSet[];
  /** Those that have been replaced, and that a thread may still be in. */
  readonly retired: readonly PatchSet[];
  /** The modules that have been looked at, with or without a patch set. */
  readonly moduleKeys: ReadonlySet<string>;
  /** All that has been mapped but the buffer, the parts of libraries that have gone included. */
  readonly areas: readonly Range<LiveAddress>[];
}
