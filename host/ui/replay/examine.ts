// `x`: memory, whatever its type.

import { computed } from "../../compile/expression/places.js";
import { BYTE_BITS, FLOAT, integerType, pointerTo, WORD_BITS, WORD_BYTES } from "../../compile/expression/types.js";
import { MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import { constant } from "../../model/term.js";
import { Absence } from "../../trace/values/memory.js";
import { FORMATS, readingText, type ScalarText } from "../../trace/values/text.js";
import type { Command } from "./command.js";
import { errors } from "./errors.js";
import type { Evaluator } from "./evaluator.js";
import { addressText, type FormatSpec, type OutputFormat, scalarTextFor, splitFormat } from "./formats.js";
import type { Examination } from "./session.js";

/** As many characters as GDB shows of one string. */
const STRING_SIZE = 200;
/** By their size. */
const UNITS_A_LINE = new Map([
  [1, 8],
  [2, 8],
  [4, 4],
  [8, 2],
]);

interface Unit {
  readonly text: string;
  readonly size: number;
}

function sizeFor(format: OutputFormat, asked: number | undefined, last: number): number {
  if (format === "a") return WORD_BYTES;
  if (asked !== undefined) return asked;
  if (format === "f") return last >= FLOAT.size ? last : WORD_BYTES;
  return format === "c" || format === "s" ? 1 : last;
}

/** Here, unlike in `print`, hex and binary keep their leading zeros. */
function unitTextFor(format: Exclude<OutputFormat, "s">, evaluator: Evaluator): ScalarText {
  if (format === "t") return (bits, { size }) => bits.toString(2).padStart(size * BYTE_BITS, "0");
  return format === "x" ? FORMATS.z : scalarTextFor(format, evaluator);
}

function unitAt(address: bigint, { format, size }: Examination, evaluator: Evaluator): Unit {
  const { memory } = evaluator.machine;
  if (format === "s") {
    const { bytes, rest } = memory.text(address, STRING_SIZE, true);
    if (rest && bytes.length === 0) return { text: `<${rest.why}>`, size: 1 };
    const cut = rest !== undefined || bytes.length === STRING_SIZE;
    return { text: readingText({ kind: "text", bytes, cut }), size: bytes.length + (cut ? 0 : 1) };
  }
  const word = memory.word(address, size);
  const text =
    word instanceof Absence ? `<${word.why}>` : unitTextFor(format, evaluator)(word, integerType("", size, true));
  return { text, size };
}

function planOf(spec: FormatSpec, last: Examination): Examination {
  const format = spec.format ?? last.format;
  const count = spec.count ?? (spec.text === "" && !spec.format && !spec.size ? last.count : 1);
  const size = sizeFor(format, spec.size, last.size);
  if (Math.abs(count) > MAX_SNAPSHOT_BYTES) throw errors.tooManyUnits(MAX_SNAPSHOT_BYTES);
  if (format === "s" && (count < 0 || size > 1)) throw errors.unsupportedStrings();
  return { format, count, size };
}

export const examine: Command = {
  name: "x",
  parameters: "[/COUNT FORMAT SIZE] [ADDRESS]",
  summary: "Show collected memory, as in x/4xg $rsp",
  completes: "expression",
  again: () => "",
  run(session, argument) {
    const { evaluator, examination } = session;
    const spec = splitFormat(argument);
    const plan = planOf(spec, examination);
    const { format, count, size } = plan;
    const from = spec.text === "" ? examination.address : session.address(spec.text);
    if (from === undefined) throw errors.needsAddress();

    const start = BigInt.asUintN(WORD_BITS, from + BigInt(Math.min(count, 0) * size));
    const perLine = format === "s" ? 1 : UNITS_A_LINE.get(size)!;
    const lines: string[] = [];
    let [address, lastAddress] = [start, start];
    for (let index = 0; index < Math.abs(count); index++) {
      if (index % perLine === 0) lines.push(`${addressText(address, evaluator)}:`);
      const unit = unitAt(address, plan, evaluator);
      lines[lines.length - 1] += `\t${unit.text}`;
      lastAddress = address;
      address = BigInt.asUintN(WORD_BITS, address + BigInt(unit.size));
    }
    session.examination = { ...plan, address: count < 0 ? start : address };
    const unitPointer = pointerTo(integerType(`int${size * BYTE_BITS}_t`, size, true));
    session.variables.convenience.set("_", { value: computed(unitPointer, constant(lastAddress)), evaluator });
    return lines;
  },
};
