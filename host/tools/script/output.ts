// What a script prints. Each clause that prints makes one record, which a fault in the clause takes back.

import { quoted } from "../../trace/values/terminal.js";
import { type Accumulator, Histogram } from "./accumulators.js";
import { type Aggregation, type JoinedRow, sortedRows } from "./aggregations.js";
import { DTRACE_PROBES } from "./descriptions.js";
import { fullName, type ProbeName } from "./hit.js";
import { flowColumns, recordColumns, rowText } from "./layout.js";
import type { ScriptOptions } from "./options.js";
import { framesOfStack } from "./stacks.js";
import { textOf } from "./strings.js";
import type { Plain } from "./values.js";

function plainJson(value: Plain): string {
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
function rowJson({ name, signature, normal }: Aggregation, keys: readonly Plain[], value: Accumulator): string {
  const isStack = (index: number): boolean => signature!.keyTypes[index]!.kind === "stack";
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

export class Output {
  readonly #ids = new Map(DTRACE_PROBES.map((name, index) => [`dtrace:::${name}`, index + 1]));
  #text = "";
  #json = "";
  #lastTaken = "\n";
  /** Undefined until the clause prints. */
  #record: string | undefined;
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
    const name = fullName(probe);
    if (!this.#ids.has(name)) this.#ids.set(name, this.#ids.size + 1);
    return this.#ids.get(name)!;
  }

  record(bytes = ""): void {
    this.#record = (this.#record ?? "") + bytes;
  }

  discardRecord(): void {
    this.#record = undefined;
  }

  /** `origin` is needed where `showsProbes`. */
  endRecord(origin?: Origin): void {
    const isNamed = origin && this.showsProbes;
    if (isNamed) this.#beginRecord(origin);
    this.#text += this.#record! + (isNamed && !this.options.quiet ? "\n" : "");
    this.#record = undefined;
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
