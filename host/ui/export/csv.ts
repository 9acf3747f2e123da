import { DistinctNames } from "../../analysis/value-types.js";
import type { Piece } from "../../command/output-file.js";
import { hex } from "../../model/address.js";
import { ByteWriter, codeOf, Literal } from "../../model/byte-writer.js";
import type { Collection } from "../../model/collection.js";
import { onceEach, onceEachInRuns } from "../../model/memo.js";
import { IN_CELL, meaningIn, writeJson, writePlain } from "../../trace/values/json.js";
import { type HitPlace, type Machine } from "../../trace/values/machine.js";
import { collectedReaders, type Reader } from "../../trace/values/reader.js";
import { isAbsent, isTuple, type Reading } from "../../trace/values/reading.js";
import { onceEachThread } from "../../trace/values/snapshot.js";
import { forTerminal } from "../../trace/values/terminal.js";
import type { ExportSource } from "./source.js";

const COMMON = ["frame", "tracepoint", "time", "pid", "tid", "function", "file", "line", "pc"];
/** A spreadsheet takes a cell that starts so for a formula, in full-width forms too. */
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;

function textCell(text: string): string {
  const shown = text.replace(/[^\n\t]+/g, forTerminal);
  const inert = FORMULA.test(shown) ? `'${shown}` : shown;
  return inert === "" || /[",;\n\t]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

const [QUOTE, COMMA, NEWLINE] = [codeOf('"'), codeOf(","), codeOf("\n")];

/** What a byte asks of its cell. `textCell` itself takes any text that is not all printable ASCII. */
const [NEEDS_QUOTES, UNUSUAL, UNUSUAL_AT_START] = [1, 2, 4];
const NEEDS = Uint8Array.from({ length: 256 }, (_, code) => {
  const character = String.fromCharCode(code);
  if (!/[ -~]/.test(character)) return UNUSUAL;
  const atStart = character === " " || FORMULA.test(character) ? UNUSUAL_AT_START : 0;
  return atStart | (textCell(`a${character}`) === `a${character}` ? 0 : NEEDS_QUOTES);
});

/** Writes the text in `plain` as a cell. It is copied as if it needed quotes, as the long ones do. */
function writeTextCell(out: ByteWriter, plain: ByteWriter): void {
  const { buffer: text, length } = plain;
  const start = out.reserve(2 * length + 2);
  const { buffer } = out;
  const [table, quote] = [NEEDS, QUOTE | 0];
  let needs = 0;
  let to = start;
  buffer[to++] = quote;
  for (let at = 0; at < length; at++) {
    const code = text[at]!;
    needs |= table[code]!;
    buffer[to++] = code;
    if (code === quote) buffer[to++] = code;
  }
  buffer[to++] = quote;
  out.length = start;
  if (length === 0 || needs & UNUSUAL || table[text[0]!]! & UNUSUAL_AT_START)
    out.text(textCell(text.toString("utf8", 0, length)));
  else if (needs & NEEDS_QUOTES) out.length = to;
  else out.range(text, 0, length);
}

function isNumber(reading: Reading): boolean {
  if (reading.kind !== "scalar" || reading.form === "address") return false;
  if (reading.form === "integer") return true;
  if (reading.form !== "other") return Number.isFinite(reading.number);
  return ["integer", "float"].includes(meaningIn(reading).kind);
}

/** Whether its JSON is an object or an array that has a quote or a comma for certain. */
function needsQuotes(reading: Reading): boolean {
  if (reading.kind === "record") return reading.members.length > (isTuple(reading) ? 1 : 0);
  return reading.kind === "array" ? reading.items.length > 1 : reading.kind === "stack" && reading.entries.length > 0;
}

const plain = new ByteWriter();

function writeCell(out: ByteWriter, reading: Reading): void {
  if (isAbsent(reading)) return;
  if (isNumber(reading)) return writePlain(out, reading);
  if (needsQuotes(reading)) {
    // It is no formula, and JSON has spelt out its control characters.
    out.byte(QUOTE);
    writeJson(out, reading, IN_CELL);
    return out.byte(QUOTE);
  }
  plain.length = 0;
  writePlain(plain, reading);
  writeTextCell(out, plain);
}

const threadCells = onceEachThread((pid, tid) => new Literal(`,${pid},${tid},`));

/** What the rows of one place have alike. */
interface Layout {
  readonly beforeTime: Literal;
  readonly place: Literal;
  /** By column. */
  readonly readers: readonly (Reader | undefined)[];
}

function writeRow(out: ByteWriter, machine: Machine, { beforeTime, place, readers }: Layout): void {
  out.decimal(machine.number);
  out.literal(beforeTime);
  out.decimal(machine.time);
  out.literal(threadCells(machine));
  out.literal(place);
  for (let index = 0; index < readers.length; index++) {
    const reader = readers[index];
    out.byte(COMMA);
    if (reader) writeCell(out, reader.read(machine));
  }
  out.byte(NEWLINE);
}

/** A row for each snapshot, and a column for each expression that any tracepoint collects. */
export function* exportCsv(source: ExportSource): Generator<Piece> {
  const collected = new Set(
    source.file.probes.flatMap(({ collection }) => collection.collected.map(({ name }) => name)),
  );
  const places = new Map([...collected].map((name, at) => [name, at]));
  const names = new DistinctNames();
  const valueNames = [...collected].map((name) => names.take(name));
  yield `${[...COMMON.map((name) => names.takeGivingWay(name)), ...valueNames].map(textCell).join()}\n`;

  const known = (text: string | undefined): string => (text === undefined ? "" : textCell(text));
  const readersOf = onceEach((collection: Collection) => {
    const readers = new Array<Reader | undefined>(places.size).fill(undefined);
    collection.collected.forEach(({ name }, at) => (readers[places.get(name)!] = collectedReaders(collection)[at]));
    return readers;
  });
  const layoutAt = onceEachInRuns(({ probe, position, pc }: HitPlace): Layout => ({
    beforeTime: new Literal(`,${probe.tracepoint},`),
    place: new Literal([known(position.function), known(position.file), position.line, hex(pc)].join()),
    readers: readersOf(probe.collection),
  }));
  yield* source.rowByRow((out, machine) => writeRow(out, machine, layoutAt(machine.hitPlace)));
}
