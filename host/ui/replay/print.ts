// The commands that show values and memory (`print`, `output`, `display` and `x`), and their /FORMAT.

import { computed } from "../../compile/expression/places.js";
import * as types from "../../compile/expression/types.js";
import { orNothing } from "../../compile/language/errors.js";
import { hex } from "../../model/address.js";
import { MAX_SNAPSHOT_BYTES } from "../../model/record-layout.js";
import { constant } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { viewOf } from "../../model/view.js";
import { Absence } from "../../trace/values/machine.js";
import { partsOf } from "../../trace/values/parts.js";
import { type Reading, TextReading } from "../../trace/values/reading.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { FORMATS, listText, readingText, type ScalarText, scalarText } from "../../trace/values/text.js";
import { errors } from "./errors.js";
import type { Evaluator, Held } from "./evaluator.js";
import { type Command, never } from "./interpreter.js";
import type { Display, Examination, ReplaySession } from "./session.js";

export type OutputFormat = keyof typeof FORMATS | "a" | "f" | "s";

const LETTERS = [...Object.keys(FORMATS), "a", "f", "s"];
const SIZES = new Map(Object.entries({ b: 1, h: 2, w: 4, g: 8 }));
const INDENT = "  ";

interface FormatSpec {
  readonly count?: number | undefined;
  readonly format?: OutputFormat | undefined;
  readonly size?: number | undefined;
  /** The rest of the argument, after the format. */
  readonly text: string;
}

function splitFormat(argument: string): FormatSpec {
  const [, digits, letters = "", text = ""] = /^(?:\/(-?\d*)([a-zA-Z]*)\s*)?(.*)$/s.exec(argument) ?? [];
  let format: OutputFormat | undefined;
  let size: number | undefined;
  for (const letter of letters) {
    if (SIZES.has(letter)) size = SIZES.get(letter);
    else if (LETTERS.includes(letter)) format = letter as OutputFormat;
    else throw letter === "i" ? errors.noInstructions() : errors.badFormat(letter, LETTERS);
  }
  return { count: digits === "-" ? -1 : digits ? Number(digits) : undefined, format, size, text };
}

/** For a command that shows one value. */
function splitValueFormat(argument: string, command: string): FormatSpec {
  const spec = splitFormat(argument);
  if (spec.size !== undefined) throw errors.meaninglessSize(command);
  if ((spec.count ?? 1) !== 1) throw errors.meaninglessCount(command);
  return spec;
}

/** An address, with the global that holds it or the function that it lies in, where the trace knows of one. */
function addressText(address: bigint, { collection, frame }: Evaluator): string {
  const symbol = frame?.symbolAt?.(Number(address));
  if (symbol !== undefined) return `${hex(address)} <${forTerminal(symbol)}>`;
  for (const [name, { type, place }] of collection.scope.globals) {
    if (place.kind !== "memory" || place.address.op !== "constant") continue;
    const offset = address - place.address.value;
    if (offset >= 0n && offset < Math.max(type.size, 1))
      return `${hex(address)} <${name}${offset ? `+${offset}` : ""}>`;
  }
  const holder = frame?.pc === address ? (frame.positionsAt(frame.pc).at(-1) ?? frame.position).function : undefined;
  return holder === undefined ? hex(address) : `${hex(address)} <in ${holder}>`;
}

function scalarTextFor(format: Exclude<OutputFormat, "s">, evaluator: Evaluator): ScalarText {
  if (format === "a") return (bits) => addressText(bits, evaluator);
  if (format !== "f") return FORMATS[format];
  return (bits, type) => {
    const float = type.kind === "float" ? type : [types.FLOAT, types.DOUBLE].find(({ size }) => size === type.size);
    return float ? scalarText(bits, float) : FORMATS.d(bits, type);
  };
}

/** Under a format, a `char *` is a pointer like any other, and a `char[]` goes on past a zero. */
function withoutText(type: Type): Type {
  if (viewOf(type)) return type;
  if (types.isChar(type)) return types.SIGNED_CHAR;
  if (type.kind === "pointer") return types.VOID_POINTER;
  if (type.kind === "array") return { ...type, element: withoutText(type.element) };
  if (type.kind !== "struct" && type.kind !== "union") return type;
  return { ...type, members: type.members.map((member) => ({ ...member, type: withoutText(member.type) })) };
}

/** A member a line, as after GDB's `set print pretty on`. */
function prettyText(reading: Reading, show: ScalarText | undefined, indent = ""): string {
  const parts = partsOf(reading);
  if (reading.kind === "array" && parts.some((part) => part.reading.kind === "record")) {
    const items = parts.map((part) => prettyText(part.reading, show, indent + INDENT));
    return listText(items, reading.cut);
  }
  if (reading.kind !== "record" || parts.length === 0) return readingText(reading, show);
  const inner = indent + INDENT;
  const members = parts.map((part) => `${inner}${forTerminal(part.name)} = ${prettyText(part.reading, show, inner)}`);
  return `{\n${members.join(",\n")}${reading.cut ? "..." : ""}\n${indent}}`;
}

/** Safe for a terminal. What the tracepoint collected is shown as it was, which tells where it was cut. */
function shown(session: ReplaySession, expression: string, format?: OutputFormat): { held: Held; text: string } {
  const collected = session.evaluator.collected(expression);
  const held = collected?.held ?? session.evaluate(expression);
  const { value, evaluator } = held;
  const show = format && format !== "s" ? scalarTextFor(format, evaluator) : undefined;
  const reading = show
    ? evaluator.read({ ...value, type: withoutText(value.type) })
    : (collected?.reading ?? evaluator.read(value));
  const scalarText = show ?? (collected?.format && FORMATS[collected.format]);
  const text = session.settings.isPretty ? prettyText(reading, scalarText) : readingText(reading, scalarText);
  const isPointer =
    !scalarText && reading.kind === "scalar" && value.type.kind === "pointer" && reading.type === value.type;
  return { held, text: isPointer ? `(${forTerminal(value.type.name)}) ${text}` : text };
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
export function displayLines(session: ReplaySession): string[] {
  return [...session.displays].flatMap(([number, display]) => {
    const value = orNothing(() => shown(session, display.text, display.format));
    return value ? `${labelOf(number, display)} = ${value.text}`.split("\n") : [];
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
const UNITS_A_LINE: Record<number, number> = { 1: 8, 2: 8, 4: 4, 8: 2 };

function sizeFor(format: OutputFormat, asked: number | undefined, last: number): number {
  if (format === "a") return types.WORD_BYTES;
  if (asked !== undefined) return asked;
  if (format === "f") return last >= types.FLOAT.size ? last : types.WORD_BYTES;
  return format === "c" || format === "s" ? 1 : last;
}

/** Here, unlike in `print`, hex and binary keep their leading zeros. */
function unitTextFor(format: Exclude<OutputFormat, "s">, evaluator: Evaluator): ScalarText {
  if (format === "t") return (bits, { size }) => bits.toString(2).padStart(size * types.BYTE_BITS, "0");
  return format === "x" ? FORMATS.z : scalarTextFor(format, evaluator);
}

function unitAt(address: bigint, { format, size }: Examination, evaluator: Evaluator): { text: string; size: number } {
  const { memory } = evaluator.machine;
  if (format === "s") {
    const { bytes, rest } = memory.text(address, STRING_SIZE, true);
    if (rest && bytes.length === 0) return { text: `<${rest.why}>`, size: 1 };
    const cut = rest !== undefined || bytes.length === STRING_SIZE;
    return { text: readingText(new TextReading(bytes, cut)), size: bytes.length + (cut ? 0 : 1) };
  }
  const word = memory.word(address, size);
  const text =
    word instanceof Absence ? `<${word.why}>` : unitTextFor(format, evaluator)(word, types.integerType("", size, true));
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

    const start = BigInt.asUintN(types.WORD_BITS, from + BigInt(Math.min(count, 0) * size));
    const perLine = format === "s" ? 1 : UNITS_A_LINE[size]!;
    const lines: string[] = [];
    let [address, lastAddress] = [start, start];
    for (let index = 0; index < Math.abs(count); index++) {
      if (index % perLine === 0) lines.push(`${addressText(address, evaluator)}:`);
      const unit = unitAt(address, plan, evaluator);
      lines[lines.length - 1] += `\t${unit.text}`;
      lastAddress = address;
      address = BigInt.asUintN(types.WORD_BITS, address + BigInt(unit.size));
    }
    session.examination = { ...plan, address: count < 0 ? start : address };
    const unitPointer = types.pointerTo(types.integerType(`int${size * types.BYTE_BITS}_t`, size, true));
    session.variables.convenience.set("_", { value: computed(unitPointer, constant(lastAddress)), evaluator });
    return lines;
  },
};
