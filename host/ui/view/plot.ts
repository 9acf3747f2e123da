// An expression's value over time.

import { GRADE } from "../../analysis/call-filter.js";
import type { Columns } from "../../analysis/columns.js";
import { valueTypeOf } from "../../analysis/value-types.js";
import { attempt, SourceError } from "../../compile/language/errors.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import type { CollectionLimits } from "../../model/collection.js";
import type { Type } from "../../model/type.js";
import type { Value } from "../../model/value.js";
import type { Catalogue } from "../../trace/catalogue.js";
import { numberOf } from "../../trace/values/json.js";
import { machineOver } from "../../trace/values/machine.js";
import { compileReader, type Reader } from "../../trace/values/reader.js";
import type { Reading } from "../../trace/values/reading.js";
import { recordedValue } from "../../trace/values/recorded-scope.js";
import { errors } from "./errors.js";
import type { Asks, PlotPoint, Window } from "./protocol.js";
import type { Scan } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

export function isNumeric(type: Type): boolean {
  return type.kind === "integer" ? !["time", "ip"].includes(type.role) : type.kind === "float" || type.kind === "enum";
}

/** As a duration or an optional number is. */
function isShownAsNumber(value: Value, limits: CollectionLimits): boolean {
  return ["integer", "float", "enum", "boolean"].includes(valueTypeOf({ kind: "value", name: "", value }, limits).kind);
}

/** The nearest double. Undefined for what has no place on an axis. */
export function numberIn(reading: Reading): number | undefined {
  if (reading.kind !== "scalar" || !isNumeric(reading.type)) return undefined;
  const number = reading.form === "f32" ? numberOf(reading) || reading.number : reading.number;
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

/** By probe. It is an error where the expression is a number at none. */
function readersOf(catalogue: Catalogue, expression: string): (Reader | undefined)[] {
  let mistake: Error | undefined;
  const readers = catalogue.probes.map(({ collection }): Reader | undefined => {
    // Something such as `$n++` cannot be worked out again, so what was collected under a name comes first.
    const item = collection.collected.find(({ name }) => name === expression);
    const value =
      item?.kind === "value" ? item.value : attempt(() => recordedValue(parseExpression(expression), collection));
    if (value instanceof SourceError) return void (mistake ??= value);
    if (!isNumeric(value.type) && !isShownAsNumber(value, collection.limits))
      return void (mistake = errors.notNumeric(expression, value.type.name));
    return compileReader(value, collection);
  });
  if (mistake && !readers.some(Boolean)) throw mistake;
  return readers;
}

export function* plotOf(trace: ViewedTrace, asked: Asks<"plot">): Scan<PlotPoint[]> {
  const readers = readersOf(trace.file.catalogue, asked.expression);
  const extremes = new Extremes(asked);

  function visit(columns: Columns, row: number): boolean {
    const reader = readers[columns.probe[row]!];
    if (!reader) return false;
    const value = numberIn(reader.read(machineOver(columns).moveTo(row)));
    if (value !== undefined && Number.isFinite(value))
      extremes.add(columns.time[row]!, value, columns.firstFrame + row);
    return false;
  }

  yield* trace.scan(asked, GRADE.passing, visit, () => extremes.points);
  return extremes.points;
}
