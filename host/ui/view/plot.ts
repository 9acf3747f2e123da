// An expression's value over time.

import type { Columns } from "../../analysis/columns.js";
import { placeIn, plainScalarOf } from "../../analysis/plain-values.js";
import { isSigned } from "../../compile/expression/types.js";
import { attempt, SourceError } from "../../compile/language/errors.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { HALF_RANGE } from "../../model/record-layout.js";
import type { Type } from "../../model/type.js";
import type { Catalogue } from "../../trace/catalogue.js";
import { Machine } from "../../trace/values/machine.js";
import { type Reader, readerOf, type Reading } from "../../trace/values/reading.js";
import { recordedValue } from "../../trace/values/recorded-scope.js";
import { integerOf, meaningOf } from "../../trace/values/scalars.js";
import { errors } from "./errors.js";
import type { Asks, PlotPoint, Window } from "./protocol.js";
import type { Scan } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

export function isNumeric({ kind }: Type): boolean {
  return kind === "integer" || kind === "float" || kind === "enum";
}

/** The nearest double. Undefined for what has no place on an axis. */
export function numberIn(reading: Reading): number | undefined {
  if (reading.kind !== "scalar" || !isNumeric(reading.type)) return undefined;
  if (reading.type.kind !== "float") return Number(integerOf(reading.type, reading.bits));
  const meaning = meaningOf(reading.type, reading.bits);
  const number = meaning.kind === "float" ? Number(meaning.digits) : NaN;
  return Number.isFinite(number) ? number : undefined;
}

/** The lowest and the highest point of each column of pixels, so that no spike is lost and every point is real. */
export class Extremes {
  readonly #columns: { low: PlotPoint; high: PlotPoint; last: PlotPoint }[] = [];

  /** For a value that stays as it is until the next point. */
  protected readonly keepsLast: boolean = false;

  constructor(protected readonly picture: Window & { readonly width: number }) {}

  add(time: number, value: number, frame: number): void {
    const { from, to, width } = this.picture;
    const index = Math.min(width - 1, Math.floor(((time - from) / (to - from)) * width));
    const known = this.#columns[index];
    if (!known) {
      const point: PlotPoint = [time, value, frame];
      this.#columns[index] = { low: point, high: point, last: [...point] };
      return;
    }
    if (value < known.low[1]) known.low = [time, value, frame];
    else if (value > known.high[1]) known.high = [time, value, frame];
    known.last[0] = time;
    known.last[1] = value;
    known.last[2] = frame;
  }

  get points(): PlotPoint[] {
    return this.#columns.flatMap(({ low, high, last }) => {
      const byFrame = new Map([low, high, ...(this.keepsLast ? [last] : [])].map((point) => [point[2], point]));
      return [...byFrame.values()].sort(([, , a], [, , b]) => a - b);
    });
  }
}

/** How to have an expression's number at one probe. `quick` takes it straight from a record, or gives undefined. */
interface Gauge {
  readonly read: Reader;
  readonly quick: ((columns: Columns, row: number) => number | undefined) | undefined;
}

const HALF_BYTES = 4;

function bytesReader(type: Type): (bytes: Buffer, at: number) => number {
  const { size } = type;
  if (type.kind === "float")
    return size === HALF_BYTES ? (bytes, at) => bytes.readFloatLE(at) : (bytes, at) => bytes.readDoubleLE(at);
  const top = Math.min(size, HALF_BYTES);
  const readTop = isSigned(type)
    ? (bytes: Buffer, at: number) => bytes.readIntLE(at, top)
    : (bytes: Buffer, at: number) => bytes.readUIntLE(at, top);
  return size === top ? readTop : (bytes, at) => bytes.readUInt32LE(at) + readTop(bytes, at + HALF_BYTES) * HALF_RANGE;
}

/** By probe. It is an error where the expression is a number at none. */
function gaugesOf(catalogue: Catalogue, expression: string): (Gauge | undefined)[] {
  let mistake: Error | undefined;
  const gauges = catalogue.probes.map(({ collection }, probe): Gauge | undefined => {
    // Something such as `$n++` cannot be worked out again, so what was collected under a name comes first.
    const item = collection.collected.find(({ name }) => name === expression);
    const value =
      item?.kind === "value" ? item.value : attempt(() => recordedValue(parseExpression(expression), collection));
    if (value instanceof SourceError) return void (mistake ??= value);
    if (!isNumeric(value.type)) return void (mistake = errors.notNumeric(expression, value.type.name));
    const plain = plainScalarOf(catalogue, probe, { kind: "value", name: expression, value });
    const readBytes = bytesReader(value.type);
    const quick = (columns: Columns, row: number): number | undefined => {
      const at = placeIn(columns, row, plain!);
      return at < 0 ? undefined : readBytes(columns.bytes, at);
    };
    return { read: readerOf(value, collection.limits), quick: plain && quick };
  });
  if (mistake && !gauges.some(Boolean)) throw mistake;
  return gauges;
}

export function* plotOf(trace: ViewedTrace, asked: Asks<"plot">): Scan<PlotPoint[]> {
  const gauges = gaugesOf(trace.file.catalogue, asked.expression);
  const extremes = new Extremes(asked);

  function visit(columns: Columns, row: number): boolean {
    const gauge = gauges[columns.probe[row]!];
    if (!gauge) return false;
    const quick = gauge.quick?.(columns, row);
    const value = quick ?? numberIn(gauge.read(new Machine(columns.frame(row))));
    if (value !== undefined && Number.isFinite(value))
      extremes.add(columns.time[row]!, value, columns.firstFrame + row);
    return quick === undefined;
  }

  yield* trace.scan(asked, visit, () => extremes.points);
  return extremes.points;
}
