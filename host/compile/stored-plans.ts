// Plans that outlast their run, in the user's cache. One serves a later run that has the same files and tracepoints.

import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { serialize } from "node:v8";
import type { Plan } from "../model/plan.js";
import type { Relocator } from "../model/relocation.js";
import type { Term } from "../model/term.js";
import { areUnchanged, type FileStates } from "../symbols/consulted-files.js";
import { hasDebugServers } from "../symbols/elf/debug-files.js";
import { type CacheKey, hasCache, recall, store } from "../system/cache.js";
import { unlessFailed } from "../system/errno.js";
import { flatten, type FlatGraph, unflatten } from "../system/flat-graph.js";
import type { TracepointSpec } from "./language/tracepoint.js";
import type { Compilation } from "./make-plan.js";

interface StoredPlan {
  /** The debug files and sources that went into it, and those that would have. */
  readonly files: FileStates;
  /** Where the loader had put the thread-locals that it reads. */
  readonly threadLocals: readonly (readonly [module: string, block: Term])[];
  readonly plan: FlatGraph;
}

/** A tool that takes part in planning, as a script does, learns from it too. An address may mean something in one process only. */
function isSameInEveryRun(spec: TracepointSpec): boolean {
  const hasTool = spec.script !== undefined || Object.values(spec).some((part) => typeof part === "function");
  return !hasTool && spec.location.kind !== "watch" && spec.location.kind !== "address";
}

const QUOTES_OF_A_FORMAT = 2;

/** A condition may compare a value with a password. */
function hasStringLiteral({ text, printf }: TracepointSpec): boolean {
  return text.split('"').length - 1 > (printf === undefined ? 0 : QUOTES_OF_A_FORMAT);
}

/** `requestKey` tells the requests of one run apart. Undefined where the plan depends on more than files and text, or may hold a secret. */
export function storageKeyOf(requestKey: string, compilation: Compilation): CacheKey | undefined {
  const { program, specs, chooseBreakpoints } = compilation;
  if (!hasCache() || chooseBreakpoints || ![...specs.values()].every(isSameInEveryRun)) return undefined;
  if ([...specs.values()].some(hasStringLiteral)) return undefined;
  if (!program.modules.every((it) => it.searchesUsualPlaces)) return undefined;
  // Their order decides which of two definitions a name means.
  const files = program.modules.map(({ file }) => file.identity);
  const tracepoints = unlessFailed(() => serialize(specs));
  return tracepoints && ["plan", requestKey, ...files, String(hasDebugServers()), tracepoints];
}

/** Of a glob's probes, a run mostly needs little but their places. One type leads to many others. */
export const READ_WHEN_NEEDED = new Set(["probes", "patches", "program", "scope", "collected", "target", "element"]);

export interface RecalledPlan {
  readonly plan: Plan;
  /** A quicker way than `relocate`, which would read all of it. */
  readonly relocatedBy: (relocator: Relocator) => Plan;
}

export function recallPlan(key: CacheKey, { program: { modules, image } }: Compilation): RecalledPlan | undefined {
  const stored = recall<StoredPlan>(key);
  if (!stored || !areUnchanged(stored.files)) return undefined;
  const blockNow = (module: string): Term => image.threadLocals.blockOf(modules.find((it) => it.key === module)!);
  if (!stored.threadLocals.every(([module, block]) => isDeepStrictEqual(blockNow(module), block))) return undefined;
  const lazy = READ_WHEN_NEEDED;
  return {
    plan: unflatten(stored.plan, { lazy }),
    relocatedBy: (revive) => unflatten(stored.plan, { lazy, revive }),
  };
}

/** For a plan which has just been made, if it may be stored: the plan with its name, and the step that stores it, which needs no open file. */
export function storingOf(key: CacheKey, plan: Plan, { program }: Compilation): [Plan, () => void] | undefined {
  if (program.image.isProcessSpecific || !program.modules.every((it) => it.isRepeatable)) return undefined;
  const files = program.modules.flatMap((it) => it.consulted.states);
  const named = { ...plan, storedAs: randomUUID() };
  return [named, storePlan.bind(undefined, key, named, { files, threadLocals: program.image.threadLocals.blocks })];
}

function storePlan(key: CacheKey, plan: Plan, conditions: Omit<StoredPlan, "plan">): void {
  store(key, { ...conditions, plan: flatten(plan) });
}
