// A quicker way to make a probe's hits. QuickJS interprets, so the readers take microseconds for each value, and each
// member of a new object takes a tenth of one. So code is generated that makes only the members which the callback can
// see, and loads plain numbers from where their readers say that they lie. Whatever is unusual goes the usual way.

import { shapeOf } from "../../host/compile/expression/shape.js";
import { BYTE_BITS } from "../../host/compile/expression/types.js";
import type { Collection } from "../../host/model/collection.js";
import { HALF_BITS } from "../../host/model/halves.js";
import { hasVaryingPc, type ProbeDescription } from "../../host/model/raw-snapshot.js";
import { HALF_RANGE, HALF_WORD, HALVES, WORD } from "../../host/model/record-layout.js";
import type { Type } from "../../host/model/type.js";
import type { Value } from "../../host/model/value.js";
import { NONE } from "../../host/trace/values/body.js";
import { mayNeedNotes, NOTE_KINDS, valueOf } from "../../host/trace/values/json.js";
import { machineOver } from "../../host/trace/values/machine.js";
import { collectedReaders, compileReader, type Reader, WordReader } from "../../host/trace/values/reader.js";
import { ScalarReading } from "../../host/trace/values/reading.js";
import type { Hit } from "./api.js";
import { rows } from "./batch.js";
import { SAFE_HIGH_HALF } from "./memory.js";
import { membersUsedBy } from "./used-members.js";

export type Handler = (row: number) => void;

const OTHERWISE = "return otherwise(row);";
/** QuickJS numbers a function's variables in 16 bits. */
const MOST_LOADS = 1000;
const NOTES: readonly string[] = NOTE_KINDS;

const VARYING: Readonly<Record<string, string>> = {
  frame: "rows.firstFrame + row",
  time: "time[row]",
  pid: "pid[row]",
  tid: "tid[row]",
  task: "tid[row]",
};

const machine = machineOver(rows);

/** As a literal, the key `__proto__` would set the prototype. */
const literalOf = (members: readonly (readonly [string, string])[]): string =>
  `{ ${members.map(([name, code]) => (name === "__proto__" ? `["${name}"]` : JSON.stringify(name)) + `: ${code}`).join()} }`;

/** Statements that leave a number or a pointer in `name`. The body starts at `word`, and at `half` in halves. */
function plainLoad(type: Type, reader: WordReader, name: string): string | undefined {
  const { size } = type;
  const { form, isSigned } = new ScalarReading(type);
  const [at, status, wholeStatus] = reader.placeOf(size) ?? [];
  if (at === undefined || at % size !== 0 || form === "other" || form === "f32") return undefined;
  const halfAt = (offset: number): string => `halves[half + ${Math.floor(offset / HALF_WORD)}]`;
  const check = status === NONE ? "" : `if (${halfAt(status!)} !== ${wholeStatus}) ${OTHERWISE}`;
  if (form === "f64")
    return `${check} var ${name} = doubles[word + ${at / WORD}]; if (${name} - ${name} !== 0) ${OTHERWISE}`;
  if (size < WORD) {
    const spare = HALF_BITS - size * BYTE_BITS;
    const above = spare - (at % HALF_WORD) * BYTE_BITS;
    return form === "address"
      ? undefined
      : `${check} var ${name} = ${halfAt(at)} << ${above} ${isSigned ? ">>" : ">>>"} ${spare};`;
  }
  return `${check} var ${name} = ${halfAt(at)}, high = ${halfAt(at + HALF_WORD)};
    if (high !== 0 || ${name} < 0) {
      if (high > ${SAFE_HIGH_HALF} || high < ${isSigned ? -SAFE_HIGH_HALF : 0}) ${OTHERWISE}
      ${name} = high * ${HALF_RANGE} + (${name} >>> 0);
    }
    ${form === "address" ? `${name} = "0x" + ${name}.toString(16);` : ""}`;
}

/** Gathers the statements that come before the call. Its methods give expressions. */
class Loads {
  readonly statements: string[] = [];
  /** Each gives undefined for a hit that must go the usual way. */
  readonly readers: (() => unknown)[] = [];

  constructor(
    private readonly collection: Collection,
    private readonly showsNotes: boolean,
  ) {}

  ofValue(value: Value): string {
    const { collection } = this;
    const shape = shapeOf(value, collection.limits);
    if (shape.kind === "record" && !shape.isContainer && shape.members[0]?.name !== "0")
      return literalOf(shape.members.map((member) => [member.name, this.ofValue(member.value)]));
    const reader = compileReader(value, collection, { wasCollected: true });
    const name = `value${this.statements.length}`;
    const load = shape.kind === "scalar" && reader instanceof WordReader && plainLoad(shape.type, reader, name);
    if (!load) return this.byReader(reader);
    this.statements.push(load);
    return name;
  }

  byReader(reader: Reader): string {
    const { readers, statements, showsNotes } = this;
    const name = `value${statements.length}`;
    const move = readers.length === 0 ? "machine.moveTo(row);" : "";
    statements.push(`${move} var ${name} = readers[${readers.length}](); if (${name} === undefined) ${OTHERWISE}`);
    readers.push(() => {
      const reading = reader.read(machine);
      return reading.kind === "missing" || (showsNotes && mayNeedNotes(reading)) ? undefined : valueOf(reading);
    });
    return name;
  }
}

/** `sample` is any hit of the probe. `otherwise` takes the hits, or the whole probe, that this way cannot. */
export function quickHandler(
  probe: ProbeDescription,
  sample: Hit,
  callback: (hit: Hit) => unknown,
  otherwise: Handler,
): Handler {
  const { collection } = probe;
  const { ofHit, ofValues } = membersUsedBy(callback);
  const all = [...Object.keys(sample).filter((name) => !NOTES.includes(name) && name !== "call"), "call", ...NOTES];
  // Any other name may be that of a method, which could see the rest.
  const isKnown = ofHit?.every((name) => all.includes(name));
  const members = isKnown ? ofHit! : all;
  const { goroutine, callNumber } = collection.metadata ?? {};
  const isTaskOwn = goroutine !== undefined || sample.task !== sample.tid;
  if (hasVaryingPc(probe) || (members.includes("task") && isTaskOwn)) return otherwise;
  if (members.includes("call") && callNumber !== undefined) return otherwise;

  const showsNotes = members.some((name) => NOTES.includes(name));
  const areAllSeen = showsNotes || !ofValues || ofValues.some((name) => name in Object.prototype);
  const loads = new Loads(collection, showsNotes);
  const values = collection.collected.flatMap((item, index): [string, string][] => {
    if (!areAllSeen && !ofValues.includes(item.name)) return [];
    const reader = collectedReaders(collection)[index]!;
    return [[item.name, item.kind === "value" ? loads.ofValue(item.value) : loads.byReader(reader)]];
  });
  if (loads.statements.length > MOST_LOADS) return otherwise;

  const codeOf = (name: string): string =>
    name === "values" ? literalOf(values) : (VARYING[name] ?? JSON.stringify(sample[name as keyof Hit]));
  const made = members.filter((name) => name !== "call" && !NOTES.includes(name));
  const { time, pid, tid, start, halves } = rows;
  const given = {
    ...{ rows, time, pid, tid, start, machine, callback, otherwise, readers: loads.readers },
    ...{ halves: new Int32Array(halves.buffer), doubles: new Float64Array(halves.buffer) },
  };
  const code = `return function (row) {
    var word = start[row], half = ${HALVES} * word;
    ${loads.statements.join("\n")}
    callback(${literalOf(made.map((name) => [name, codeOf(name)]))});
  };`;
  return (new Function(...Object.keys(given), code) as (...all: unknown[]) => Handler)(...Object.values(given));
}
