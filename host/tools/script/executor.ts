// Runs in the host the instructions that the program does not.

import { LONG, WORD_BITS } from "../../compile/expression/types.js";
import { DIVISION_BY_ZERO } from "../../model/arithmetic.js";
import { type Collection, DEFAULT_LIMITS } from "../../model/collection.js";
import type { Field } from "../../model/probe.js";
import { WORD } from "../../model/record-layout.js";
import { splitOffset, type Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { Absence, reasons, withoutBranch } from "../../trace/values/machine.js";
import { readerOf } from "../../trace/values/reader.js";
import { readingText } from "../../trace/values/text.js";
import type { Shared } from "./context.js";
import { Fault, faults } from "./errors.js";
import { faultOf, HitMachine, machineOf } from "./hit-memory.js";
import { type DHit, LONGEST_SITE_NAME } from "./hit.js";
import {
  type BoundClause,
  type Instruction,
  type InstructionOf,
  isLocal,
  type Local,
  type Operand,
} from "./instructions.js";
import { KNOWN, type Placement } from "./placement.js";
import { bytesOf, stringOf, untilZero } from "./strings.js";
import { comparePlain, type DValue, plainOfScalar, UNREADABLE } from "./values.js";

export type Step = (hit: DHit) => void;
type Eval<T = DValue> = (hit: DHit) => T;

export interface CompiledClause {
  /** Throws a `Fault` that has its place. */
  readonly run: Step;
  readonly processor: Eval<bigint> | undefined;
}

export const slotOf = ({ offset }: Pick<Local, "offset">): number => offset / WORD;

export function readerFor<T extends DValue = DValue>(operand: Operand): Eval<T> {
  if (!isLocal(operand)) return () => operand as T;
  const slot = slotOf(operand);
  return (hit) => hit.values[slot] as T;
}

export function inTurn(steps: readonly Step[]): Step {
  if (steps.length === 1) return steps[0]!;
  return (hit) => {
    for (const step of steps) step(hit);
  };
}

/** The instructions that have terms which a process must relocate, in the order of a collection's `script.values`. */
export function valuesToRelocate({ onHost, faults }: Placement): Map<Instruction, Value> {
  return new Map(
    [...onHost, ...faults.keys()].flatMap((it): [Instruction, Value][] => {
      if (it.kind === "show") return [[it, it.value]];
      return it.kind === "let" ? [[it, { type: LONG, place: { kind: "word", term: it.term } }]] : [];
    }),
  );
}

/** Takes the locals that the program has recorded. */
export function recordReader(fields: readonly Field[]): Step {
  return inTurn(
    fields.flatMap((field, index): Step[] => {
      if (field.kind === "word" && field.term.op === "local") {
        const slot = slotOf(field.term);
        return [({ values, frame }) => void (values[slot] = (frame!.captures[index] as { value: bigint }).value)];
      }
      if (
        field.kind !== "span" ||
        field.length.op !== "local" ||
        splitOffset(withoutBranch(field.address)).base?.op !== "threadMemory"
      )
        return [];
      const slot = slotOf(field.length);
      const takeText: Step = ({ values, frame }) => {
        const capture = frame!.captures[index]!;
        const isRead = capture.kind === "memory" && BigInt.asIntN(WORD_BITS, values[slot] as bigint) >= 0n;
        values[slot] = isRead ? stringOf(capture.bytes) : UNREADABLE;
      };
      return [takeText];
    }),
  );
}

export class Executor {
  readonly #relocated: ReadonlyMap<Instruction, Value | undefined>;

  /** A probe that fires in the host has no `collection`. */
  constructor(
    private readonly shared: Shared,
    private readonly placement: Placement,
    private readonly collection?: Collection,
  ) {
    const instructions = collection ? [...valuesToRelocate(placement).keys()] : [];
    this.#relocated = new Map(instructions.map((it, index) => [it, collection!.script!.values[index]]));
  }

  get clauses(): CompiledClause[] {
    return this.placement.clauses.map((clause) => ({
      run: this.#block(clause, clause.instructions),
      processor: clause.processor === undefined ? undefined : readerFor<bigint>(clause.processor),
    }));
  }

  #block(clause: BoundClause, instructions: readonly Instruction[]): Step {
    const { onHost, faults } = this.placement;
    const kept = instructions.filter((it) => onHost.has(it) || faults.has(it));
    const steps = kept.map((it) =>
      faults.has(it) ? this.#explaining(clause, it) : it.kind === "if" ? this.#branches(clause, it) : this.step(it),
    );
    return (hit) => {
      let index = 0;
      try {
        for (; index < steps.length; index++) steps[index]!(hit);
      } catch (error) {
        if (error instanceof Fault) error.at ??= kept[index]!.at;
        throw error;
      }
    };
  }

  #branches(clause: BoundClause, { condition, then, otherwise, result }: InstructionOf<"if">): Step {
    const isChosenHere = result && this.placement.levelOf(result.to) !== KNOWN;
    const [taken, other] = [then, otherwise].map((branch, index) => {
      const run = this.#block(clause, branch);
      return isChosenHere
        ? inTurn([run, assigning(result.to, readerFor(index === 0 ? result.then : result.otherwise))])
        : run;
    }) as [Step, Step];
    const test = readerFor(condition);
    return (hit) => (test(hit) === 0n ? other(hit) : taken(hit));
  }

  /** Where the program has faulted, the same term fails over what it recorded then, and says why. */
  #explaining({ fault }: BoundClause, instruction: Instruction): Step {
    const [noted, number] = [readerFor(fault), this.placement.faults.get(instruction)];
    const address = instruction.kind === "readText" ? readerFor<bigint>(instruction.address) : undefined;
    const again = instruction.kind === "let" ? this.#evaluating(instruction) : undefined;
    return (hit) => {
      if (noted(hit) !== number) return;
      again?.(hit);
      throw address ? faults.badAddress(address(hit)) : faults.missing(undefined, reasons.failedAtHit);
    };
  }

  #evaluating(instruction: InstructionOf<"let">): Eval<bigint> {
    const place = this.#relocated.get(instruction)?.place;
    const term: Term = place?.kind === "word" ? place.term : instruction.term;
    return (hit) => {
      const word = machineOf(hit, this.shared.store).evaluate(term);
      if (!(word instanceof Absence)) return word;
      throw (
        faultOf(word) ??
        (word.why === DIVISION_BY_ZERO ? faults.divideByZero() : faults.missing(instruction.label, word.why))
      );
    };
  }

  #readingText({ address, limit, isLenient }: InstructionOf<"readText">): Eval {
    const { store, options } = this.shared;
    const [where, most, { strsize }] = [readerFor<bigint>(address), readerFor<bigint>(limit), options];
    return (hit) => {
      try {
        return stringOf(machineOf(hit, store).memory.read(where(hit), Math.min(Number(most(hit)), strsize), true));
      } catch (error) {
        if (isLenient && error instanceof Fault) return UNREADABLE;
        throw error;
      }
    };
  }

  #showing(instruction: InstructionOf<"show">): Eval {
    const limits = this.collection?.limits ?? { ...DEFAULT_LIMITS, stringSize: this.shared.options.strsize };
    const read = readerOf(this.#relocated.get(instruction) ?? instruction.value, limits, { wasCollected: true });
    return (hit) => {
      const reading = read(new HitMachine(hit, this.shared.store, true));
      if (reading.kind === "scalar") return plainOfScalar(reading.type, reading.bits);
      return reading.kind === "text" ? untilZero(reading.bytes) : bytesOf(readingText(reading));
    };
  }

  /** For any instruction but an `if`. */
  step(instruction: Instruction): Step {
    const { store } = this.shared;
    switch (instruction.kind) {
      case "let":
        return assigning(instruction.to, this.#evaluating(instruction));
      case "readText":
        return assigning(instruction.to, this.#readingText(instruction));
      case "show":
        return assigning(instruction.to, this.#showing(instruction));
      case "compare": {
        const [left, right] = [readerFor(instruction.left), readerFor(instruction.right)];
        return assigning(instruction.to, (hit) =>
          BigInt.asUintN(WORD_BITS, BigInt(comparePlain(left(hit), right(hit)))),
        );
      }
      case "length": {
        const text = readerFor<string>(instruction.text);
        return assigning(instruction.to, (hit) =>
          BigInt.asUintN(WORD_BITS, BigInt(text(hit) === UNREADABLE ? -1 : text(hit).length)),
        );
      }
      case "siteName":
        return assigning(instruction.to, (hit) => hit.site.nameAt(hit)[instruction.field].slice(0, LONGEST_SITE_NAME));
      case "get": {
        const { to, variable } = instruction;
        const [keys, unset] = [allOf(instruction.keys), to.isText ? "" : 0n];
        // BEGIN may have stored a zero before a late library showed the variable to be a string.
        return assigning(to, (hit) => store.get(hit, variable, keys(hit)) || unset);
      }
      case "set": {
        const [keys, from] = [allOf(instruction.keys), readerFor(instruction.from)];
        return (hit) => void store.set(hit, instruction.variable, keys(hit), from(hit));
      }
      case "call": {
        const given = allOf(instruction.operands);
        return assigning(instruction.to, (hit) => instruction.run(hit, ...(given(hit) as never[])) ?? 0n);
      }
      case "aggregate": {
        const [keys, bucket, word] = [
          allOf(instruction.keys),
          readerFor(instruction.bucket),
          readerFor<bigint>(instruction.value),
        ];
        return (hit) => {
          const sum = BigInt.asIntN(WORD_BITS, word(hit));
          instruction.aggregation.add(keys(hit), { count: 1n, sum, squares: sum * sum }, Number(bucket(hit)));
        };
      }
      case "if":
        throw new TypeError("an `if` belongs to a clause");
    }
  }
}

function assigning(to: Local, evaluate: Eval): Step {
  const slot = slotOf(to);
  return (hit) => void (hit.values[slot] = evaluate(hit));
}

export function allOf(operands: readonly Operand[]): Eval<DValue[]> {
  const readers = operands.map((operand) => readerFor(operand));
  return (hit) => readers.map((read) => read(hit));
}
