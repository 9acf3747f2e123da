// What a script prints, in DTrace's columns or as JSON. Each clause that prints makes one record, which a fault in the
// clause takes back.

import { cached } from "../../model/memo.js";
import type { Type } from "../../model/type.js";
import { quoted } from "../../trace/values/terminal.js";
import { type Accumulator, type Aggregation, Histogram, type JoinedRow, sortedRows } from "./aggregations.js";
import { DTRACE_PROBES } from "./descriptions.js";
import { fullName, type ProbeName } from "./hit.js";
import type { ScriptOptions } from "./options.js";
import { framesOfStack } from "./processes.js";
import { STACK, SYMBOL } from "./types.js";
import type { DValue } from "./values.js";
import { harmless, textOf } from "./strings.js";

const VALUE_WIDTH = 16;
/** By the integer's size. */
const INTEGER_WIDTHS: Record<number, number> = { 1: 3, 2: 5, 4: 8, 8: VALUE_WIDTH };
const KEY_WIDTH = 50;
const TRACED_STRING_WIDTH = 33;
const MEMORY_WIDTHS = { offset: 10, byte: 3 };
const RECORD_WIDTHS = { cpu: 3, id: 6, name: 32, flow: 41 };
const LISTING_WIDTHS = { id: 5, provider: 10, module: 17, function: 33 };
const BAR_WIDTH = 40;
const COUNT_WIDTH = 9;
const HISTOGRAM_HEADING = `\n${"value".padStart(VALUE_WIDTH)}  ------------- Distribution ------------- ${"count".padEnd(COUNT_WIDTH)}\n`;
const BYTES_A_LINE = 16;

const right = (value: DValue, width: number): string => String(value).padStart(width);

export function stackText(stack: string, indent: number): string {
  const lines = framesOfStack(harmless(stack)).map((frame) => `${" ".repeat(indent)}${frame}\n`);
  return `\n${lines.join("")}`;
}

function column(value: DValue, type: Type, stringWidth: number, { stackindent }: ScriptOptions): string {
  if (typeof value !== "string") return ` ${right(value, INTEGER_WIDTHS[type.size] ?? VALUE_WIDTH)}`;
  if (type === STACK) return stackText(value, stackindent);
  return `  ${harmless(value).padEnd(type === SYMBOL ? KEY_WIDTH : stringWidth)}`;
}

export function tracedText(value: DValue, type: Type, options: ScriptOptions): string {
  const isBare = options.quiet && type !== STACK && type !== SYMBOL;
  return isBare ? harmless(String(value)) : column(value, type, TRACED_STRING_WIDTH, options);
}

const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);

/** Negative counts run to the left of the line, and take half the room if there are positive ones too. */
function barMaker(counts: readonly bigint[]): (count: bigint) => string {
  const total = counts.reduce((sum, count) => sum + magnitude(count), 0n) || 1n;
  const leftWidth = counts.some((it) => it < 0n) ? BAR_WIDTH / (counts.some((it) => it > 0n) ? 2 : 1) : 0;
  const rightWidth = BAR_WIDTH - leftWidth;
  const bar = (count: bigint, width: number): string =>
    "@".repeat(count > 0n ? Number((2n * count * BigInt(width) + total) / (2n * total)) : 0);
  return (count) => `${bar(-count, leftWidth).padStart(leftWidth)}|${bar(count, rightWidth).padEnd(rightWidth)}`;
}

/** From the empty bucket before the first that is used, to the one after the last. */
export function histogramText({ buckets, counts }: Histogram, normal: bigint): string {
  const { values, isOpenEnded, whenEmpty } = buckets;
  const used = [...counts].flatMap(([index, count]) => (count === 0n ? [] : [index])).sort((a, b) => a - b);
  const end = values.length - 1;
  const [first, last] = used.length > 0 ? [Math.max(0, used[0]! - 1), Math.min(end, used.at(-1)! + 1)] : whenEmpty;
  const shown = Array.from({ length: last - first + 1 }, (_, index) => counts.get(first + index) ?? 0n);
  const bar = barMaker(shown);
  const label = (index: number): DValue =>
    isOpenEnded && index === 0 ? `< ${values[1]}` : isOpenEnded && index === end ? `>= ${values[end]}` : values[index]!;
  const lines = shown.map(
    (count, index) =>
      `${right(label(first + index), VALUE_WIDTH)} ${bar(count)} ${String(count / normal).padEnd(COUNT_WIDTH)}\n`,
  );
  return HISTOGRAM_HEADING + lines.join("");
}

function resultText(value: Accumulator, normal: bigint): string {
  return value instanceof Histogram ? histogramText(value, normal) : ` ${right(value.result(normal), VALUE_WIDTH)}`;
}

function rowText({ keys, values }: JoinedRow, aggregations: readonly Aggregation[], options: ScriptOptions): string {
  const { keyTypes } = aggregations[0]!.signature!;
  const columns = keys.map((key, index) => column(key, keyTypes[index]!, KEY_WIDTH, options));
  return `${columns.join("")}${values.map((value, index) => resultText(value, aggregations[index]!.normal)).join("")}\n`;
}

export function memoryText(bytes: Uint8Array): string {
  const { offset, byte } = MEMORY_WIDTHS;
  const digits = Array.from({ length: BYTES_A_LINE }, (_, index) => index.toString(16));
  let text = `\n${" ".repeat(offset + ":".length)}${digits.map((it) => right(it, byte)).join("")}  ${digits.join("")}\n`;
  for (let start = 0; start < bytes.length; start += BYTES_A_LINE) {
    const line = Buffer.from(bytes.subarray(start, start + BYTES_A_LINE));
    const pairs = line.toString("hex").replace(/../g, " $&");
    text += `${right(start.toString(16), offset)}:${pairs.padEnd(byte * BYTES_A_LINE)}  ${line.toString("latin1").replace(/[^ -~]/g, ".")}\n`;
  }
  return text;
}

function recordColumns(cpu: DValue, id: DValue, name: string): string {
  return `${right(cpu, RECORD_WIDTHS.cpu)} ${right(id, RECORD_WIDTHS.id)} ${right(harmless(name), RECORD_WIDTHS.name)}`;
}

function flowColumns(cpu: DValue, name: string): string {
  return `${right(cpu, RECORD_WIDTHS.cpu)} ${harmless(name).padEnd(RECORD_WIDTHS.flow)}`;
}

export function listingColumns(id: DValue, it: ProbeName): string {
  const fields = (["provider", "module", "function"] as const).map((key) => right(it[key], LISTING_WIDTHS[key]));
  return harmless([right(id, LISTING_WIDTHS.id), ...fields, it.name].join(" "));
}

export const FIELD_HEADINGS = { provider: "PROVIDER", module: "MODULE", function: "FUNCTION", name: "NAME" };

function plainJson(value: DValue): string {
  if (typeof value === "string") return quoted(textOf(value));
  if (typeof value === "bigint" || Number.isFinite(value)) return String(value);
  return quoted(Number.isNaN(value) ? "nan" : value < 0 ? "-inf" : "inf");
}

const stackJson = (stack: string): string => `[${framesOfStack(stack).map(plainJson).join()}]`;

function valueJson(value: Accumulator, normal: bigint): string {
  if (!(value instanceof Histogram)) return String(value.result(normal));
  const { values, isOpenEnded } = value.buckets;
  const used = [...value.counts].filter(([, count]) => count !== 0n).sort(([a], [b]) => a - b);
  const members = used.map(
    ([index, count]) => `"${isOpenEnded && index === 0 ? "-inf" : values[index]}":${count / normal}`,
  );
  return `{${members.join()}}`;
}

/** One line, with every digit of every number. */
function rowJson({ name, signature, normal }: Aggregation, keys: readonly DValue[], value: Accumulator): string {
  const isStack = (index: number): boolean => signature!.keyTypes[index] === STACK;
  const parts = keys.map((key, index) => (isStack(index) ? stackJson(key as string) : plainJson(key)));
  return `{"aggregation":${quoted(name)},"keys":[${parts.join()}],"value":${valueJson(value, normal)}}\n`;
}

const FLOW_STEP = 2;
const FLOW_HEADING = flowColumns("CPU", "FUNCTION");
const RECORD_HEADING = recordColumns("CPU", "ID", "FUNCTION:NAME");

interface Origin {
  readonly cpu: bigint;
  readonly tid: number;
  readonly probe: ProbeName;
}

/** What one clause has printed. `origin` is needed where `showsProbes`. */
export interface HeldRecord {
  readonly text: string;
  readonly origin: Origin | undefined;
}

export class Output {
  readonly #ids = new Map(DTRACE_PROBES.map((name, index) => [`dtrace:::${name}`, index + 1]));
  #text = "";
  #json = "";
  #lastTaken = "\n";
  /** Undefined until the clause prints. */
  #record: string | undefined;
  /** Takes the clause's record, which is then not printed. */
  #diversion: ((record: HeldRecord) => void) | undefined;
  #hasHeading = false;
  /** By thread, for `flowindent`. */
  readonly #indents = new Map<number, number>();

  constructor(
    private readonly options: ScriptOptions,
    private readonly isJson: boolean,
  ) {}

  /** Whether records begin with the probe's name. */
  get showsProbes(): boolean {
    return !this.isJson && (!this.options.quiet || this.options.flowindent);
  }

  get hasRecord(): boolean {
    return this.#record !== undefined;
  }

  get size(): number {
    return this.#text.length + this.#json.length;
  }

  /** Probes are numbered as they are first seen. */
  idOf(probe: ProbeName): number {
    return cached(this.#ids, fullName(probe), () => this.#ids.size + 1);
  }

  record(bytes = ""): void {
    this.#record = (this.#record ?? "") + bytes;
  }

  divert(take: (record: HeldRecord) => void): void {
    this.#diversion = take;
    this.record();
  }

  discardRecord(): void {
    this.#record = this.#diversion = undefined;
  }

  endRecord(origin?: Origin): void {
    const record = { text: this.#record!, origin };
    if (this.#diversion) this.#diversion(record);
    else this.print(record);
    this.discardRecord();
  }

  print({ text, origin }: HeldRecord): void {
    const isNamed = origin && this.showsProbes;
    if (isNamed) this.#beginRecord(origin);
    this.#text += text + (isNamed && !this.options.quiet ? "\n" : "");
  }

  /** `format` gives a row in place of the usual columns. */
  printRows(aggregations: readonly Aggregation[], format?: (row: JoinedRow) => string): void {
    const { options } = this;
    if (this.isJson) {
      for (const it of aggregations) {
        for (const { keys, values } of sortedRows([it], options)) this.#json += rowJson(it, keys, values[0]!);
      }
      return;
    }
    this.record(format ? "" : "\n");
    for (const row of sortedRows(aggregations, options))
      this.record(format ? format(row) : rowText(row, aggregations, options));
  }

  /** At the end of the run. */
  printRest(aggregations: readonly Aggregation[]): void {
    const rest = aggregations.filter((it) => !it.wasPrinted && it.rows.size > 0);
    const isLineOpen = !(this.#text || this.#lastTaken).endsWith("\n");
    if (!this.isJson && (rest.length > 0 || isLineOpen || !this.options.quiet)) this.#text += "\n";
    for (const aggregation of rest) {
      if (this.isJson) this.printRows([aggregation]);
      else
        for (const row of sortedRows([aggregation], this.options))
          this.#text += rowText(row, [aggregation], this.options);
    }
  }

  /** What has been printed since the last call. With JSON on stdout, the script's own text goes `aside`. */
  take(): { data: string; aside: string } {
    const [text, json] = [textOf(this.#text), this.#json];
    this.#lastTaken = this.#text.at(-1) ?? this.#lastTaken;
    this.#text = this.#json = "";
    return this.isJson ? { data: json, aside: text } : { data: text, aside: "" };
  }

  #beginRecord({ cpu, tid, probe }: Origin): void {
    const { flowindent } = this.options;
    if (!this.#hasHeading) this.#text += `${flowindent ? FLOW_HEADING : RECORD_HEADING}\n`;
    this.#hasHeading = true;
    const columns = flowindent
      ? flowColumns(cpu, this.#flow(tid, probe))
      : recordColumns(cpu, this.idOf(probe), `${probe.function}:${probe.name}`);
    this.#text += `${columns} `;
  }

  #flow(tid: number, probe: ProbeName): string {
    const indent = this.#indents.get(tid) ?? 0;
    const [into, outOf] = probe.provider === "syscall" ? ["=>", "<="] : ["->", "<-"];
    if (/(^|-)entry$/.test(probe.name)) {
      this.#indents.set(tid, indent + FLOW_STEP);
      return `${" ".repeat(indent)} ${into} ${probe.function}`;
    }
    if (!/(^|-)return$/.test(probe.name)) return `${" ".repeat(indent)}| ${probe.function}:${probe.name}`;
    const outer = Math.max(0, indent - FLOW_STEP);
    if (outer === 0) this.#indents.delete(tid);
    else this.#indents.set(tid, outer);
    return `${" ".repeat(outer)} ${outOf} ${probe.function}`;
  }
}
