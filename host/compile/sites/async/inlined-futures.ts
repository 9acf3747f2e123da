// Finds where an inlined poll of a Rust async fn begins and ends, from what its code does with the future's state.
//
// A poll begins by loading the state to switch on it, and ends by storing the next. The optimiser skips the switch
// where it knows the state, as just after the future is made, and drops a store that nothing would read.

import { binary } from "../../../model/arithmetic.js";
import { WORD } from "../../../model/record-layout.js";
import { constant, load, ONE, plus, register, type Term, ZERO } from "../../../model/term.js";
import { absent, inMemory, inWord, type Place, type Variable } from "../../../model/value.js";
import type { FunctionCopy } from "../../../symbols/dwarf/functions.js";
import { calleeNames, codeOf } from "../../../symbols/module-code.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import type { Program } from "../../../symbols/program.js";
import { FUTURE_STATE, type FutureType } from "../../../symbols/rust/futures.js";
import { siteAt } from "../../../symbols/site.js";
import { conditionOf, endOf, type Tracked, type ValueTracking } from "../../../x86/index.js";
import { slice } from "../../expression/places.js";
import { isZero, shiftedRight } from "../../expression/terms.js";
import { closure, type Flow } from "../flow.js";
import { analyse } from "./function-values.js";
import type { PollEnd, Polls, PollStart } from "./polls.js";

/** From Rust 1.79, the switch has a case that calls this. */
const RESUMED_AFTER_COMPLETION = /panic_const_async_fn_resumed(?!_panic)/;
const BYTE = { bits: 8, mask: 0xff } as const;
const NOT_STORED = "the optimiser has not stored it in the future";

export interface InlinedPolls extends Polls {
  /** The same for the copies in one function that poll one future. */
  readonly place: string;
}

/** A store of the next state. */
interface StateStore {
  /** The state's address, and its new value. */
  readonly place: Term;
  readonly value: Term | undefined;
  readonly known: number | undefined;
}

/** What was last done to the state, on a way to the poll's code that skips the switch. */
type LastUse = "made" | "suspended" | "polled by another" | "unknown";

/** Thrown where the code does not show the ends of each poll. */
class Unclear extends Error {}

function sure<T>(value: T | undefined | false): T {
  if (value === undefined || value === false) throw new Unclear();
  return value;
}

class InlinedPoll {
  /** By the address of each load that a switch is on: where the state is. */
  readonly #switches = new Map<number, Tracked>();
  readonly #stores = new Map<number, StateStore>();
  /** The instructions that may run from a switch to the poll's end. */
  readonly #body: ReadonlySet<number>;
  /** A store that may be of a state, through a pointer that could not be followed. */
  #hasDoubtfulStore = false;
  #sharesCode = false;

  constructor(
    private readonly program: Program,
    private readonly module: ObjectFile,
    private readonly copy: FunctionCopy,
    private readonly type: FutureType,
    private readonly flow: Flow,
    private readonly values: ValueTracking,
  ) {
    for (const address of this.#switchLoads())
      this.#switches.set(address, sure(values.valueAt(address, values.accessAt(address)!.address)));
    sure(this.#switches.size > 0 && [...this.#switches.values()].every(({ base }) => base !== undefined));
    const reached = new Set([...this.#switches].flatMap(([address, state]) => this.#follow(address, state)));
    const back = (address: number): number[] =>
      this.#switches.has(address) ? [] : flow.before(address).filter((it) => reached.has(it) && !this.#stores.has(it));
    // What has an effect is not moved past a call, so one that the caller makes is after the end.
    const own = [...reached].filter((it) => copy.covers(it) && flow.goingOn.has(it));
    const beforeOwn = closure(own, (address) => back(address).filter((it) => !this.#isCallersCall(it)));
    const fromSwitch = (it: number): number[] =>
      this.#stores.has(it) ? [] : flow.after(it).filter((next) => mayLast.has(next));
    const mayLast = new Set([...closure(this.#stores.keys(), back), ...beforeOwn]);
    this.#body = closure(this.#switches.keys(), fromSwitch);
  }

  polls(): InlinedPolls {
    const { flow, values } = this;
    // Such a store ends a poll that is wholly a copy, with no switch.
    const isStray = (it: number): boolean =>
      !!this.#knownStoreAt(it)?.known && !this.#stores.has(it) && this.#isOwnLevel(it);
    sure(!values.reached.some(isStray));
    const switches = [...this.#switches.keys()].map((address) => {
      const state = values.accessAt(address)!.address;
      return this.#startAt(address, state, load(state, 1), true);
    });
    const direct = [...this.#body].flatMap((to) =>
      this.#switches.has(to)
        ? []
        : flow
            .before(to)
            .filter((from) => values.reaches(from) && (!this.#body.has(from) || this.#stores.has(from)))
            .flatMap((from) => this.#startOnWay(from, to)),
    );
    const stored = [...this.#stores].map(([address, store]) => this.#endAtStore(address, store));
    const place = JSON.stringify(this.#switches.values().next().value);
    return { place, starts: [...switches, ...direct], ends: [...stored, ...this.#unstoredEnds()] };
  }

  /** A switch has the line at which the body begins. Its panic may be merged with those of other switches. */
  #switchLoads(): number[] {
    const { module, copy, flow, values } = this;
    const isLoad = (it: number): boolean => values.accessAt(it)?.size === 1 && !values.accessAt(it)!.isStore;
    const panics = (target: number | undefined): boolean =>
      calleeNames(module, { target }).some((name) => RESUMED_AFTER_COMPLETION.test(name));
    const leadsToPanic = (start: number): boolean => {
      const cases = closure(flow.after(start), (it) => (isLoad(it) || flow.isCall(it) ? [] : flow.after(it)));
      return [...cases].some((it) => flow.isCall(it) && panics(flow.callees.get(it)));
    };
    const { line } = copy.source.definedAt;
    return values.reached.filter(
      (it) => isLoad(it) && this.#isOwnLevel(it) && copy.unit.lines()?.rowAt(it)?.line === line && leadsToPanic(it),
    );
  }

  /** It is not of a call that is inlined into the poll. */
  #isOwnLevel(address: number): boolean {
    return this.copy.covers(address) && this.copy.innermostAt(address) === this.copy;
  }

  /** Notes the stores that end the polls from one switch. Gives the instructions up to those. */
  #follow(start: number, state: Tracked): number[] {
    const isLast = (it: number, values: ValueTracking): boolean =>
      this.#switches.has(it) || !!this.#storeAt(values, it, state);
    // Other ways into shared code have other futures in their registers.
    const values = this.values.from(start, isLast);
    const isInPoll = (address: number): boolean => {
      if (!values.reaches(address) || this.#switches.has(address)) return false;
      const store = this.#storeAt(values, address, state);
      this.#hasDoubtfulStore ||= !store && this.#mayStoreState(values, address, state);
      if (!store) return true;
      if (this.#isOverwriting(address, store)) return false;
      this.#stores.set(address, store);
      return true;
    };
    return [...closure([start], (it) => (this.#stores.has(it) ? [] : this.flow.after(it).filter(isInPoll)))];
  }

  /** The state may be merged with its neighbours into one store. */
  #storeAt(values: ValueTracking, address: number, state: Tracked): StateStore | undefined {
    const access = values.accessAt(address);
    const distance = access?.isStore ? values.distanceAt(address, access.address, state) : undefined;
    if (!access || distance === undefined || distance > 0 || distance + access.size <= 0) return undefined;
    const [place, shift] = [plus(access.address, -distance), -distance * BYTE.bits];
    const word = -distance < WORD ? access.value : undefined;
    const tracked = word && values.valueAt(address, word);
    const known = tracked && tracked.base === undefined ? BigInt(tracked.offset) >> BigInt(shift) : undefined;
    const value = word && binary("and", shiftedRight(word, shift), constant(BYTE.mask));
    return { place, value, known: known === undefined ? undefined : Number(BigInt.asUintN(BYTE.bits, known)) };
  }

  #knownStoreAt(address: number): StateStore | undefined {
    return [...this.#switches.values()].map((it) => this.#storeAt(this.values, address, it)).find(Boolean);
  }

  /** The caller puts another future, or something else, where this one was. */
  #isOverwriting(address: number, { known }: StateStore): boolean {
    const isWide = this.values.accessAt(address)!.size > 1;
    return known === Number(FUTURE_STATE.unresumed) || (isWide && this.#isCallers(address));
  }

  #mayStoreState(values: ValueTracking, address: number, state: Tracked): boolean {
    const access = values.accessAt(address);
    if (!access?.isStore || access.size > 1 || this.#isCallers(address)) return false;
    if (this.copy.covers(address) && !this.#isOwnLevel(address)) return false;
    const base = values.valueAt(address, access.address)?.base;
    return base !== state.base && base !== values.valueAt(address, register("rsp"))?.base;
  }

  /** Code that is merged with other code has no line. */
  #isCallers(address: number): boolean {
    return !this.copy.covers(address) && this.copy.unit.lines()?.rowAt(address)?.line !== 0;
  }

  #isCallersCall(address: number): boolean {
    return this.flow.isCall(address) && this.#isCallers(address);
  }

  /** A term for whether control goes on from one instruction to another. */
  #goesOn(from: number, to: number): Term {
    const instruction = this.flow.instructions.get(from)!;
    if (instruction.flow === "next" || instruction.flow === "jump" || instruction.target === endOf(instruction))
      return ONE;
    const isTaken = sure(conditionOf(codeOf(this.module), instruction));
    return instruction.target === to ? isTaken : isZero(isTaken);
  }

  #startAt(address: number, state: Term, progress: Term, hasArguments: boolean): PollStart {
    const { program, module, copy, type } = this;
    const future = plus(state, -type.state.offset);
    const parameters = type.arguments.map(({ name, type, offset }): Variable => {
      return {
        name,
        type,
        place: hasArguments ? this.#about(address, plus(future, offset), type.size) : absent(NOT_STORED),
      };
    });
    const where = {
      image: program.image,
      module,
      point: { address, view: 0 },
      copy,
      entry: copy.outermost.entry?.address,
    };
    return { site: siteAt(where, "inlined", copy.source.position), future, progress, parameters };
  }

  /** The bytes at `start`, as they will be once the instruction at `address` has run. */
  #about(address: number, start: Term, size: number): Place {
    const { values } = this;
    const [access, memory] = [values.accessAt(address), inMemory(start)];
    const from = access?.isStore ? values.distanceAt(address, access.address, values.valueAt(address, start)!) : size;
    if (!access || from === undefined || from >= size || from + access.size <= 0) return memory;
    const [first, last] = [Math.max(from, 0), Math.min(from + access.size, size)];
    const isPlain = access.value && access.size <= WORD;
    const stored = isPlain ? slice(inWord(access.value), first - from, last - first) : absent(NOT_STORED);
    const pieces = [
      { size: first, place: memory },
      { size: last - first, place: stored },
      { size: size - last, place: slice(memory, last, size - last) },
    ].filter((it) => it.size > 0);
    return pieces.length === 1 ? stored : { kind: "pieces", pieces };
  }

  /** A way into the body that skips the switch is a poll's start, unless other code only shares the body's end. */
  #startOnWay(from: number, to: number): PollStart[] {
    const { flow, values, copy } = this;
    const ahead = closure([to], (it) =>
      this.#stores.has(it) ? [] : flow.after(it).filter((at) => this.#body.has(at)),
    );
    const state = sure(this.#switches.values().next().value);
    const { uses, passed } = this.#lastUses(from, state);
    const isOnly = (...some: LastUse[]): boolean => [...uses].every((it) => some.includes(it));
    // The cases that a jump table cannot have may lead anywhere.
    const isUnusedCase = flow.instructions.get(from)!.flow === "indirect-jump" && !isOnly("made", "suspended");
    if (isUnusedCase) return [];
    if (![...ahead].some((it) => copy.covers(it)) || isOnly("polled by another")) {
      this.#sharesCode = true;
      return [];
    }
    const isStored = isOnly("made", "suspended");
    sure(isStored ? !passed.some((it) => flow.isCall(it) && copy.covers(it)) : isOnly("made", "unknown"));
    const place = sure(values.termAt(from, state));
    const progress = !uses.has("suspended") ? ZERO : uses.size === 1 ? ONE : load(place, 1);
    return [{ ...this.#startAt(from, place, progress, isStored), when: this.#goesOn(from, to) }];
  }

  #lastUses(start: number, state: Tracked): { uses: Set<LastUse>; passed: number[] } {
    const { flow, values } = this;
    const useAt = (address: number): LastUse | undefined => {
      const [store, access] = [this.#storeAt(values, address, state), values.accessAt(address)];
      if (store && this.#isOverwriting(address, store)) return "made";
      if (store) return store.known === Number(FUTURE_STATE.returned) ? "unknown" : "suspended";
      if (address === this.copy.outermost.entry?.address || this.#body.has(address)) return "unknown";
      return access?.size === 1 && values.distanceAt(address, access.address, state) === 0
        ? "polled by another"
        : undefined;
    };
    const passed = [...closure([start], (it) => (useAt(it) ? [] : flow.before(it).filter((at) => values.reaches(at))))];
    return { uses: new Set(passed.flatMap((it) => useAt(it) ?? [])), passed };
  }

  #endAtStore(address: number, { place, value, known }: StateStore): PollEnd {
    const isOwn = (future: Term): Term => binary("equal", plus(future, this.type.state.offset), place);
    const hasReturned = binary("equal", sure(value), constant(FUTURE_STATE.returned));
    const mayComplete = known === undefined || known === Number(FUTURE_STATE.returned);
    return {
      address,
      suspends: isOwn,
      ...(mayComplete && { completes: (future: Term) => binary("and", isOwn(future), hasReturned) }),
    };
  }

  /** A poll that leaves no state has completed, since the next would need to know where to go on. */
  #unstoredEnds(): PollEnd[] {
    const { flow } = this;
    const isInside = (it: number): boolean => this.#body.has(it) && !this.#stores.has(it);
    const ends = [...this.#body].filter(isInside).flatMap((from): PollEnd[] => {
      const instruction = flow.instructions.get(from)!;
      const endAt = (address: number, when: Term): PollEnd => ({
        address,
        suspends: () => ZERO,
        completes: () => when,
      });
      if (flow.leavesAt(instruction)) return [endAt(from, sure(instruction.flow === "return" && ONE))];
      return flow.after(from).flatMap((to) => {
        sure(!this.#switches.has(to) || this.#switches.has(from));
        if (this.#body.has(to) || !flow.goingOn.has(to)) return [];
        if (flow.before(to).every(isInside)) return [endAt(to, ONE)];
        // As above, this is a case that the switch cannot have.
        return instruction.flow === "indirect-jump" ? [] : [endAt(from, this.#goesOn(from, to))];
      });
    });
    // A caller that drops a pending future at once keeps none of its stores.
    const keepsSuspensions = [...this.#stores.values()].some(({ known }) => known !== Number(FUTURE_STATE.returned));
    const isMixed = this.#sharesCode || this.#hasDoubtfulStore || [...this.#body].some((it) => this.#isCallersCall(it));
    sure(ends.length === 0 || ((keepsSuspensions || !this.type.maySuspend) && !isMixed));
    return [...new Map(ends.map((it) => [it.address, it])).values()];
  }
}

/** Undefined where the code does not show them, as where the state is kept in a register. */
export function inlinedPolls(
  program: Program,
  module: ObjectFile,
  copy: FunctionCopy,
  type: FutureType,
): InlinedPolls | undefined {
  const analysis = type.state.size === 1 ? analyse(module, copy) : undefined;
  try {
    return analysis && new InlinedPoll(program, module, copy, type, analysis.flow, analysis.values).polls();
  } catch (error) {
    if (error instanceof Unclear) return undefined;
    throw error;
  }
}

/** Code of several copies that only panics or unwinds may be merged, and is then described as one more copy. */
export function isRemnant(module: ObjectFile, copy: FunctionCopy): boolean {
  const found = analyse(module, copy);
  return !!found && !found.values.reached.some((it) => found.flow.goingOn.has(it) && copy.covers(it));
}
