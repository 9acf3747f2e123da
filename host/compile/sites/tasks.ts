// Which task a hit belongs to outside Go, and the sites that a run needs only to know its tasks.

import { TracepinError } from "../../model/error.js";
import { onceEach } from "../../model/memo.js";
import { isPerThread } from "../../model/term.js";
import { inWord } from "../../model/value.js";
import { coroutineFrameAt, DESTROYER, isCoroutine, resumersIn } from "../../symbols/coroutines.js";
import type { FunctionCopy } from "../../symbols/dwarf/functions.js";
import { mayHaveStaticSymbol } from "../../symbols/elf/symbols.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { tokioTaskId } from "../../symbols/rust/tokio.js";
import { copyOf, type Site } from "../../symbols/site.js";
import { coroutineTerms, type GoroutineTerms, stacklessTerms } from "../expression/goroutines.js";
import { nodesOf } from "../language/syntax.js";
import type { TracepointSpec } from "../language/tracepoint.js";
import type { Compilation } from "../make-plan.js";
import { resolveCalls } from "./async-calls.js";
import { coroutineTaskSites, RUNNING_COROUTINE } from "./async/coroutine-tasks.js";
import { goroutineStarts, type TaskSite } from "./goroutine-starts.js";

/** Each takes a search of its code, and has patches that every resumption passes. */
const MOST_COROUTINES = 2000;

const tokioTasksIn = onceEach((program: Program): { terms?: GoroutineTerms } => {
  const id = tokioTaskId(program.image);
  return id ? { terms: stacklessTerms(id) } : {};
});

/** A library's separate debug file is not sought for this, since every run would pay. */
function withCoroutines({ modules }: Program, among = modules): ObjectFile[] {
  return among.filter(
    (it) => (it === modules[0] || mayHaveStaticSymbol(it.file, DESTROYER)) && resumersIn(it).size > 0,
  );
}

function asksForTask({ condition, collect = [] }: TracepointSpec): boolean {
  const nodes = [...(condition ? [condition] : []), ...collect].flatMap(({ tree }) => nodesOf(tree));
  return nodes.some((node) => node.kind === "dollar" && (node.name === "task" || isPerThread(node.name)));
}

/** Undefined for a tracepoint that has none there. What is wrong with its location is reported when it is compiled. */
function sitesAmong(
  program: Program,
  { location }: TracepointSpec,
  modules: readonly ObjectFile[],
): Site[] | undefined {
  try {
    if (location.kind === "function") return resolveCalls(program, location, modules, () => undefined);
    return location.kind === "line" ? program.resolve(location, modules) : undefined;
  } catch (error) {
    if (error instanceof TracepinError) return undefined;
    throw error;
  }
}

function isInCoroutine(site: Site): boolean {
  const isWithin = (copy: FunctionCopy | undefined): boolean =>
    !!copy && (isCoroutine(site.module, copy) || isWithin(copy.caller));
  return isWithin(copyOf(site));
}

/**
 * The tracepoint that carries the sites by which all coroutines are followed. They cost every resumption, so a run has
 * them only if it asks for tasks or traces a coroutine, and some of its sites cannot tell their own.
 */
const followerOf = onceEach(({ program, specs }: Compilation): { tracepoint?: number; isTooMany?: boolean } => {
  const modules = withCoroutines(program);
  const placed = [...specs].filter(([, { isDisabled }]) => !isDisabled);
  if (modules.length === 0) return {};
  const sites = placed.flatMap(([, spec]) => sitesAmong(program, spec, modules) ?? [undefined]);
  const within = placed.find(([, { followsGoroutines }]) => followsGoroutines);
  const matters = placed.some(([, spec]) => asksForTask(spec)) || sites.some((it) => it && isInCoroutine(it));
  if (!matters || (!within && sites.every((it) => it && coroutineFrameAt(program.image, it)))) return {};
  const isTooMany = modules.reduce((sum, it) => sum + resumersIn(it).size, 0) > MOST_COROUTINES;
  return { tracepoint: (within ?? placed[0]!)[0], isTooMany };
});

/** Undefined where the task is always the thread. */
export function stacklessTaskAt(request: Compilation, site: Site): GoroutineTerms | undefined {
  const { tracepoint, isTooMany } = followerOf(request);
  const running = tracepoint === undefined || isTooMany ? undefined : inWord(RUNNING_COROUTINE);
  const own = coroutineTerms(coroutineFrameAt(request.program.image, site));
  return own ?? tokioTasksIn(request.program).terms ?? coroutineTerms(running);
}

/** Those that go with a tracepoint, whose own are `sites`. */
export function taskSites(
  request: Compilation,
  tracepoint: number,
  sites: readonly Site[],
  warn: (warning: string) => void,
): TaskSite[] {
  const { program, specs, libraries } = request;
  const isWithin = specs.get(tracepoint)?.followsGoroutines ?? false;
  const follower = followerOf(request);
  const modules = follower.tracepoint === tracepoint ? withCoroutines(program, libraries) : [];
  if (modules.length > 0 && follower.isTooMany)
    warn(`the program has over ${MOST_COROUTINES} coroutines, so the functions that they call belong to the thread`);
  return [
    ...(isWithin ? goroutineStarts(program, sites, warn) : []),
    ...(follower.isTooMany ? [] : modules.flatMap((module) => coroutineTaskSites(program, module, isWithin))),
  ];
}
