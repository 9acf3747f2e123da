// A quicker way to call a callback, for the hits of a probe that collects only numbers and pointers. QuickJS interprets,
// so the readers take microseconds a hit, and each member of a new object takes a tenth of one. So code is generated that
// loads the values from where their readers say that they lie, and makes only the members that the callback can see.

import { shapeOf } from "../../host/compile/expression/shape.js";
import { BYTE_BITS } from "../../host/compile/expression/types.js";
import { HALF_BITS } from "../../host/model/halves.js";
import { hasVaryingPc, type ProbeDescription } from "../../host/model/raw-snapshot.js";
import { HALF_RANGE, HALF_WORD, HALVES, WORD } from "../../host/model/record-layout.js";
import { NONE } from "../../host/trace/values/body.js";
import { NOTE_KINDS } from "../../host/trace/values/json.js";
import { collectedReaders, WordReader } from "../../host/trace/values/reader.js";
import { ScalarReading } from "../../host/trace/values/reading.js";
import type { Hit } from "./api.js";
import { rows } from "./batch.js";
import { SAFE_HIGH_HALF } from "./memory.js";

export type Handler = (row: number) => void;

const OTHERWISE = "return otherwise(row);";

const VARYING: Readonly<Record<string, string>> = {
  frame: "rows.firstFrame + row",
  time: "time[row]",
  pid: "pid[row]",
  tid: "tid[row]",
  task: "tid[row]",
};

/** The members that it reads, where its text shows that it does nothing else with its argument. */
export function membersUsedBy(callback: (hit: Hit) => unknown): string[] | undefined {
  const text = Function.prototype.toString.call(callback);
  const head = /^(?:async\s*)?(?:function\s*[\w$]*\s*)?(?:\(\s*(?:([\w$]*)|\{([\w\s,:$]*)\})\s*\)|([\w$]+)\s*=>)/.exec(
    text,
  );
  if (!head || /\b(arguments|eval)\b|\[native code\]|\\u/.test(text)) return undefined;
  const [whole, inBrackets, pattern, name = inBrackets] = head;
  if (pattern !== undefined) return pattern.split(",").flatMap((part) => part.split(":")[0]!.trim() || []);
  if (!name) return [];
  const mentions = new RegExp(`(?<![\\w$])${name.replaceAll("$", "\\$")}(?![\\w$])(?:\\.([\\w$]+))?`, "g");
  const members = Array.from(text.slice(whole.length).matchAll(mentions), ([, member]) => member);
  return members.includes(undefined) ? undefined : (members as string[]);
}

/** Statements that leave a value in `name`. The body starts at `word`, and at `half` in halves. */
function loadOf({ collection }: ProbeDescription, index: number, name: string): string | undefined {
  const [item, reader] = [collection.collected[index]!, collectedReaders(collection)[index]];
  const shape = item.kind === "value" && reader instanceof WordReader && shapeOf(item.value, collection.limits);
  if (!shape || shape.kind !== "scalar") return undefined;
  const { size } = shape.type;
  const { form, isSigned } = new ScalarReading(shape.type);
  const [at, status, wholeStatus] = (reader as WordReader).placeOf(size) ?? [];
  if (at === undefined || at % size !== 0 || form === "other" || form === "f32") return undefined;
  const halfAt = (offset: number): string => `halves[half + ${Math.floor(offset / HALF_WORD)}]`;
  const check = status === NONE ? "" : `if (${halfAt(status!)} !== ${wholeStatus}) ${OTHERWISE}`;
  if (form === "f64")
    return `${check} const ${name} = doubles[word + ${at / WORD}]; if (${name} - ${name} !== 0) ${OTHERWISE}`;
  if (size < WORD) {
    const spare = HALF_BITS - size * BYTE_BITS;
    const above = spare - (at % HALF_WORD) * BYTE_BITS;
    return `${check} let ${name} = ${halfAt(at)} << ${above} ${isSigned ? ">>" : ">>>"} ${spare};`;
  }
  return `${check} let ${name} = ${halfAt(at)}; high = ${halfAt(at + HALF_WORD)};
    if (high !== 0 || ${name} < 0) {
      if (high > ${SAFE_HIGH_HALF} || high < ${isSigned ? -SAFE_HIGH_HALF : 0}) ${OTHERWISE}
      ${name} = high * ${HALF_RANGE} + (${name} >>> 0);
    }
    ${form === "address" ? `${name} = "0x" + ${name}.toString(16);` : ""}`;
}

/** `sample` is any hit of the probe. `otherwise` takes the hits, or the whole probe, that this way cannot. */
export function plainHandler(
  probe: ProbeDescription,
  sample: Hit,
  callback: (hit: Hit) => unknown,
  otherwise: Handler,
): Handler {
  const { collected, metadata } = probe.collection;
  const notes: readonly string[] = NOTE_KINDS;
  const all = [...Object.keys(sample), "call"].filter((name) => !notes.includes(name));
  const used = membersUsedBy(callback);
  const members = used?.every((name) => all.includes(name) || notes.includes(name)) ? [...new Set(used)] : all;
  const isRecorded = (name: string, field: number | undefined): boolean =>
    members.includes(name) && field !== undefined;
  if (hasVaryingPc(probe) || isRecorded("task", metadata?.goroutine) || isRecorded("call", metadata?.callNumber))
    return otherwise;
  if (members.includes("task") && sample.task !== sample.tid) return otherwise;
  const needsValues = members.some((name) => name === "values" || notes.includes(name));
  const loads = needsValues ? collected.map((_, index) => loadOf(probe, index, `value${index}`)) : [];
  if (loads.includes(undefined) || collected.some(({ name }) => name === "__proto__")) return otherwise;

  const values = `{ ${collected.map(({ name }, index) => `${JSON.stringify(name)}: value${index}`).join()} }`;
  const parts = members
    .filter((name) => name !== "call" && !notes.includes(name))
    .map(
      (name) => `${name}: ${name === "values" ? values : (VARYING[name] ?? JSON.stringify(sample[name as keyof Hit]))}`,
    );
  const { time, pid, tid, start, halves } = rows;
  const given = {
    ...{ rows, time, pid, tid, start, callback, otherwise },
    ...{ halves: new Int32Array(halves.buffer), doubles: new Float64Array(halves.buffer) },
  };
  const code = `return (row) => {
    let high;
    const word = start[row], half = ${HALVES} * word;
    ${loads.join("\n")}
    callback({ ${parts.join()} });
  };`;
  return (new Function(...Object.keys(given), code) as (...all: unknown[]) => Handler)(...Object.values(given));
}
