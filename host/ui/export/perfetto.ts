// Perfetto's protobuf: one sequence of TrackEvent packets.

import type { Piece } from "../../command/output-file.js";
import { WORD_BITS } from "../../compile/expression/types.js";
import type { SourcePosition } from "../../model/location.js";
import { cached, onceEach, onceEachInRuns } from "../../model/memo.js";
import { isSampled } from "../../model/raw-snapshot.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import { meaningIn, writePlain } from "../../trace/values/json.js";
import type { NamedReading, Reading, ScalarReading, StackReading } from "../../trace/values/reading.js";
import { integerOf } from "../../trace/values/scalars.js";
import { entryText, readingText } from "../../trace/values/text.js";
import { ProtobufWriter } from "./protobuf.js";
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
  nameIid: 1, bool: 2, uint: 3, int: 4, double: 5, string: 6, pointer: 7, name: 10, dictEntries: 11, arrayValues: 12,
};
const INTERNED = { eventNames: 2, annotationNames: 3, sourceLocations: 4 };
/** An interned name has the first two. */
const ENTRY = { iid: 1, name: 2, file: 2, function: 3, line: 4 };

/** These two are for an integer. */
function fitsInt64({ type, wide, isSigned, high }: ScalarReading): boolean {
  if (wide === undefined) return isSigned || high >= 0;
  return BigInt.asIntN(WORD_BITS, wide) === integerOf(type, wide);
}

const fitsUint64 = ({ wide }: ScalarReading): boolean => wide === undefined || wide >> BigInt(WORD_BITS) === 0n;

/** Gives the number that stands for a name. */
type Intern = (named: NamedReading) => number;

function writeAsString(out: ProtobufWriter, reading: Reading): void {
  const start = out.open(ANNOTATION.string);
  writePlain(out, reading);
  out.close(start);
}

/** A reading is a debug annotation. */
function writeScalar(out: ProtobufWriter, reading: ScalarReading): void {
  const { form, low, high } = reading;
  if (reading.isSmallNatural) return out.wordField(ANNOTATION.int, low, high);
  if (reading.symbol !== undefined) return out.stringField(ANNOTATION.string, readingText(reading));
  if (form === "address") return out.wordField(ANNOTATION.pointer, low, high);
  if (form !== "integer" && reading.type.kind === "float") return out.doubleField(ANNOTATION.double, reading.number);
  const kind = form === "integer" ? form : meaningIn(reading).kind;
  if (kind === "boolean") return out.wordField(ANNOTATION.bool, low, high);
  if (kind === "integer" && fitsInt64(reading)) return out.wordField(ANNOTATION.int, low, high);
  if (kind === "integer" && fitsUint64(reading)) return out.wordField(ANNOTATION.uint, low, high);
  writeAsString(out, reading);
}

const stackWriter = new ProtobufWriter();
const stackBytes = onceEach(({ entries }: StackReading) => {
  for (const entry of entries)
    stackWriter.message(ANNOTATION.arrayValues, () => stackWriter.stringField(ANNOTATION.string, entryText(entry)));
  return stackWriter.take();
});

function writeValue(out: ProtobufWriter, reading: Reading, intern: Intern): void {
  switch (reading.kind) {
    case "scalar":
      return writeScalar(out, reading);
    case "record":
      if (reading.keys) return writeMap(out, reading.members, intern);
      return writeAnnotations(out, ANNOTATION.dictEntries, reading.members, intern);
    case "array":
      return writeItems(out, reading.items, intern);
    case "stack":
      return out.bytes(stackBytes(reading));
    case "null":
    case "missing":
      return out.stringField(ANNOTATION.string, `<${reading.kind === "null" ? reading.word : reading.why}>`);
    default:
      return writeAsString(out, reading);
  }
}

function writeItems(out: ProtobufWriter, items: readonly Reading[], intern: Intern): void {
  for (let index = 0; index < items.length; index++) {
    const item = items[index]!;
    if (item.kind === "scalar" && item.isSmallNatural) {
      out.close(out.openWith(ANNOTATION.arrayValues, ANNOTATION.int, item.low));
      continue;
    }
    const start = out.open(ANNOTATION.arrayValues);
    writeValue(out, item, intern);
    out.close(start);
  }
}

/** Keys are not interned, since there may be no end to them. */
function writeMap(out: ProtobufWriter, entries: readonly NamedReading[], intern: Intern): void {
  for (const [key, value] of entries) {
    const start = out.open(ANNOTATION.dictEntries);
    out.stringField(ANNOTATION.name, key);
    writeValue(out, value, intern);
    out.close(start);
  }
}

function writeAnnotations(out: ProtobufWriter, field: number, values: readonly NamedReading[], intern: Intern): void {
  for (let index = 0; index < values.length; index++) {
    const named = values[index]!;
    const start = out.openWith(field, ANNOTATION.nameIid, intern(named));
    writeValue(out, named[1], intern);
    out.close(start);
  }
}

const SEQUENCE_ID = 1;
/** A glob over a whole program would otherwise bury its threads under counters. */
const MOST_COUNTERS = 200;

/** A pointer, for one, is not. */
function isWorthPlotting(reading: Reading): reading is ScalarReading {
  if (reading.kind !== "scalar") return false;
  const { type } = reading;
  if (type.kind === "float") return Number.isFinite(reading.number);
  return type.kind === "integer" && (type.role === "number" || type.role === "duration");
}

/** Gives the numbers that stand for the entries of one field of InternedData. */
class InternedEntries {
  readonly #ids = new Map<string, number>();

  constructor(
    private readonly out: ProtobufWriter,
    private readonly field: number,
    /** Gets a function that writes each new entry. */
    private readonly unwritten: (() => void)[],
  ) {}

  idOf(key: string, fill: () => void): number {
    return cached(this.#ids, key, () => {
      const id = this.#ids.size + 1;
      this.unwritten.push(() => this.out.message(this.field, () => (this.out.integerField(ENTRY.iid, id), fill())));
      return id;
    });
  }

  idOfName(name: string): number {
    return this.#ids.get(name) ?? this.#addName(name);
  }

  readonly idOfValue: Intern = (named) => {
    const spellings = named[2];
    if (spellings?.interned?.table === this) return spellings.interned.id;
    const id = this.idOfName(named[0]);
    if (spellings) spellings.interned = { table: this, id };
    return id;
  };

  #addName(name: string): number {
    return this.idOf(name, () => this.out.stringField(ENTRY.name, name));
  }
}

class PerfettoWriter implements TimelineWriter {
  readonly #out = new ProtobufWriter();
  #flags = SEQUENCE_FLAGS.stateCleared | SEQUENCE_FLAGS.needsState;
  #uuids = 0;
  /** The uuids of tracks. */
  readonly #processes = new Map<number, number>();
  readonly #lanes: number[] = [];
  readonly #counters = new Map<string, number>();
  /** The same uuids, by pid, then an event's name, then a value's. */
  readonly #valueCounters = new Map<number, Map<string, Map<string, number | undefined>>>();
  /** Each writes an entry that the packet at hand is the first to use. */
  readonly #newEntries: (() => void)[] = [];
  readonly #eventNames = new InternedEntries(this.#out, INTERNED.eventNames, this.#newEntries);
  readonly #annotationNames = new InternedEntries(this.#out, INTERNED.annotationNames, this.#newEntries);
  readonly #locations = new InternedEntries(this.#out, INTERNED.sourceLocations, this.#newEntries);
  /** Where the packet at hand and its event start. */
  #packetStart = 0;
  #eventStart = 0;
  /** The arguments of an allocator are not worth plotting. */
  readonly #isHeap: boolean;

  constructor(private readonly source: ExportSource) {
    this.#isHeap = isHeapTrace(source.file);
    const losses = source.losses;
    const uuid = losses.length > 0 ? this.#describe(() => this.#out.stringField(TRACK.name, "losses")) : 0;
    for (const { time, name } of losses) {
      this.#openEvent(EVENT_TYPE.instant, uuid, time);
      this.#name(name);
      this.#closeEvent();
    }
  }

  track({ index, pid, tid, name }: Track): void {
    const out = this.#out;
    this.#meetProcess(pid);
    this.#lanes[index] = this.#describe(() => {
      if (name) return this.#under(pid, name);
      out.message(TRACK.thread, () => {
        out.integerField(THREAD.pid, pid);
        out.integerField(THREAD.tid, tid);
        const own = this.source.file.catalogue.threadNames.get(tid);
        if (own) out.stringField(THREAD.name, own);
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
    const uuid = this.#counter(pid, name);
    if (uuid === undefined) return;
    this.#openEvent(EVENT_TYPE.counter, uuid, time);
    this.#out.integerField(EVENT.counterValue, value);
    this.#closeEvent();
  }

  take(): Piece {
    return this.#out.lend();
  }

  #add(type: number, { track, time, name, place, values }: TimelineEvent): void {
    const out = this.#out;
    this.#openEvent(type, this.#lanes[track.index]!, time);
    if (type !== EVENT_TYPE.end) this.#name(name);
    if (type !== EVENT_TYPE.end && place?.position.file)
      out.integerField(EVENT.sourceLocationIid, this.#locationOf(place.position));
    writeAnnotations(out, EVENT.annotations, values, this.#annotationNames.idOfValue);
    this.#closeEvent();
    if (!place || isSampled(place.probe) || this.#isHeap) return;
    for (let index = 0; index < values.length; index++) {
      const named = values[index]!;
      if (isWorthPlotting(named[1])) this.#plot(track.pid, name, named[0], time, named[1]);
    }
  }

  #plot(pid: number, event: string, key: string, time: number, value: ScalarReading): void {
    const byEvent = cached(this.#valueCounters, pid, () => new Map<string, Map<string, number | undefined>>());
    const byKey = cached(byEvent, event, () => new Map<string, number | undefined>());
    const uuid = cached(byKey, key, () => this.#counter(pid, `${event}: ${key}`));
    if (uuid === undefined) return;
    this.#openEvent(EVENT_TYPE.counter, uuid, time);
    if (value.type.kind !== "float" && fitsInt64(value)) this.#out.wordField(EVENT.counterValue, value.low, value.high);
    else this.#out.doubleField(EVENT.doubleCounterValue, value.number);
    this.#closeEvent();
  }

  #meetProcess(pid: number): void {
    const describe = (): void =>
      this.#out.message(TRACK.process, () => {
        this.#out.integerField(PROCESS.pid, pid);
        this.#out.stringField(PROCESS.name, this.source.processName(pid));
      });
    if (!this.#processes.has(pid)) this.#processes.set(pid, this.#describe(describe));
  }

  #counter(pid: number, name: string): number | undefined {
    const key = `${pid} ${name}`;
    if (!this.#counters.has(key) && this.#counters.size < MOST_COUNTERS) {
      const describe = (): void => {
        this.#under(pid, name);
        this.#out.message(TRACK.counter, () => undefined);
      };
      this.#counters.set(key, this.#describe(describe));
    }
    return this.#counters.get(key);
  }

  #under(pid: number, name: string): void {
    this.#out.integerField(TRACK.parentUuid, this.#processes.get(pid)!);
    this.#out.stringField(TRACK.name, name);
  }

  #name(name: string): void {
    this.#out.integerField(EVENT.nameIid, this.#eventNames.idOfName(name));
  }

  readonly #locationOf = onceEachInRuns(({ file = "", function: name = "", line = 0 }: SourcePosition) =>
    this.#locations.idOf(`${line} ${name} ${file}`, () => {
      this.#out.stringField(ENTRY.file, file);
      this.#out.stringField(ENTRY.function, name);
      this.#out.integerField(ENTRY.line, line);
    }),
  );

  /** Gives the new track's uuid. */
  #describe(fill: () => void): number {
    const uuid = ++this.#uuids;
    this.#openPacket();
    this.#out.message(PACKET.trackDescriptor, () => (this.#out.integerField(TRACK.uuid, uuid), fill()));
    this.#closePacket();
    return uuid;
  }

  #openEvent(type: number, uuid: number, time: number): void {
    const out = this.#out;
    this.#openPacket();
    out.integerField(PACKET.timestamp, time);
    this.#eventStart = out.openWith(PACKET.trackEvent, EVENT.type, type);
    out.integerField(EVENT.trackUuid, uuid);
  }

  #closeEvent(): void {
    this.#out.close(this.#eventStart);
    this.#closePacket();
  }

  #openPacket(): void {
    const out = this.#out;
    this.#packetStart = out.openWith(TRACE.packet, PACKET.sequenceId, SEQUENCE_ID);
    out.integerField(PACKET.sequenceFlags, this.#flags);
    this.#flags = SEQUENCE_FLAGS.needsState;
  }

  #closePacket(): void {
    if (this.#newEntries.length > 0)
      this.#out.message(PACKET.internedData, () => this.#newEntries.splice(0).forEach((write) => write()));
    this.#out.close(this.#packetStart);
  }
}

export function exportPerfetto(source: ExportSource): Iterable<Piece> {
  return writeTimeline(source, new PerfettoWriter(source));
}
