// Makes probe programs of the conditions and actions that GDB sends.

import { RUN_TIME } from "../../../compile/expression/builtins.js";
import { certainFailure, negated, ONE, provided, ZERO } from "../../../compile/expression/terms.js";
import { binary, select } from "../../../model/arithmetic.js";
import type { Field } from "../../../model/probe.js";
import { layOut, MAX_SNAPSHOT_BYTES } from "../../../model/record-layout.js";
import { constant, missing, operands, plus, subterms, type Term } from "../../../model/term.js";
import { NS_A_US } from "../../../model/time.js";
import { bytesIn, isMinusOne, Malformed, numberIn, wordIn } from "../format/hex.js";
import { type GdbRegister, PC, REGISTERS } from "../format/registers.js";
import { type Effects, translate } from "./bytecode.js";

/** For a range or a text whose length is worked out at the hit. */
const COMPUTED_LENGTH_LIMIT = 4096;
const NOT_WANTED = "not wanted at this hit";
const ACTION = /R[\da-f]+|M-?[\da-f]+,[\da-f]+,[\da-f]+|X[\da-f]+,[\da-f]*/giy;

export interface CompileContext {
  /** Absent for a step. */
  readonly pc: bigint | undefined;
  /** The name of a state variable in the run. Undefined for `$trace_timestamp`, which is the clock. */
  nameOf(variable: number): string | undefined;
}

export interface Collecting {
  readonly fields: readonly Field[];
  /** The numbers of the state variables that are collected, by the indexes of their fields. */
  readonly variables: ReadonlyMap<number, number>;
  /** The number of `$trace_timestamp`, if that is collected. */
  readonly clock: number | undefined;
}

let mentions = 0;

/** Each call gives a distinct occurrence of the variable, so that no two reads are merged into one. */
export function stateTerm(name: string, kind?: "set" | "add", operand = ZERO): Term {
  return { op: "state", name, occurrence: mentions++, ...(kind && { update: { kind, operand } }) };
}

/** The state variable that has the run's time 0, in microseconds since 1970. */
export const RUN_START = "run start";

const timestampTerm = (): Term =>
  binary("add", stateTerm(RUN_START), binary("divideUnsigned", RUN_TIME, constant(NS_A_US)));

/** gdbserver collects every register where it is asked for one. Only the x87's, which are slow, need `isAsked`. */
export function registerFields(isAsked: (register: GdbRegister) => boolean): Field[] {
  return REGISTERS.flatMap((register) =>
    register.terms.flatMap((term): Field[] => (term.op !== "x87" || isAsked(register) ? [{ kind: "word", term }] : [])),
  );
}

/** What is added to `part`, where `sum` has that form. */
function restOf(sum: Term, part: Term | undefined): Term | undefined {
  if (sum === part) return ZERO;
  if (sum.op !== "binary" || (sum.operator !== "add" && sum.operator !== "subtract")) return undefined;
  const left = restOf(sum.left, part);
  if (left) return binary("add", left, sum.operator === "add" ? sum.right : negated(sum.right));
  const right = sum.operator === "add" ? restOf(sum.right, part) : undefined;
  return right && binary("add", sum.left, right);
}

class ConditionEffects implements Effects {
  readonly pc: Term;
  readonly updates: Term[] = [];
  /** By number: the term for its last mention. */
  protected readonly latest = new Map<number, Term>();
  /** Gives the term that stands for a mention, which is made where `guard` holds. */
  protected readonly hold: (state: Term, guard: Term) => Term = (state) => state;

  constructor(protected readonly context: CompileContext) {
    this.pc = context.pc === undefined ? missing("$rip cannot be computed with in a step") : constant(context.pc);
  }

  read(variable: number): Term {
    const name = this.context.nameOf(variable);
    if (name === undefined) return timestampTerm();
    return this.#mention(variable, stateTerm(name), ONE);
  }

  /** gdbserver stops all threads for a hit, so its `$n = $n + 1` loses no count. Here it takes an atomic addition. */
  write(variable: number, value: Term, guard: Term): Term {
    const name = this.context.nameOf(variable);
    if (name === undefined) throw new Malformed("$trace_timestamp cannot be assigned");
    const added = restOf(computable(value), this.latest.get(variable));
    this.updates.push(stateTerm(name, added ? "add" : "set", added ?? value));
    return this.#mention(variable, this.updates.at(-1)!, guard);
  }

  drop(value: Term): Term {
    const parts = subterms([value]);
    return this.updates.some((update) => parts.has(update)) ? binary("and", value, ZERO) : ZERO;
  }

  #mention(variable: number, state: Term, guard: Term): Term {
    const term = this.hold(state, guard);
    this.latest.set(variable, term);
    return term;
  }
}

/** Each mention of a state variable is a field, so it happens once and in order, and later terms take it from there. */
class ActionEffects extends ConditionEffects implements Collecting {
  readonly fields: Field[] = [];
  readonly variables = new Map<number, number>();
  clock: number | undefined;

  override drop(): Term {
    return ZERO;
  }

  recordVariable(variable: number, top: Term | undefined, guard: Term): void {
    if (this.context.nameOf(variable) === undefined) return void (this.clock = variable);
    const value = top && top === this.latest.get(variable) ? top : this.read(variable);
    this.variables.set(this.fields.length, variable);
    this.fields.push({ kind: "result", term: provided(guard, value, NOT_WANTED) });
  }

  recordMemory(kind: "bytes" | "text", start: Term, length: Term, guard: Term): void {
    const address = provided(guard, start, NOT_WANTED);
    const size = length.op === "constant" ? Number(length.value) : undefined;
    if (size === 0 || address.op === "missing") return;
    const limit = size ?? COMPUTED_LENGTH_LIMIT;
    if (kind === "text") this.fields.push({ kind, address, limit });
    else this.fields.push(size ? { kind: "block", address, size } : { kind: "span", address, length, limit });
  }

  protected override readonly hold = (state: Term, guard: Term): Term => {
    const term = select(guard, state, ZERO);
    this.fields.push({ kind: "result", term });
    return term;
  };
}

function computable(term: Term): Term {
  const why = certainFailure(term);
  if (why !== undefined) throw new Malformed(why);
  return term;
}

/** How often `part` is written out within `term`. */
function usesOf(part: Term, term: Term): number {
  return term === part ? 1 : operands(term).reduce((sum, operand) => sum + usesOf(part, operand), 0);
}

/** `XLENGTH,BYTES` */
function bytecodeIn(text: string): Buffer {
  const [length, digits, extra] = text.slice(1).split(",");
  const bytes = bytesIn(digits);
  if (bytes.length !== numberIn(length) || extra !== undefined) throw new Malformed("the bytecode's length is wrong");
  return bytes;
}

export function compileCondition(text: string, context: CompileContext): Term {
  const effects = new ConditionEffects(context);
  const condition = translate(bytecodeIn(text), effects);
  if (!condition) throw new Malformed("the condition leaves no value");
  if (effects.updates.some((update) => usesOf(update, condition) !== 1))
    throw new Malformed("an assignment in this condition cannot be made just once");
  return computable(condition);
}

export function splitActions(text: string): string[] {
  const actions = text.match(ACTION) ?? [];
  if (actions.join("") !== text || text === "") throw new Malformed("expected actions");
  return actions;
}

function recordRange(effects: ActionEffects, action: string): void {
  const [base = "", offset, size] = action.slice(1).split(",");
  const register = isMinusOne(base) ? undefined : REGISTERS[numberIn(base, REGISTERS.length - 1)]!;
  const start = !register ? ZERO : register === PC ? effects.pc : register.terms[0];
  if (!start || start.op === "missing") throw new Malformed("no address can be found from that register");
  effects.recordMemory("bytes", plus(start, wordIn(offset)), constant(wordIn(size)), ONE);
}

export function compileActions(actions: readonly string[], context: CompileContext): Collecting {
  const effects = new ActionEffects(context);
  const masks = actions.filter((action) => action.startsWith("R")).map((action) => BigInt(`0x${action.slice(1)}`));
  const isAsked = (register: GdbRegister): boolean =>
    masks.some((mask) => ((mask >> BigInt(REGISTERS.indexOf(register))) & 1n) === 1n);
  if (masks.length > 0) effects.fields.push(...registerFields(isAsked));
  for (const action of actions) {
    if (action.startsWith("M")) recordRange(effects, action);
    else if (action.startsWith("X")) translate(bytecodeIn(action), effects);
    else if (!action.startsWith("R")) throw new Malformed("expected actions");
  }
  if (layOut(effects.fields).maxSize > MAX_SNAPSHOT_BYTES)
    throw new Malformed(`a frame may hold ${MAX_SNAPSHOT_BYTES} bytes`);
  return effects;
}
