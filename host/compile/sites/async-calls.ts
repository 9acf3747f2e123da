// An async function's call lasts from its first poll to the one that completes it, and is known by its future's address.

import { fileAddress } from "../../model/address.js";
import { binary, select } from "../../model/arithmetic.js";
import { TracepinError } from "../../model/error.js";
import type { Location } from "../../model/location.js";
import { groupBy, onceEach } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { constant, load, plus, type Term, type WordSize } from "../../model/term.js";
import { absent, inMemory, type Scope, type Value } from "../../model/value.js";
import { count } from "../../model/words.js";
import { actorOf, type Coroutine } from "../../symbols/coroutines.js";
import { NamePattern } from "../../symbols/names/patterns.js";
import { isCoroutineClone } from "../../symbols/names/source-name.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { positionsIn } from "../../symbols/resolve/addresses.js";
import { findStarts } from "../../symbols/resolve/function-search.js";
import {
  asyncNameOf,
  FUTURE_STATE,
  futureAt,
  mayHoldRust,
  POLL_NAME,
  type PolledFuture,
} from "../../symbols/rust/futures.js";
import { copyOf, type Site } from "../../symbols/site.js";
import { FRAME_AT_EDGE } from "../../x86/index.js";
import { computed, slice } from "../expression/places.js";
import { LONG, VOID } from "../expression/types.js";
import { bareScope, eventScope } from "./event-scope.js";

type FunctionLocation = Extract<Location, { name: string }>;

/** The first poll of an async function. */
interface AsyncEntry extends Site {
  readonly future: PolledFuture | Coroutine;
}

/** A call that only makes a future or a coroutine, whose body is not followed. */
interface Maker extends Site {
  readonly whyUntimed: string;
}

const UNTIMED = {
  rust: "the body of this async function is inlined wherever it is awaited, so only the making of its future is seen",
  coroutine: "this call only starts an async coroutine, which may go on after it",
};

/** Futures nest above every stack: a future holds those that it awaits, so the outer has the lower address or the greater size. */
const FUTURE_FRAMES = { top: 2 ** 52, sizeClasses: 16 } as const;

function frameOf(address: Term, { size }: PolledFuture): Term {
  const { top, sizeClasses } = FUTURE_FRAMES;
  const sizeClass = Math.min(sizeClasses - 1, Math.floor(Math.log2(size)));
  return binary("subtract", constant(top + sizeClass), binary("multiply", address, constant(sizeClasses)));
}

const stateAt = (address: Term, { state }: PolledFuture): Term =>
  load(plus(address, state.offset), state.size as WordSize);

/** `T` of a `Poll<T>` that is ready. */
function readyValue(poll: Value | undefined): Value {
  const ready = poll?.type.kind === "variants" ? poll.type.variants.find(({ name }) => name === "Ready") : undefined;
  const [payload] = ready?.type.members ?? [];
  if (!poll || !payload) return { type: LONG, place: absent("the result of this poll is not described") };
  const { type, offset } = payload;
  return { type: type.size === 0 ? VOID : type, place: slice(poll.place, offset, type.size) };
}

function firstPoll(poll: Site, future: PolledFuture | Coroutine): AsyncEntry {
  const { address, state } = future;
  const isRust = !("promise" in future);
  const progress = binary("subtract", stateAt(address, future), constant(state.first));
  const operands = [FRAME_AT_EDGE, address, constant(poll.address), progress];
  const parameters = future.arguments.map(({ name, type, offset }) => ({
    name,
    type,
    place: inMemory(plus(address, offset)),
  }));
  return {
    ...poll,
    future,
    position: { ...poll.position, function: asyncNameOf(poll) ?? poll.position.function },
    scope: () => eventScope(poll.scope(), { language: isRust ? "rust" : "c++", parameters }),
    result: () => readyValue(poll.result?.()),
    when: binary("equal", { op: "poll", part: "begin", operands }, constant(0)),
    callKey: address,
    callFrame: frameOf(address, future),
    coroutine: isRust ? undefined : address,
  };
}

function giving(site: Site, values: Record<string, Value>, own: Partial<Scope> = {}): () => Scope {
  return () => {
    const scope = site.scope();
    return { ...scope, ...own, given: new Map([...(scope.given ?? []), ...Object.entries(values)]) };
  };
}

const runningTime = (frame: Term): Value => computed(LONG, { op: "poll", part: "running", operands: [frame] });

/** By its exits a coroutine's frame may be freed, and its awaiter have run. So they only stop the clock of a resumption. */
function coroutineEnds(program: Program, exits: readonly Site[], coroutine: Coroutine): Site[] {
  const { module, entryProbe, position } = exits[0]!;
  const pollAt = (part: "future" | "end", frame: Term): Term => ({
    op: "poll",
    part,
    operands: [frame, constant(entryProbe!.address)],
  });
  const addresses = new Set([...coroutine.completions, ...exits.map(({ address }) => Number(address))]);
  return [...addresses].map((address): Site => {
    const { pc, frameAddress } = bareScope(program, module, address);
    const [future, end] = [pollAt("future", frameAddress), pollAt("end", frameAddress)];
    const exit = exits.find((it) => Number(it.address) === address);
    const never = exit ? select(exit.when ?? constant(1), binary("equal", end, constant(0)), constant(0)) : constant(0);
    const { type, offset } = coroutine.promise;
    const results = {
      retval: { type, place: inMemory(plus(future, offset)) },
      retword: { type: LONG, place: absent("a coroutine's result is in its promise") },
    };
    return {
      ...exits[0]!,
      address: fileAddress(address),
      position: { ...positionsIn(module, address).at(-1), function: position.function },
      scope: giving(exits[0]!, { ...results, running: runningTime(frameAddress) }, { pc, frameAddress }),
      defaults: ["$retval", "$duration", "$running"],
      when: coroutine.completions.includes(address) ? select(load(future, WORD), never, end) : never,
      callKey: future,
      callFrame: frameOf(future, coroutine),
      coroutine: future,
      isShared: true,
    };
  });
}

/** The exits of one function as they are to be traced, which changes only those of async functions. */
export function asCompletions(program: Program, exits: readonly Site[], warn: (warning: string) => void): Site[] {
  const future = (exits[0]?.entryProbe as Partial<AsyncEntry> | undefined)?.future;
  return future && "promise" in future
    ? coroutineEnds(program, exits, future)
    : exits.map((it) => asCompletion(it, warn));
}

function asCompletion(exit: Site, warn: (warning: string) => void): Site {
  const { future, whyUntimed, address: start } = exit.entryProbe as Site & Partial<AsyncEntry & Maker>;
  if (whyUntimed !== undefined) {
    warn(`\`${exit.position.function}%return\` has no $duration: ${whyUntimed}`);
    return { ...exit, scope: giving(exit, { duration: { type: LONG, place: absent(whyUntimed) } }) };
  }
  if (!future) return exit;
  const address: Term = { op: "poll", part: "end", operands: [FRAME_AT_EDGE, constant(start)] };
  return {
    ...exit,
    scope: giving(exit, { running: runningTime(FRAME_AT_EDGE) }),
    defaults: [...exit.defaults!, "$running"],
    when: binary("equal", stateAt(address, future), constant(FUTURE_STATE.returned)),
    callKey: address,
    callFrame: frameOf(address, future),
  };
}

/** Both compilers name a coroutine's clones after it. */
function startsCoroutine(site: Site): boolean {
  const copy = copyOf(site);
  const name = copy?.unit.language() === "c++" ? copy.source.die.linkageName : undefined;
  if (name === undefined || !site.module.mayHaveSymbol(".destroy")) return false;
  return clonesIn(site.module).some((clone) => clone.includes(`${name}.`));
}

const clonesIn = onceEach((module: ObjectFile): string[] =>
  module
    .symbols()
    .codeNaming(".destroy")
    .flatMap(({ name }) => (isCoroutineClone(name) ? [name] : [])),
);

function pollsOf(program: Program, location: FunctionLocation, among: readonly ObjectFile[] | undefined): Site[] {
  if (location.name.includes("{")) return [];
  const name = `${location.name}::${POLL_NAME}`;
  const hasPolls = (module: ObjectFile): boolean =>
    mayHoldRust(module) && findStarts(program.image, module, new NamePattern(name)).length > 0;
  const modules = program.modulesMatching(location.module, among).filter(hasPolls);
  return modules.length > 0 ? resolveOrNone(() => program.resolve({ ...location, name }, modules)) : [];
}

function resolveOrNone(resolve: () => Site[]): Site[] {
  try {
    return resolve();
  } catch (error) {
    if (error instanceof TracepinError && error.kind === "location") return [];
    throw error;
  }
}

const withoutGenerics = (name = ""): string => (name.endsWith(">") ? name.replace(/(?<=\w)<.*$/, "") : name);

/** Where the calls of a function begin. */
export function resolveCalls(
  program: Program,
  location: FunctionLocation,
  among: readonly ObjectFile[] | undefined,
  warn: (warning: string) => void,
): Site[] {
  const polls = groupBy(pollsOf(program, location, among), asyncNameOf);
  const resolve = (): Site[] => program.resolve(location, among);
  const entries: Site[] = [];
  for (const [name, copies] of polls) {
    const followed = copies.flatMap((poll) => {
      const future = futureAt(poll);
      return future ? [firstPoll(poll, future)] : [];
    });
    const leftOut = copies.length - followed.length;
    if (followed.length > 0 && leftOut > 0)
      warn(`\`${name}\` leaves out ${count(leftOut, "place")} where the async function's body is inlined`);
    entries.push(...followed);
  }
  // The function that makes the future may have left no code.
  const found = polls.size > 0 ? resolveOrNone(resolve) : resolve();
  const followed = new Set(entries.map(({ position }) => position.function));
  const others = found.flatMap((site): (Site | Maker)[] => {
    if (startsCoroutine(site)) {
      const actor = actorOf(program.image, site);
      if (!actor) return [{ ...site, whyUntimed: UNTIMED.coroutine }];
      // The function that makes the frame may have many copies.
      const isKnown = entries.some(({ module, address }) => module === site.module && address === actor.site.address);
      if (!isKnown) entries.push(firstPoll(actor.site, actor.coroutine));
      return [];
    }
    const name = withoutGenerics(site.position.function);
    if (followed.has(asyncNameOf(site) ?? name)) return [];
    return [polls.has(name) ? { ...site, whyUntimed: UNTIMED.rust } : site];
  });
  if (others.length + entries.length > 0) return [...others, ...entries];
  throw new TracepinError("location", `the async function \`${location.name}\` is inlined wherever it is awaited`, [
    `trace its lines, the function that awaits it, or each of its polls as \`${location.name}::${POLL_NAME}\``,
  ]);
}
