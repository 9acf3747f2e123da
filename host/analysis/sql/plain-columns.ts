// Writes a collected value's column straight from the records, where they hold it as the program did.

import koffi from "koffi";
import { type Shape, shapeOf } from "../../compile/expression/shape.js";
import { BYTE_BITS } from "../../compile/expression/types.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { type PlainScalar, type PlainText, PlainValues } from "../plain-values.js";
import { plainText, type ValueType } from "../value-types.js";
import type { ColumnWriter } from "./column-writer.js";
import type { FrameBatch } from "./frame-batches.js";

/** False where a row needs the evaluator, which must then write the whole column. */
export type PlainWriter = (output: ColumnWriter, batch: FrameBatch) => boolean;

/** By probe: null where it has no such value, and undefined where that has to be worked out. */
type ByProbe<T> = readonly (T | null | undefined)[];

const MOST_EARLIER_TAILS = 8;
/** `struct place` of native/host/gather.c. */
const NativePlace = koffi.struct({
  ...{ isAbsent: "bool", isPlain: "bool", isSigned: "bool", isAddress: "bool", isBoolean: "bool" },
  ...{ isTerminated: "bool", isInTail: "bool", mayBeNull: "bool", offset: "uint32_t", size: "uint32_t" },
  ...{ status: "int32_t", wholeStatus: "uint32_t", earlierCount: "uint32_t" },
  earlierStatuses: koffi.array("uint32_t", MOST_EARLIER_TAILS),
});

const isAddress = ({ type }: PlainScalar): boolean => type.kind === "pointer" || type.kind === "reference";

function placeTable(places: ByProbe<PlainScalar | PlainText>, isBoolean = false): Buffer {
  const size = koffi.sizeof(NativePlace);
  const table = Buffer.alloc(places.length * size);
  places.forEach((place, probe) => {
    const earlier = place && "earlierStatuses" in place ? place.earlierStatuses : undefined;
    if (place === undefined || (earlier?.length ?? 0) > MOST_EARLIER_TAILS) return;
    const inTail = { isInTail: earlier !== undefined, earlierCount: earlier?.length ?? 0 };
    const found = place && {
      ...place,
      ...inTail,
      isPlain: true,
      isBoolean,
      isAddress: "type" in place && isAddress(place),
    };
    koffi.encode(table, probe * size, NativePlace, found ?? { isAbsent: true });
  });
  return table;
}

class PlainWriters {
  readonly #values: PlainValues[] = [];

  constructor(private readonly file: TraceFile) {}

  of(type: ValueType, shapes: ByProbe<Shape>): PlainWriter {
    switch (type.kind) {
      case "integer":
      case "float":
      case "boolean":
        return this.#numbers(type, shapes);
      case "enum":
      case "pointer":
      case "text":
        return this.#texts(shapes, type.kind === "text");
      case "record":
        return this.#records(type.members, shapes);
      default:
        return () => false;
    }
  }

  #numbers(type: ValueType, shapes: ByProbe<Shape>): PlainWriter {
    const width = "size" in type ? type.size : 1;
    const scalars = this.#find(shapes, (values, shape) => values.scalar(shape));
    // An integer is widened as it is copied, but a float is not.
    const fitting = scalars.map((each) => (each && type.kind === "float" && each.size !== width ? undefined : each));
    const places = placeTable(fitting, type.kind === "boolean");
    return (output, { columns, rows }) => output.plainNumbers(columns, rows, places, width);
  }

  /** In a column of `text`, a null pointer is no text. */
  #texts(shapes: ByProbe<Shape>, isText: boolean): PlainWriter {
    const scalars = this.#find(shapes, (values, shape) => values.scalar(shape));
    const texts = this.#find(shapes, (values, shape) => (shape.kind === "text" ? values.text(shape) : undefined));
    const addresses = scalars.map((each) => (each && (isText || !isAddress(each)) ? undefined : each));
    const [spelt, numbers] = [placeTable(texts.map((text, probe) => text ?? addresses[probe])), placeTable(scalars)];
    const nameOf = (probe: number, bits: bigint): string | null => {
      const type = scalars[probe]?.type;
      if (!type || (isText && type.kind === "pointer" && bits === 0n)) return null;
      return plainText({ kind: "scalar", type, bits: BigInt.asUintN(type.size * BYTE_BITS, bits) });
    };
    return (output, { columns, rows }) =>
      output.plainTexts(columns, rows, spelt) || output.namedNumbers(columns, rows, numbers, nameOf);
  }

  /** A struct that is absent, or of which every member is, is itself null. That is left to the evaluator. */
  #records(members: ReadonlyMap<string, ValueType>, shapes: ByProbe<Shape>): PlainWriter {
    const writers = Array.from(members, ([name, type]) => {
      const parts = shapes.map((shape, probe) => {
        const member = shape?.kind === "record" && shape.members.find((each) => each.name === name);
        return member ? shapeOf(member.value, this.file.probes[probe]!.collection.limits) : undefined;
      });
      return this.of(type, parts);
    });
    return (output, batch) => writers.every((write, index) => write(output.member(index), batch));
  }

  #find<T>(shapes: ByProbe<Shape>, find: (values: PlainValues, shape: Shape) => T | undefined): ByProbe<T> {
    return shapes.map(
      (shape, probe) => shape && find((this.#values[probe] ??= new PlainValues(this.file.catalogue, probe)), shape),
    );
  }
}

export function plainWriterOf(file: TraceFile, tracepoint: number, name: string, type: ValueType): PlainWriter {
  const shapes = file.probes.map(({ tracepoint: own, collection: { collected, limits } }) => {
    const item = own === tracepoint && collected.find((each) => each.name === name);
    if (!item) return null;
    const shape = item.kind === "value" ? shapeOf(item.value, limits) : undefined;
    return shape?.kind === "missing" ? null : shape;
  });
  return new PlainWriters(file).of(type, shapes);
}
