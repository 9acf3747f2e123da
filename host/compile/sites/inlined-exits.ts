// Finds where an inlined call ends. An optimiser mixes its instructions with its caller's, so its ranges have many ends
// that are none. The call lasts for as long as more of its code can run before it is entered again.

import { binary } from "../../model/arithmetic.js";
import { groupBy } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { load, plus, register, type Term } from "../../model/term.js";
import type { FunctionCopy } from "../../symbols/dwarf/functions.js";
import { codeOf } from "../../symbols/module-code.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { ABI, conditionOf, endOf, type Instruction, registersWrittenIn } from "../../x86/index.js";
import { isZero } from "../expression/terms.js";
import { WHY } from "./errors.js";
import { closure, type Flow, flowIn } from "./flow.js";

export interface InlinedExit {
  readonly address: number;
  /** The last instruction of the call. */
  readonly after: number;
  readonly when?: Term | undefined;
  /** Why the time from the entry to here may not be the call's. */
  readonly doubt: string | undefined;
  /** It is no end, but other code on its way into the call's. A call that is open here was abandoned. */
  readonly abandons?: boolean;
}

export interface InlinedEntry {
  readonly address: number;
  readonly copy: FunctionCopy;
}

/** One execution of an inlined call, from one of its entries. */
class Execution {
  /** The instructions that may run while the call lasts. */
  readonly #body: ReadonlySet<number>;
  readonly #entries: ReadonlySet<number>;
  /** A compiler merges what two calls of one function have alike, and says that it is of one of them. */
  readonly #copies: readonly FunctionCopy[];

  constructor(
    private readonly module: ObjectFile,
    private readonly flow: Flow,
    private readonly entry: InlinedEntry,
    all: readonly InlinedEntry[],
  ) {
    const { copy } = entry;
    const peers = all.filter((it) => it.copy === copy || !(it.copy.isWithin(copy) || copy.isWithin(it.copy)));
    this.#entries = new Set(peers.map(({ address }) => address));
    this.#copies = [...new Set(peers.map((it) => it.copy))];
    // What has an effect is not moved past a call, so one that the caller makes is after the end.
    const reached = closure([entry.address], (it) => (this.#isCallersCall(it) ? [] : this.#onward(it)));
    const own = [...reached].filter((it) => this.#isOwn(it) && flow.goingOn.has(it));
    const back = (address: number): number[] =>
      address === entry.address ? [] : flow.before(address).filter((it) => reached.has(it) && !this.#isCallersCall(it));
    this.#body = closure(own, back);
  }

  exits(): InlinedExit[] {
    const { flow, entry } = this;
    const body = [...this.#body];
    if (body.length === 0) {
      const isFatal = this.#isOwn(entry.address);
      return isFatal ? [] : [{ address: entry.address, after: entry.address, doubt: WHY.noOwnCode }];
    }
    const isMixed = flow.beforeLoops(new Set(body.filter((it) => !this.#isOwn(it)))).size > 0;
    const mayBeAbandoned = body.some(flow.isCall);
    const bypassed = mayBeAbandoned ? this.#bypassed() : new Set<number>();
    const doubtAt = (last: number): string | undefined =>
      isMixed ? WHY.mixedWithCaller : bypassed.has(last) ? WHY.sharedCode : undefined;
    const edges = body.flatMap((from) =>
      flow.after(from).flatMap((to) => (!this.#body.has(to) || to === entry.address ? [{ from, to }] : [])),
    );
    // A check that fails, and panics or throws, is still within the call.
    const ending = edges.filter(({ to }) => flow.goingOn.has(to) || !this.#endsInOwnCall(to));
    const within = [...groupBy(ending, ({ to }) => to)].flatMap(([to, ways]) => {
      const isOnlyWay = flow.before(to).every((it) => this.#body.has(it));
      const mayGoOn =
        !isOnlyWay &&
        ((!mayBeAbandoned && this.#entersPeerThatCalls(to)) ||
          (flow.isCall(to) && ways.some(({ from }) => this.#endsBySettingArgument(from))));
      const later = mayGoOn ? WHY.sharedCode : this.#doubtAfter(to);
      const known = ways.map(({ from }) => doubtAt(from)).find(Boolean) ?? later;
      // An exception leaves the call open, and its handler may come to the same place by another way.
      const isSafe = to !== entry.address && (isOnlyWay || !mayBeAbandoned);
      if (isSafe) return [{ address: to, after: ways[0]!.from, doubt: known }];
      return ways.flatMap(({ from }) => this.#onWay(from, to, doubtAt(from) ?? later));
    });
    const ends = [...within, ...body.flatMap((it) => this.#leaving(flow.instructions.get(it)!, doubtAt(it)))];
    const waysIn = mayBeAbandoned && ends.length > 0 ? this.#otherWaysIn() : [];
    const unwatched = waysIn.filter((way) => !ends.some(({ address }) => address === way));
    return [...ends, ...unwatched.map((address) => ({ address, after: address, doubt: undefined, abandons: true }))];
  }

  /** The instructions from which other code runs into the body. A `catch` of the call's own is no other code. */
  #otherWaysIn(): number[] {
    const { flow, entry } = this;
    const joining = [...this.#body].flatMap((it) => (it === entry.address ? [] : flow.before(it)));
    const outside = new Set(joining.filter((it) => !this.#body.has(it)));
    if (outside.size === 0) return [];
    const start = entry.copy.outermost.entry?.address;
    const unthrown = closure(start === undefined ? [] : [start], flow.after);
    return [...outside].filter((it) => unthrown.has(it) || !this.#isOwn(it));
  }

  #isOwn(address: number): boolean {
    return this.#copies.some((copy) => copy.covers(address));
  }

  #isCallersCall(address: number): boolean {
    return this.flow.isCall(address) && !this.#isOwn(address);
  }

  readonly #onward = (address: number): number[] => this.flow.after(address).filter((it) => !this.#entries.has(it));

  /** Where two calls are merged from near their starts, the first may make its calls in the code of the second. */
  #entersPeerThatCalls(start: number): boolean {
    if (start === this.entry.address || !this.#entries.has(start)) return false;
    const isOwnCall = (it: number): boolean => this.flow.isCall(it) && this.#isOwn(it) && this.flow.goingOn.has(it);
    return [...closure([start], this.#onward)].some(isOwnCall);
  }

  /** The call that follows is then its own, though a compiler that has merged it with another may name only that one. */
  #endsBySettingArgument(last: number): boolean {
    const { flow } = this;
    const steps = flow.instructions.get(last)!.flow === "jump" ? flow.before(last) : [last];
    return steps.some((start) => {
      const instruction = flow.instructions.get(start)!;
      if (instruction.flow !== "next" || !this.#isOwn(start)) return false;
      const written = registersWrittenIn(this.module.file, { start, end: endOf(instruction) });
      return ABI.arguments.integers.some((register) => written.has(register));
    });
  }

  #endsInOwnCall(start: number): boolean {
    const end = [...closure([start], this.flow.after)].find((it) => this.flow.after(it).length === 0);
    return end !== undefined && this.#isOwn(end);
  }

  /** What can be reached without an entry. An exit there could be taken for the end of a call that was abandoned. */
  #bypassed(): Set<number> {
    const start = this.entry.copy.outermost.entry?.address;
    return closure(start === undefined || this.#entries.has(start) ? [] : [start], this.#onward);
  }

  /** Whether work that takes time, and is the call's or may be, comes after `start`. */
  #doubtAfter(start: number): string | undefined {
    const { flow } = this;
    if (this.#entries.has(start)) return undefined;
    const later = new Set([...closure([start], this.#onward)].filter((it) => this.#isOwn(it) && flow.goingOn.has(it)));
    if ([...later].some(flow.isCall) || flow.beforeLoops(later).size > 0) return WHY.mixedWithCaller;
    return this.#leadsToMergedCall(start) ? WHY.sharedCode : undefined;
  }

  /** Where a compiler has merged its last call with a like one of other code, LLVM gives that no line, and gcc no mark. */
  #leadsToMergedCall(start: number): boolean {
    const { flow, entry } = this;
    const lines = entry.copy.unit.lines();
    let isJoined = false;
    for (const address of closure([start], (it) => (flow.after(it).length === 1 ? this.#onward(it) : []))) {
      isJoined ||= flow.before(address).length > 1 && flow.before(address).some((it) => !this.#body.has(it));
      const isMarked = entry.copy.marksStatements && lines?.statementsIn({ start: address, end: address + 1 }).length;
      if (isMarked) return false;
      const instruction = flow.instructions.get(address)!;
      const isCall = instruction.flow === "call" || (instruction.flow !== "return" && flow.leavesAt(instruction));
      if (isCall) return entry.copy.marksStatements ? isJoined : lines?.rowAt(address)?.line === 0;
    }
    return false;
  }

  #onWay(from: number, to: number, doubt: string | undefined): InlinedExit[] {
    const { module } = this;
    const instruction = this.flow.instructions.get(from)!;
    const before = { address: from, after: from, doubt };
    if (instruction.flow === "branch" && instruction.target !== endOf(instruction)) {
      const isTaken = conditionOf(codeOf(module), instruction);
      if (isTaken) return [{ ...before, when: instruction.target === to ? isTaken : isZero(isTaken) }];
    }
    if (instruction.flow === "next" || instruction.flow === "jump") return [before];
    // A return at its own entry would come after the next call has begun.
    if (to === this.entry.address) return instruction.flow === "call" ? [{ ...before, doubt: WHY.endsAtEntry }] : [];
    const hasReturned = binary("equal", load(plus(register("rsp"), -WORD)), module.addressTerm(to));
    return [{ ...before, address: to, when: instruction.flow === "call" ? hasReturned : undefined }];
  }

  #leaving(instruction: Instruction, doubt: string | undefined): InlinedExit[] {
    if (!this.flow.leavesAt(instruction)) return [];
    const { address, flow } = instruction;
    const when = flow === "branch" ? conditionOf(codeOf(this.module), instruction) : undefined;
    return [{ address, after: address, when, doubt: flow === "return" ? doubt : WHY.endsInJump }];
  }
}

/** `all` are the entries of the same function's inlined calls within the same out-of-line function. */
export function inlinedExits(module: ObjectFile, entry: InlinedEntry, all: readonly InlinedEntry[]): InlinedExit[] {
  const flow = flowIn(module, entry.copy);
  return flow.instructions.has(entry.address) ? new Execution(module, flow, entry, all).exits() : [];
}
