// Makes sites of the places at which an async function's polls begin and end. For a C++ coroutine, a resumption is a
// poll and the frame is the future.

import { fileAddress } from "../../../model/address.js";
import { binary, select } from "../../../model/arithmetic.js";
import { constant, ONE, plus, type PollPart, type Term, ZERO } from "../../../model/term.js";
import type { Member } from "../../../model/type.js";
import { absent, inMemory, type Scope, type Value, type Variable } from "../../../model/value.js";
import type { Program } from "../../../symbols/program.js";
import { positionsIn } from "../../../symbols/resolve/addresses.js";
import type { Site } from "../../../symbols/site.js";
import { computed } from "../../expression/places.js";
import { LONG } from "../../expression/types.js";
import { bareScope, eventScope } from "../event-scope.js";

/** An async function, as its futures are told from those of others. */
export interface AsyncFunction {
  readonly name: string | undefined;
  readonly language: "rust" | "c++";
  /** The same for all its copies, and not that of a function which it awaits. */
  readonly id: number;
  /** Of a future, or zero where that is not known. */
  readonly size: number;
}

export interface PollStart {
  readonly site: Site;
  readonly when?: Term | undefined;
  readonly future: Term;
  /** Zero at the first poll. */
  readonly progress: Term;
  readonly parameters: readonly Variable[];
}

/** Its terms are given the future that is being polled. */
export interface PollEnd {
  readonly address: number;
  /** Whether the poll ends here without completing the call. */
  readonly suspends: (future: Term) => Term;
  readonly completes?: (future: Term) => Term;
  readonly result?: (future: Term) => Value;
}

/** Any of its starts may begin a call that any of its ends completes. */
export interface Polls {
  readonly starts: readonly PollStart[];
  readonly ends: readonly PollEnd[];
}

/** Futures nest above every stack: a future holds those that it awaits, so the outer has the lower address or the greater size. */
const FUTURE_FRAMES = { top: 2 ** 52, sizeClasses: 16 } as const;
/** Several polls may be inlined into one frame. The bits of a key above its frame's address tell them apart. */
const ADDRESS_BITS = 47n;
const KEYS_IN_FRAME = 2 ** 16 - 1;

export const poll = (part: PollPart, ...operands: Term[]): Term => ({ op: "poll", part, operands });
/** Evaluates a term, and gives zero. */
export const forEffect = (term: Term): Term => binary("and", term, ZERO);

const keyOf = ({ id }: AsyncFunction, frame: Term): Term =>
  plus(frame, BigInt(1 + (id % KEYS_IN_FRAME)) << ADDRESS_BITS);

function frameOf(future: Term, { size }: AsyncFunction): Term {
  const { top, sizeClasses } = FUTURE_FRAMES;
  const sizeClass = Math.min(sizeClasses - 1, Math.floor(Math.log2(Math.max(size, 1))));
  return binary("subtract", constant(top + sizeClass), binary("multiply", future, constant(sizeClasses)));
}

export function heldIn(future: Term, members: readonly Member[]): Variable[] {
  return members.map(({ name, type, offset }) => ({ name, type, place: inMemory(plus(future, offset)) }));
}

/** What pairs the two ends of a call. */
export function callOf(of: AsyncFunction, future: Term): Pick<Site, "callKey" | "callFrame" | "coroutine"> {
  return { callKey: future, callFrame: frameOf(future, of), coroutine: of.language === "c++" ? future : undefined };
}

/** At the end of a poll in that frame. `end` stops the poll's clock, and gives the future too. */
export function endingPoll(of: AsyncFunction, frame: Term): { future: Term; end: Term; running: Value } {
  const key = keyOf(of, frame);
  const [future, end] = [poll("future", key, constant(of.id)), poll("end", key, constant(of.id))];
  return { future, end, running: computed(LONG, poll("running", key)) };
}

/** It is a hit at a first poll, and starts the clock of any. */
export function entryAt(of: AsyncFunction, { site, when = ONE, future, progress, parameters }: PollStart): Site {
  const begin = poll("begin", keyOf(of, site.scope().frameAddress), future, constant(of.id), progress);
  return {
    ...site,
    position: { ...site.position, function: of.name },
    scope: () => eventScope(site.scope(), { language: of.language, parameters }),
    when: select(when, binary("equal", begin, ZERO), ZERO),
    doubts: undefined,
    ...callOf(of, future),
  };
}

const NO_RESULT: Value = { type: LONG, place: absent("an inlined async function leaves its result in no fixed place") };
const NO_WORD: Value = { type: LONG, place: absent("a coroutine's result is in its promise") };

function returnAt(program: Program, of: AsyncFunction, entry: Site, shared: Omit<Scope, "pc">, at: PollEnd): Site {
  const { module, position } = entry;
  const { address, suspends, completes, result } = at;
  const { pc, frameAddress } = bareScope(program, module, address);
  const { future, end, running } = endingPoll(of, frameAddress);
  const results = { retval: result?.(future) ?? NO_RESULT, retword: result ? NO_WORD : NO_RESULT };
  const given = new Map(Object.entries({ ...results, running }));
  const suspension = select(suspends(future), forEffect(end), ZERO);
  const positions = positionsIn(module, address);
  const own = positions.find((it) => it.line && it.file === position.file && it.function?.startsWith(of.name ?? ""));
  return {
    module,
    address: fileAddress(address),
    kind: "return",
    position: { ...(own ?? position), function: of.name },
    scope: () => ({ ...shared, pc, frameAddress, given }),
    functionEntry: () => entry.functionEntry(),
    defaults: ["$retval", "$duration", "$running"],
    when: completes ? select(completes(future), end, suspension) : suspension,
    entryProbe: entry,
    isShared: true,
    ...callOf(of, future),
  };
}

const isNeverFirst = ({ progress }: PollStart): boolean => progress.op === "constant" && progress.value !== 0n;

/** The entries, each of which knows its returns. */
export function entriesOf(program: Program, of: AsyncFunction, { starts, ends }: Polls): Site[] {
  const firsts = starts.filter((it) => !isNeverFirst(it));
  const entries = firsts.map((start, index): Site => {
    const returns = (shared: Omit<Scope, "pc">): Site[] => {
      const siteAt = (end: PollEnd): Site => returnAt(program, of, entries[index]!, shared, end);
      const hookAt = (other: PollStart): Site => {
        const { address, when, callKey } = entryAt(of, other);
        return { ...siteAt({ address: Number(address), suspends: () => ZERO }), when, callKey: callKey! };
      };
      // One entry's sites keep the clocks for all.
      const keepsClocks = index === 0;
      return [
        ...ends.filter((it) => keepsClocks || it.completes).map(siteAt),
        ...(keepsClocks ? starts.filter(isNeverFirst).map(hookAt) : []),
        // A future that was dropped leaves its call open, and the next at its address may begin at another entry.
        ...firsts.filter((it) => it !== start).map((other) => ({ ...hookAt(other), abandons: true })),
      ];
    };
    return { ...entryAt(of, start), returns };
  });
  return entries;
}
