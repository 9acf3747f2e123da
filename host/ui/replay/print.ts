// The commands that show values and memory: `print`, `output`, `display` and `x`.

import { computed } from "../../compile/expression/places.js";
import { BYTE_BITS, FLOAT, integerType, pointerTo, WORD_BITS, WORD_BYTES } from "../../compile/expression/types.js";
import { TracepinError } from "../../model/error.js";
import { MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import { constant } from "../../model/term.js";
import { Absence } from "../../trace/values/memory.js";
import { FORMATS, readingText, type ScalarText } from "../../trace/values/text.js";
import { errors } from "./errors.js";
import type { Evaluator, Held } from "./evaluator.js";
import {
  addressText,
  type FormatSpec,
  type OutputFormat,
  scalarTextFor,
  splitFormat,
  splitValueFormat,
  valueText,
} from "./formats.js";
import { type Command, never } from "./invocation.js";
import type { Display, Examination, Session } from "./session.js";

function shown(session: Session, expression: string, format: OutputFormat | undefined): { held: Held; text: string } {
  const collected = session.evaluator.collected(expression);
  const held = collected?.held ?? session.evaluate(expression);
  return { held, text: valueText(held, { format, isPretty: session.settings.isPretty }, collected?.reading) };
}

export const print: Command = {
  name: "print",
  aliases: ["p", "inspect"],
  parameters: "[/FORMAT] [EXPRESSION]",
  summary: "Show any expression whose bytes were collected",
  completes: "expression",
  run(session, argument) {
    const { format, text: expression } = splitValueFormat(argument, "print");
    const { held, text } = shown(session, expression || "$", format);
    return `$${session.variables.remember(held)} = ${text}`.split("\n");
  },
};

export const output: Command = {
  name: "output",
  parameters: "[/FORMAT] EXPRESSION",
  summary: "Show a value alone, with no line end",
  completes: "expression",
  run(session, argument) {
    const { format, text } = splitValueFormat(argument, "output");
    session.output.data(shown(session, text, format).text);
    return [];
  },
};

const labelOf = (number: number, { format, text }: Display): string =>
  `${number}: ${format ? `/${format} ` : ""}${text}`;

/** As in GDB, an expression is passed over where it means nothing. */
export function displayLines(session: Session): string[] {
  return [...session.displays].flatMap(([number, display]) => {
    try {
      return `${labelOf(number, display)} = ${shown(session, display.text, display.format).text}`.split("\n");
    } catch (error) {
      if (error instanceof TracepinError) return [];
      throw error;
    }
  });
}

export const display: Command = {
  name: "display",
  parameters: "[/FORMAT] [EXPRESSION]",
  summary: "Show an expression at each frame from now on",
  completes: "expression",
  again: never,
  run(session, argument) {
    const { format, text } = splitValueFormat(argument, "display");
    if (text === "") return displayLines(session);
    session.variables.parse(text);
    const value = session.selected && shown(session, text, format).text;
    session.displays.set(++session.displaysMade, { format, text });
    return value === undefined ? [] : `${labelOf(session.displaysMade, { format, text })} = ${value}`.split("\n");
  },
};

export const undisplay: Command = {
  name: "undisplay",
  parameters: "[N…]",
  summary: "Stop showing these, or all",
  again: never,
  run({ displays }, argument) {
    if (argument === "") displays.clear();
    for (const word of argument.match(/[^\s,]+/g) ?? [])
      if (!displays.delete(Number(word))) throw errors.noDisplay(word);
    return [];
  },
};

export const infoDisplay: Command = {
  name: "display",
  summary: "List what is shown at each frame",
  run: ({ displays }) =>
    displays.size === 0
      ? ["There are no auto-display expressions now."]
      : ["Auto-display expressions now in effect:", ...[...displays].map((entry) => labelOf(...entry))],
};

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
