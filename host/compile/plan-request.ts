// What a run asks of the compiler. The run itself reads no debug information: it is given a `Planner`.

import type { LiveAddress } from "../model/address.js";
import type { LoadedCode } from "../model/code-pointers.js";
import type { FoundPositions, SourceCheck } from "../model/location.js";
import type { GuardLevel, LoadedModule } from "../model/plan.js";
import type { PatchMethod } from "../model/raw-snapshot.js";
import type { LoadedPlan } from "../model/relocation.js";
import type { Tracepoints } from "./tracepoints.js";

/** The options of a run that a plan depends on. */
export interface PlanSettings {
  readonly method: "auto" | PatchMethod;
  readonly stringSize: number;
  readonly maxOverhead?: number | undefined;
  readonly pending: boolean;
  readonly followForks: boolean;
  readonly kernelReads: boolean;
  readonly agent: boolean;
}

export interface PlanRequest {
  readonly pid: number;
  /** What `modulesOf` has just given for that process. */
  readonly modules: readonly LoadedModule[];
  readonly tracepoints: Tracepoints;
  readonly settings: PlanSettings;
  /** None of the code has run yet. */
  readonly isStarting: boolean;
  /** The signal guard that the process has already. */
  readonly leastGuard?: GuardLevel;
  /** Plan for these newly loaded modules alone. The process has its signal guard already. */
  readonly libraries?: readonly LoadedModule[];
  /** Runs an IFUNC resolver in the process. */
  readonly callResolver?: (resolver: LiveAddress) => LiveAddress;
}

export interface Planner {
  readonly symboliser: {
    load(space: number, modules: Iterable<LoadedModule>, isForSymbolsOnly: boolean): LoadedModule[];
    codeIn(space: number): LoadedCode[];
    positionsAt(space: number, address: LiveAddress): FoundPositions;
    isCompiledFrom: SourceCheck;
  };
  /** The program first. */
  modulesOf(pid: number): LoadedModule[];
  /** A plan for each process. The tracepoints of these `numbers` must fit one of them at least, or this throws. */
  plan(requests: readonly PlanRequest[], numbers: readonly number[]): LoadedPlan[];
  /** For a run that is under way: a tracepoint that does not fit is a warning, and one that matches nothing is not even that. */
  planLate(request: PlanRequest): LoadedPlan;
  /** Frees what was read to make a run's first plans. It is read again if a later plan needs it. */
  release(plans: readonly LoadedPlan[], settings: PlanSettings): Promise<void>;
  /** For a moment when the host has nothing else to do: gives the memory that `release` freed back to the system. */
  tidy(): void;
  /** Closes files that have not been used for long. No list from `modulesOf` may still be in use. */
  trim(): void;
  close(): void;
}
