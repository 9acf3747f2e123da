// The Common Trace Format, 1.8: one stream with a packet for each chunk, and then the metadata that describes it.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { valueTypeOf } from "../../analysis/value-types.js";
import { makeDirectory, type Piece, writeFile } from "../../command/output-file.js";
import { BYTE_BITS } from "../../compile/expression/types.js";
import { ByteWriter } from "../../model/byte-writer.js";
import type { Collection } from "../../model/collection.js";
import { cached, onceEach, onceEachInRuns } from "../../model/memo.js";
import { HALF_WORD, WORD } from "../../model/record-layout.js";
import { NS_IN } from "../../model/time.js";
import { type HitPlace, type Machine, machineOver } from "../../trace/values/machine.js";
import { collectedReaders } from "../../trace/values/reader.js";
import { isAbsent, type Reading } from "../../trace/values/reading.js";
import { type CtfField, ctfFieldOf, integerType, stringLiteral, structBody, TEXT_FIELD } from "./ctf-fields.js";
import { errors } from "./errors.js";
import type { ExportSource } from "./source.js";

const FILES = { metadata: "metadata", stream: "stream" };
const MAGIC = 0xc1fc1fc1;
const U32 = integerType(4);
const U64 = integerType(WORD);
const TIME = integerType(WORD, false, "map = clock.monotonic.value; ");
/** The magic number, and the five words of the context. */
const PACKET_OPENING_SIZE = 4 + 5 * WORD;

/** How a value is written at one hit. */
const FORM = { leftOut: 0, typed: 1, asText: 2 };

/** The forms of an event's first values. Each form of the next leads on, and once all have one there is an `id`. */
interface Forms {
  readonly members: readonly (readonly [string, CtfField])[];
  readonly next: Forms[];
  id: number | undefined;
}

const fieldsOf = onceEach(({ collected, limits }: Collection) =>
  collected.map((item) => ctfFieldOf(valueTypeOf(item, limits))),
);

/** CTF has no optional field. So there is an event class for each way that a probe's values are seen to be missing. */
class Events {
  /** By what follows its id in the metadata. */
  readonly classes = new Map<string, number>();
  readonly out = new ByteWriter();
  readonly #eventsAt = onceEachInRuns(({ probe: { collection } }: HitPlace) => ({
    readers: collectedReaders(collection),
    fields: fieldsOf(collection),
    forms: { members: [], next: [], id: undefined } as Forms,
  }));

  constructor(private readonly source: ExportSource) {}

  add(machine: Machine): void {
    const { out } = this;
    const place = machine.hitPlace;
    const { readers, fields, forms: first } = this.#eventsAt(place);
    const idAt = out.reserve(HALF_WORD);
    out.uint64(machine.time);
    out.halves(machine.pid | 0, machine.tid | 0);
    let forms = first;
    for (let at = 0; at < readers.length; at++) {
      const form = this.#write(fields[at]!, readers[at]!.read(machine));
      forms = forms.next[form] ??= extended(forms, place.probe.collection, at, form);
    }
    out.view.setUint32(idAt, (forms.id ??= this.#classOf(place, forms)), true);
  }

  #write(field: CtfField, reading: Reading): number {
    if (isAbsent(reading)) return FORM.leftOut;
    const { length } = this.out;
    if (field.write(this.out, reading)) return FORM.typed;
    this.out.length = length;
    TEXT_FIELD.write(this.out, reading);
    return FORM.asText;
  }

  #classOf(place: HitPlace, { members }: Forms): number {
    const name = this.source.eventName(place) + (place.probe.kind === "return" ? "%return" : "");
    const description = `name = ${stringLiteral(name)}; fields := struct { ${structBody(members)} };`;
    return cached(this.classes, description, () => this.classes.size);
  }
}

function extended({ members }: Forms, collection: Collection, index: number, form: number): Forms {
  const field = form === FORM.typed ? fieldsOf(collection)[index]! : TEXT_FIELD;
  const added = form === FORM.leftOut ? [] : [[collection.collected[index]!.name, field] as const];
  return { members: [...members, ...added], next: [], id: undefined };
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
    const machine = machineOver(columns);
    source.selection.rowsOf(columns).forEach((row) => events.add(machine.moveTo(row)));
    time = columns.time[columns.count - 1]!;
    const lostSoFar = catalogue.losses.reduce((sum, loss) => sum + (loss.to <= time ? loss.lost : 0), 0);
    yield packetOpening(columns.time[0]!, time, events.out.length, lostSoFar);
    yield events.out.lend();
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
