// Perfetto's protobuf: one sequence of TrackEvent packets.

import { PbfWriter } from "pbf";
import type { NamedReading } from "../../analysis/call-values.js";
import { floatOf, plainText } from "../../analysis/value-types.js";
import type { Piece } from "../../command/output-file.js";
import { WORD_BITS } from "../../compile/expression/types.js";
import type { SourcePosition } from "../../model/location.js";
import { isSampled } from "../../model/raw-snapshot.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import type { Reading } from "../../trace/values/reading.js";
import { integerOf, meaningOf } from "../../trace/values/scalars.js";
import { entryText } from "../../trace/values/text.js";
import type { ExportSource } from "./source.js";
import { type TimelineEvent, type TimelineWriter, type Track, writeTimeline } from "./timeline.js";

// The numbers of the fields that are used, from protos/perfetto/trace/perfetto_trace.proto.

const TRACE = { packet: 1 };
// prettier-ignore
const PACKET = {
  timestamp: 8, sequenceId: 10, trackEvent: 11, internedData: 12, sequenceFlags: 13, trackDescriptor: 60,
};
const SEQUENCE_FLAGS = { stateCleared: 1, needsState: 2 };
const TRACK = { uuid: 1, name: 2, process: 3, thread: 4, parentUuid: 5, counter: 8 };
const PROCESS = { pid: 1, name: 6 };
const THREAD = { pid: 1, tid: 2, name: 5 };
// prettier-ignore
const EVENT = {
  annotations: 4, type: 9, nameIid: 10, trackUuid: 11, counterValue: 30, sourceLocationIid: 34, doubleCounterValue: 44,
};
const EVENT_TYPE = { begin: 1, end: 2, instant: 3, counter: 4 };
// prettier-ignore
const ANNOTATION = {
  nameIid: 1, bool: 2, uint: 3, int: 4, double: 5, string: 6, pointer: 7, dictEntries: 11, arrayValues: 12,
};
const INTERNED = { eventNames: 2, annotationNames: 3, sourceLocations: 4 };
/** An interned name has the first two. */
const ENTRY = { iid: 1, name: 2, file: 2, function: 3, line: 4 };

const VARINT_MORE = 0x80;
const VARINT = { wireType: 0, bits: 7n };

const fitsInt64 = (value: bigint): boolean => BigInt.asIntN(WORD_BITS, value) === value;

function writeMessage(out: PbfWriter, field: number, fill: () => void): void {
  out.writeMessage(field, fill, undefined);
}

/** pbf has no integers of more than 53 bits. */
function writeWord(out: PbfWriter, field: number, value: bigint): void {
  out.writeTag(field, VARINT.wireType);
  let rest = BigInt.asUintN(WORD_BITS, value);
  for (; rest >= VARINT_MORE; rest >>= VARINT.bits) {
    out.realloc(1);
    out.buf[out.pos++] = Number(BigInt.asUintN(Number(VARINT.bits), rest)) | VARINT_MORE;
  }
  out.writeVarint(Number(rest));
}

/** Gives the number that stands for a name. */
type Intern = (name: string) => number;

/** A reading is a debug annotation. */
function writeScalar(out: PbfWriter, reading: Extract<Reading, { kind: "scalar" }>): void {
  const { type, bits } = reading;
  if (type.kind === "pointer" || type.kind === "reference") return writeWord(out, ANNOTATION.pointer, bits);
  if (type.kind === "float") return out.writeDoubleField(ANNOTATION.double, floatOf(reading));
  const meaning = meaningOf(type, bits);
  if (meaning.kind === "boolean") return out.writeBooleanField(ANNOTATION.bool, meaning.value);
  if (meaning.kind === "integer" && fitsInt64(meaning.value)) return writeWord(out, ANNOTATION.int, meaning.value);
  if (meaning.kind === "integer" && meaning.value >> BigInt(WORD_BITS) === 0n)
    return writeWord(out, ANNOTATION.uint, meaning.value);
  out.writeStringField(ANNOTATION.string, plainText(reading));
}

function writeValue(out: PbfWriter, reading: Reading, intern: Intern): void {
  const element = (fill: () => void): void => writeMessage(out, ANNOTATION.arrayValues, fill);
  switch (reading.kind) {
    case "scalar":
      return writeScalar(out, reading);
    case "record":
      return writeAnnotations(out, ANNOTATION.dictEntries, reading.members, intern);
    case "array":
      return reading.items.forEach((item) => element(() => writeValue(out, item, intern)));
    case "stack":
      return reading.entries.forEach((it) => element(() => out.writeStringField(ANNOTATION.string, entryText(it))));
    case "missing":
      return out.writeStringField(ANNOTATION.string, `<${reading.why}>`);
    default:
      return out.writeStringField(ANNOTATION.string, plainText(reading));
  }
}

function writeAnnotations(out: PbfWriter, field: number, values: readonly NamedReading[], intern: Intern): void {
  for (const [name, reading] of values) {
    writeMessage(out, field, () => {
      out.writeVarintField(ANNOTATION.nameIid, intern(name));
      writeValue(out, reading, intern);
    });
  }
}

const SEQUENCE_ID = 1;
/** A glob over a whole program would otherwise bury its threads under counters. */
const MOST_COUNTERS = 200;

/** Undefined for what is not worth plotting, such as a pointer. */
function counterValue(reading: Reading): bigint | number | undefined {
  if (reading.kind !== "scalar") return undefined;
  if (reading.type.kind === "float") return Number.isFinite(floatOf(reading)) ? floatOf(reading) : undefined;
  if (reading.type.kind !== "integer" || reading.type.role !== "number") return undefined;
  const value = integerOf(reading.type, reading.bits);
  return fitsInt64(value) ? value : Number(value);
}

class PerfettoWriter implements TimelineWriter {
  #out = new PbfWriter();
  #flags = SEQUENCE_FLAGS.stateCleared | SEQUENCE_FLAGS.needsState;
  #uuids = 0;
  /** The uuids of tracks. */
  readonly #processes = new Map<number, number>();
  readonly #lanes: number[] = [];
  readonly #counters = new Map<string, number>();
  /** By the field of InternedData. */
  readonly #interned = new Map(Object.values(INTERNED).map((field) => [field, new Map<string, number>()]));
  /** Each writes an entry that the packet at hand is the first to use. */
  readonly #newEntries: (() => void)[] = [];
  /** The arguments of an allocator are not worth plotting. */
  readonly #isHeap: boolean;

  constructor(private readonly source: ExportSource) {
    this.#isHeap = isHeapTrace(source.file);
    const losses = source.losses;
    const uuid = losses.length > 0 ? this.#describe(() => this.#out.writeStringField(TRACK.name, "losses")) : 0;
    for (const { time, name } of losses) this.#event(EVENT_TYPE.instant, uuid, time, () => this.#name(name));
  }

  track({ index, pid, tid, name }: Track): void {
    const out = this.#out;
    this.#meetProcess(pid);
    this.#lanes[index] = this.#describe(() => {
      if (name) return this.#under(pid, name);
      writeMessage(out, TRACK.thread, () => {
        out.writeVarintField(THREAD.pid, pid);
        out.writeVarintField(THREAD.tid, tid);
        const own = this.source.file.catalogue.threadNames.get(tid);
        if (own) out.writeStringField(THREAD.name, own);
      });
    });
  }

  begin(event: TimelineEvent): void {
    this.#add(EVENT_TYPE.begin, event);
  }

  end(event: TimelineEvent): void {
    this.#add(EVENT_TYPE.end, event);
  }

  instant(event: TimelineEvent): void {
    this.#add(EVENT_TYPE.instant, event);
  }

  counter(pid: number, name: string, time: number, value: number): void {
    this.#meetProcess(pid);
    this.#count(pid, name, time, BigInt(value));
  }

  take(): Piece {
    const bytes = this.#out.finish();
    this.#out = new PbfWriter();
    return bytes;
  }

  #add(type: number, event: TimelineEvent): void {
    const { track, time, name, frame, values } = event;
    const out = this.#out;
    this.#event(type, this.#lanes[track.index]!, time, () => {
      if (type !== EVENT_TYPE.end) this.#name(name);
      if (type !== EVENT_TYPE.end && frame?.position.file)
        out.writeVarintField(EVENT.sourceLocationIid, this.#place(frame.position));
      writeAnnotations(out, EVENT.annotations, values, (key) => this.#internName(INTERNED.annotationNames, key));
    });
    if (!frame || isSampled(frame.probe) || this.#isHeap) return;
    for (const [key, reading] of values) {
      const value = counterValue(reading);
      if (value !== undefined) this.#count(track.pid, `${name}: ${key}`, time, value);
    }
  }

  #count(pid: number, name: string, time: number, value: bigint | number): void {
    const uuid = this.#counter(pid, name);
    if (uuid === undefined) return;
    this.#event(EVENT_TYPE.counter, uuid, time, () =>
      typeof value === "bigint"
        ? writeWord(this.#out, EVENT.counterValue, value)
        : this.#out.writeDoubleField(EVENT.doubleCounterValue, value),
    );
  }

  #meetProcess(pid: number): void {
    const describe = (): void =>
      writeMessage(this.#out, TRACK.process, () => {
        this.#out.writeVarintField(PROCESS.pid, pid);
        this.#out.writeStringField(PROCESS.name, this.source.processName(pid));
      });
    if (!this.#processes.has(pid)) this.#processes.set(pid, this.#describe(describe));
  }

  #counter(pid: number, name: string): number | undefined {
    const key = `${pid} ${name}`;
    if (!this.#counters.has(key) && this.#counters.size < MOST_COUNTERS) {
      const describe = (): void => {
        this.#under(pid, name);
        writeMessage(this.#out, TRACK.counter, () => undefined);
      };
      this.#counters.set(key, this.#describe(describe));
    }
    return this.#counters.get(key);
  }

  #under(pid: number, name: string): void {
    this.#out.writeVarintField(TRACK.parentUuid, this.#processes.get(pid)!);
    this.#out.writeStringField(TRACK.name, name);
  }

  #name(name: string): void {
    this.#out.writeVarintField(EVENT.nameIid, this.#internName(INTERNED.eventNames, name));
  }

  #place({ file = "", function: name = "", line = 0 }: SourcePosition): number {
    return this.#intern(INTERNED.sourceLocations, `${line} ${name} ${file}`, () => {
      this.#out.writeStringField(ENTRY.file, file);
      this.#out.writeStringField(ENTRY.function, name);
      this.#out.writeVarintField(ENTRY.line, line);
    });
  }

  #internName(field: number, name: string): number {
    return this.#intern(field, name, () => this.#out.writeStringField(ENTRY.name, name));
  }

  #intern(field: number, key: string, fill: () => void): number {
    const ids = this.#interned.get(field)!;
    const known = ids.get(key);
    if (known) return known;
    const id = ids.size + 1;
    ids.set(key, id);
    this.#newEntries.push(() =>
      writeMessage(this.#out, field, () => (this.#out.writeVarintField(ENTRY.iid, id), fill())),
    );
    return id;
  }

  /** Gives the new track's uuid. */
  #describe(fill: () => void): number {
    const uuid = ++this.#uuids;
    this.#packet(() =>
      writeMessage(this.#out, PACKET.trackDescriptor, () => (this.#out.writeVarintField(TRACK.uuid, uuid), fill())),
    );
    return uuid;
  }

  #event(type: number, uuid: number, time: number, fill: () => void): void {
    const out = this.#out;
    this.#packet(() => {
      out.writeVarintField(PACKET.timestamp, time);
      writeMessage(out, PACKET.trackEvent, () => {
        out.writeVarintField(EVENT.type, type);
        out.writeVarintField(EVENT.trackUuid, uuid);
        fill();
      });
    });
  }

  #packet(fill: () => void): void {
    const out = this.#out;
    writeMessage(out, TRACE.packet, () => {
      out.writeVarintField(PACKET.sequenceId, SEQUENCE_ID);
      out.writeVarintField(PACKET.sequenceFlags, this.#flags);
      fill();
      if (this.#newEntries.length === 0) return;
      writeMessage(out, PACKET.internedData, () => this.#newEntries.splice(0).forEach((write) => write()));
    });
    this.#flags = SEQUENCE_FLAGS.needsState;
  }
}

export function exportPerfetto(source: ExportSource): Iterable<Piece> {
  return writeTimeline(source, new PerfettoWriter(source));
}
