// The Common Trace Format, 1.8: one stream with a packet for each chunk, and then the metadata that describes it.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Columns } from "../../analysis/columns.js";
import { placeIn, type PlainScalar, plainScalarOf } from "../../analysis/plain-values.js";
import { valueTypeOf } from "../../analysis/value-types.js";
import { makeDirectory, type Piece, writeFile } from "../../command/output-file.js";
import { BYTE_BITS } from "../../compile/expression/types.js";
import { hex } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { NS_IN } from "../../model/time.js";
import { readingsOf } from "../../trace/values/reading.js";
import {
  ByteWriter,
  type CtfField,
  ctfFieldOf,
  integerType,
  stringLiteral,
  structBody,
  TEXT_FIELD,
} from "./ctf-fields.js";
import { errors } from "./errors.js";
import type { ExportSource } from "./source.js";

const FILES = { metadata: "metadata", stream: "stream" };
const MAGIC = 0xc1fc1fc1;
const U32 = integerType(4);
const U64 = integerType(WORD);
const TIME = integerType(WORD, false, "map = clock.monotonic.value; ");
/** The magic number, and the five words of the context. */
const PACKET_OPENING_SIZE = 4 + 5 * WORD;

interface ProbeEvents {
  readonly fields: readonly CtfField[];
  /** Set where every value can be copied from the record. */
  readonly plain: readonly PlainScalar[] | undefined;
  /** The id of the event class in which every value is whole. */
  wholeId: number | undefined;
}

/** CTF has no optional field. So there is an event class for each way that a probe's values are seen to be missing. */
class Events {
  /** By what follows its id in the metadata. */
  readonly classes = new Map<string, number>();
  readonly out = new ByteWriter();
  readonly #fields = new ByteWriter();
  readonly #probes: ProbeEvents[] = [];
  readonly #idsByShape = new Map<string, number>();

  constructor(private readonly source: ExportSource) {}

  add(columns: Columns, row: number): void {
    const index = columns.probe[row]!;
    const events = (this.#probes[index] ??= this.#prepare(index));
    const { plain, wholeId } = events;
    if (wholeId === undefined || !plain?.every((scalar) => placeIn(columns, row, scalar) >= 0))
      return this.#addSlowly(columns, row, events);
    this.#head(wholeId, columns, row);
    for (const scalar of plain) this.out.bytes(columns.bytes, placeIn(columns, row, scalar), scalar.size);
  }

  #prepare(index: number): ProbeEvents {
    const { catalogue } = this.source.file;
    const { collected, limits, metadata } = catalogue.probes[index]!.collection;
    const fields = collected.map((item) => ctfFieldOf(valueTypeOf(item, limits)));
    const plain = collected.map((item) => plainScalarOf(catalogue, index, item)).filter((each) => each !== undefined);
    const isPlain =
      metadata?.pc === undefined &&
      fields.every((field, at) => field.plainSize !== undefined && field.plainSize === plain[at]?.size);
    return { fields, plain: isPlain ? plain : undefined, wholeId: undefined };
  }

  #addSlowly(columns: Columns, row: number, events: ProbeEvents): void {
    const frame = columns.frame(row);
    const members: [string, CtfField][] = [];
    let shape = "";
    readingsOf(frame).forEach(([name, reading], at) => {
      if (reading.kind === "missing") return;
      const { length } = this.#fields;
      const fits = events.fields[at]!.write(this.#fields, reading);
      if (!fits) {
        this.#fields.length = length;
        TEXT_FIELD.write(this.#fields, reading);
      }
      members.push([name, fits ? events.fields[at]! : TEXT_FIELD]);
      shape += ` ${at} ${fits}`;
    });
    const key = `${columns.probe[row]} ${hex(frame.pc)}${shape}`;
    let id = this.#idsByShape.get(key);
    if (id === undefined) {
      const name = this.source.eventName(frame) + (frame.probe.kind === "return" ? "%return" : "");
      const description = `name = ${stringLiteral(name)}; fields := struct { ${structBody(members)} };`;
      id = this.classes.get(description) ?? this.classes.size;
      this.classes.set(description, id);
      this.#idsByShape.set(key, id);
    }
    if (events.fields.every((field, at) => members[at]?.[1] === field)) events.wholeId = id;
    this.#head(id, columns, row);
    this.out.bytes(this.#fields.take());
  }

  #head(id: number, columns: Columns, row: number): void {
    this.out.uint32(id);
    this.out.uint64(columns.time[row]!);
    this.out.uint32(columns.pid[row]!);
    this.out.uint32(columns.tid[row]!);
  }
}

function metadataOf({ file }: ExportSource, { classes }: Events): string {
  const { host, started, command } = file.catalogue.run;
  const seconds = Math.floor((started * NS_IN.ms) / NS_IN.s);
  const rest = Math.round((started - (seconds * NS_IN.s) / NS_IN.ms) * NS_IN.ms);
  return `/* CTF 1.8 */
trace { major = 1; minor = 8; byte_order = le; packet.header := struct { ${U32} magic; }; };
env { hostname = ${stringLiteral(host)}; tracer_name = "tracepin"; command = ${stringLiteral(command.join(" "))}; };
clock { name = monotonic; freq = ${NS_IN.s}; offset_s = ${seconds}; offset = ${rest}; absolute = true; };
stream {
  packet.context := struct {
    ${TIME} timestamp_begin; ${TIME} timestamp_end;
    ${U64} content_size; ${U64} packet_size; ${U64} events_discarded;
  };
  event.header := struct { ${U32} id; ${TIME} timestamp; };
  event.context := struct { ${U32} _pid; ${U32} _tid; };
};
${Array.from(classes, ([description, id]) => `event { id = ${id}; ${description} };\n`).join("")}`;
}

function packetOpening(begin: number, end: number, size: number, lost: number): Buffer {
  const opening = new ByteWriter();
  const bits = (PACKET_OPENING_SIZE + size) * BYTE_BITS;
  opening.uint32(MAGIC);
  for (const word of [begin, end, bits, bits, lost]) opening.uint64(word);
  return opening.take();
}

function* packets(source: ExportSource, events: Events): Generator<Piece> {
  const { lost, catalogue } = source.file;
  // Readers report the difference between one packet's count of lost events and the next's.
  yield packetOpening(0, 0, 0, 0);
  let time = 0;
  for (const columns of source.chunks()) {
    if (columns.count === 0) continue;
    for (const row of source.selection.rowsOf(columns)) events.add(columns, row);
    time = columns.time[columns.count - 1]!;
    const lostSoFar = catalogue.losses.reduce((sum, loss) => sum + (loss.to <= time ? loss.lost : 0), 0);
    yield packetOpening(columns.time[0]!, time, events.out.length, lostSoFar);
    yield events.out.take();
  }
  yield packetOpening(time, Math.max(time, catalogue.end?.time ?? 0), 0, lost);
}

export async function exportCtf(source: ExportSource, directory: string): Promise<void> {
  makeDirectory(directory);
  const isForeign = (name: string): boolean => !name.startsWith(".") && !Object.values(FILES).includes(name);
  if (readdirSync(directory).some(isForeign)) throw errors.foreignDirectory(directory);
  const events = new Events(source);
  await writeFile(join(directory, FILES.stream), packets(source, events));
  await writeFile(join(directory, FILES.metadata), [metadataOf(source, events)]);
}
