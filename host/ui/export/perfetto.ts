// Perfetto's protobuf: one sequence of TrackEvent packets.

import { PbfWriter } from "pbf";
import { floatOf } from "../../analysis/value-types.js";
import type { SourcePosition } from "../../model/location.js";
import { isSampled } from "../../model/raw-snapshot.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import type { Reading } from "../../trace/values/reading.js";
import { integerOf } from "../../trace/values/scalars.js";
import * as schema from "./perfetto-schema.js";
import { fitsInt64, writeAnnotations, writeMessage, writeWord } from "./perfetto-values.js";
import type { ExportSource, Piece } from "./source.js";
import {
  lossesOf,
  processName,
  threadName,
  type TimelineEvent,
  type TimelineWriter,
  type Track,
  writeTimeline,
} from "./timeline.js";

const { ENTRY, EVENT, EVENT_TYPE, INTERNED, PACKET, SEQUENCE_FLAGS, TRACK } = schema;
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
    const losses = lossesOf(source);
    const uuid = losses.length > 0 ? this.#describe(() => this.#out.writeStringField(TRACK.name, "losses")) : 0;
    for (const { time, name } of losses) this.#event(EVENT_TYPE.instant, uuid, time, () => this.#name(name));
  }

  track({ index, pid, tid, name }: Track): void {
    const out = this.#out;
    this.#meetProcess(pid);
    this.#lanes[index] = this.#describe(() => {
      if (name) return this.#under(pid, name);
      writeMessage(out, TRACK.thread, () => {
        out.writeVarintField(schema.THREAD.pid, pid);
        out.writeVarintField(schema.THREAD.tid, tid);
        const own = threadName(this.source, tid);
        if (own) out.writeStringField(schema.THREAD.name, own);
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
    if (this.#processes.has(pid)) return;
    const describe = (): void => {
      this.#out.writeVarintField(schema.PROCESS.pid, pid);
      this.#out.writeStringField(schema.PROCESS.name, processName(this.source, pid));
    };
    this.#processes.set(
      pid,
      this.#describe(() => writeMessage(this.#out, TRACK.process, describe)),
    );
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
    writeMessage(out, schema.TRACE.packet, () => {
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
  const writer = new PerfettoWriter(source);
  return writeTimeline(source, writer);
}
