// What one tracepoint has the program do at a hit, and how the host reads the result.

import { shapeOf } from "../../compile/expression/shape.js";
import { type Action, parseExpression } from "../../compile/language/tracepoint.js";
import type { Collection } from "../../model/collection.js";
import { TermNumbering } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import { Absence } from "../../trace/values/machine.js";
import { readerOf, type Reading } from "../../trace/values/reading.js";
import { integerOf, meaningOf } from "../../trace/values/scalars.js";
import { readingText } from "../../trace/values/text.js";
import { faults } from "./errors.js";
import type { Position } from "./syntax.js";
import type { Remote, Eval } from "./typed.js";
import { type DValue, Labelled } from "./values.js";
import { bytesOf, stringOf, untilZero } from "./strings.js";
import type { DVariable } from "./variables.js";

interface Step {
  readonly remote: Remote;
  readonly at: Position;
  /** The variable whose mirror the step updates. The step is needed only if that mirror is read. */
  readonly updates?: DVariable;
}

function valueOf(reading: Exclude<Reading, { kind: "missing" }>): DValue {
  if (reading.kind === "text") return untilZero(reading.bytes);
  if (reading.kind !== "scalar") return bytesOf(readingText(reading));
  const { type, bits } = reading;
  if (type.kind !== "float" && type.kind !== "enum") return integerOf(type, bits);
  const meaning = meaningOf(type, bits);
  if (meaning.kind === "float") return Number(meaning.digits);
  if (type.kind === "float") return meaning.kind === "word" ? Number(meaning.text.replace("inf", "Infinity")) : NaN;
  const number = integerOf(type, bits);
  return new Labelled(number, meaning.kind === "word" ? bytesOf(meaning.text) : String(number));
}

function generalReader(label: string, value: Value, { limits }: Collection): Eval {
  const read = readerOf(value, limits, { wasCollected: true });
  const shape = shapeOf(value, limits);
  const pointer = shape.kind === "text" ? shape.pointer : undefined;
  return ({ machine }) => {
    const reading = read(machine);
    const address = pointer && machine.evaluate(pointer);
    if (address !== undefined && !(address instanceof Absence)) {
      return new Labelled(address, reading.kind === "text" ? stringOf(reading.bytes) : undefined);
    }
    if (reading.kind === "missing") throw faults.missing(label, reading.why, reading.cause?.unreadableAt);
    return valueOf(reading);
  };
}

/** An integer that a field holds is taken straight from it, since the host's speed bounds the program's. */
function readerFor(text: string, label: string, collection: Collection): Eval {
  const item = collection.collected.find(({ name }) => name === text);
  if (item?.kind !== "value") throw new Error(`\`${text}\` was not collected`);
  const general = generalReader(label, item.value, collection);
  const { type, place } = item.value;
  if (type.kind !== "integer" || type.size !== BigInt64Array.BYTES_PER_ELEMENT || place.kind !== "word") return general;
  const numbering = new TermNumbering();
  const index = collection.fields.findIndex((it) => "term" in it && numbering.of(it.term) === numbering.of(place.term));
  if (index < 0) return general;
  return (hit) => {
    const capture = hit.frame!.captures[index]!;
    if (capture.kind !== "word") return general(hit);
    return type.signed ? BigInt.asIntN(64, capture.value) : capture.value;
  };
}

export class HitCollector {
  /** Where the script has the names that only the program can check. */
  readonly mentions = new Map<string, Position>();
  readonly #steps: Step[] = [];
  readonly #slots = new Map<string, number>();

  /** Has the program copy the memory that `remote` points to. The host finds the bytes by their address. */
  fetch(remote: Remote, at: Position): void {
    this.#steps.push({ remote, at });
  }

  /** `label` is what the script calls the value. */
  read(remote: Remote, at: Position, label = remote.text): Eval {
    const { text } = remote;
    this.fetch(remote, at);
    const slot = this.#slots.get(text) ?? this.#slots.size;
    this.#slots.set(text, slot);
    return (hit) => (hit.site.readers[slot] ??= readerFor(text, label, hit.frame!.probe.collection))(hit);
  }

  update(variable: DVariable, remote: Remote, at: Position): void {
    this.#steps.push({ remote, at, updates: variable });
  }

  /** The mirrors that the tracepoint reads, and where in the script, given the mirrors that have to be kept. */
  mirrorsRead(kept: ReadonlyMap<DVariable, Position>): [DVariable, Position][] {
    return this.#needed(kept).flatMap(({ remote, at }) => remote.mirrors.map((it): [DVariable, Position] => [it, at]));
  }

  keeps(variable: DVariable): boolean {
    return this.#steps.some(({ updates }) => updates === variable);
  }

  actions(kept: ReadonlyMap<DVariable, Position>): Action[] {
    const seen = new Set<string>();
    return this.#needed(kept).flatMap(({ remote: { text, mirrors }, updates }) => {
      if (seen.has(text) && !updates && mirrors.length === 0) return [];
      seen.add(text);
      return [{ ...parseExpression(text), isSilent: updates !== undefined }];
    });
  }

  /** Where the script has the expression that the program collects as `source`. */
  placeOf(source: string): Position | undefined {
    return this.#steps.find((step) => step.remote.text.includes(source))?.at;
  }

  #needed(kept: ReadonlyMap<DVariable, Position>): Step[] {
    return this.#steps.filter(({ updates }) => !updates || kept.has(updates));
  }
}
