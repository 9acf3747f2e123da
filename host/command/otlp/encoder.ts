// Calls as spans and other snapshots as logs, in OTLP's JSON, which a file and a collector both take. The messages are those
// of opentelemetry/proto/{trace,logs}/v1. They are written here, since the SDK's serialiser has no 64-bit integers, and
// takes a whole double for an integer.

import { createHash } from "node:crypto";
import { basename } from "node:path";
import { type Call, type CallVisitor, type Hit, NO_FRAME } from "../../analysis/call.js";
import { eventName } from "../../analysis/event-names.js";
import { ByteWriter, bytesOf, Literal } from "../../model/byte-writer.js";
import { cached, onceEachInRuns, RecentCache } from "../../model/memo.js";
import { HALF_RANGE, HALF_WORD } from "../../model/record-layout.js";
import { isGoroutineLane, laneOf, taskOfLane } from "../../model/task.js";
import { NS_A_MS, NS_A_SECOND } from "../../model/time.js";
import type { Catalogue } from "../../trace/catalogue.js";
import type { RunNote } from "../../trace/notes.js";
import { writeString } from "../../trace/values/json.js";
import type { HitPlace, Machine } from "../../trace/values/machine.js";
import { printfLineAt } from "../../trace/values/printf-line.js";
import { readingsAt } from "../../trace/values/reader.js";
import { quoted } from "../../trace/values/terminal.js";
import { AttributeKey, plainAttributes, truncatedIn, writeAttribute } from "./attributes.js";
import { pairsIn } from "./environment.js";

export type Signal = "spans" | "logs";

/** One request, and one line of a file. Its bytes last only until the sink returns. */
export interface Batch {
  readonly signal: Signal;
  readonly count: number;
  readonly bytes: Buffer;
}

export interface BatchSink {
  take(batch: Batch): void;
  /** A sink that is full is told of what it misses, which is then not encoded. */
  readonly isFull?: boolean;
  drop?(signal: Signal, count: number): void;
}

export interface Snapshots {
  readonly catalogue: Catalogue;
  /** With its secrets masked. */
  readonly run: RunNote;
  readonly isWhole: boolean;
  has(hit: Hit | undefined): boolean;
  machineAt(hit: Hit): Machine;
}

/** The Collector's reader of files takes lines of up to 1 MB. */
const BATCH_BYTES = 512 << 10;
const MOST_RESOURCES_KEPT = 1024;
const MEMBERS = {
  spans: { resources: "resourceSpans", scopes: "scopeSpans", items: "spans" },
  logs: { resources: "resourceLogs", scopes: "scopeLogs", items: "logRecords" },
};
const SPAN_KIND_INTERNAL = 1;
const SEVERITY_INFO = 9;

function resourceOf(run: RunNote, pid: number): string {
  const own = [run, ...(run.others ?? [])].find((it) => it.pid === pid);
  // A server may have made its whole title its first argument, as in `nginx: worker process`.
  const program = basename((own ?? run).command[0]?.split(/:? /)[0] ?? "") || "unknown_service";
  const given = pairsIn("OTEL_RESOURCE_ATTRIBUTES");
  return plainAttributes({
    "host.name": run.host,
    "process.pid": pid,
    "process.command_args": own?.command,
    ...given,
    "service.name": process.env.OTEL_SERVICE_NAME || (given["service.name"] ?? program),
  }).slice(1);
}

class BatchWriter {
  readonly #out = new ByteWriter();
  readonly #openings = new RecentCache<number, Literal>(MOST_RESOURCES_KEPT);
  #count = 0;
  #pid = 0;

  constructor(
    private readonly signal: Signal,
    private readonly run: RunNote,
    private readonly sink: BatchSink,
  ) {}

  /** Gives where to write the next item. */
  open(pid: number): ByteWriter {
    const out = this.#out;
    if (out.length >= BATCH_BYTES) this.flush();
    const isFirst = this.#count++ === 0;
    if (!isFirst && pid === this.#pid) return (out.literal(PART.comma), out);
    const { resources, scopes, items } = MEMBERS[this.signal];
    const opening = (): Literal =>
      new Literal(
        `{"resource":{"attributes":[${resourceOf(this.run, pid)}]},"${scopes}":[{"scope":{"name":"tracepin"},"${items}":[`,
      );
    out.text(isFirst ? `{"${resources}":[` : "]}]},");
    out.literal(cached(this.#openings, (this.#pid = pid), opening));
    return out;
  }

  flush(): void {
    if (this.#count === 0) return;
    this.#out.text("]}]}]}\n");
    this.sink.take({ signal: this.signal, count: this.#count, bytes: this.#out.lend() });
    this.#count = 0;
  }
}

/** By byte, its two digits as a little-endian number. */
const HEX_PAIRS = Uint16Array.from({ length: 256 }, (_, byte) =>
  Buffer.from(byte.toString(16).padStart(2, "0")).readUInt16LE(),
);
/** Odd, so that no two numbers have the same product. */
const SCATTERING = 0x9e3779b1;

function writeHalf(out: ByteWriter, half: number): void {
  const at = out.reserve(2 * HALF_WORD);
  const { view } = out;
  for (let index = 0; index < HALF_WORD; index++, half >>= 8)
    view.setUint16(at + 2 * index, HEX_PAIRS[half & 0xff]!, true);
}

/** The same run always gives the same ids. Samplers take an id's last bytes to be random, so numbers are scattered. */
class Ids {
  readonly #traceOpening: Literal;
  readonly #salt: readonly [number, number];

  constructor({ host, pid, started }: RunNote) {
    const digest = createHash("sha256").update(`${host} ${pid} ${started}`).digest();
    this.#traceOpening = new Literal(`"traceId":"${digest.toString("hex", 0, 2 * HALF_WORD)}`);
    this.#salt = [digest.readInt32LE(2 * HALF_WORD), digest.readInt32LE(3 * HALF_WORD)];
  }

  write(out: ByteWriter, number: number): void {
    const low = Math.imul(number | 0, SCATTERING) ^ this.#salt[0];
    writeHalf(out, Math.imul(low ^ (number / HALF_RANGE), SCATTERING) ^ this.#salt[1]);
    writeHalf(out, low);
  }

  /** Each outermost call is a trace. The last quote is left open. */
  writeBoth(out: ByteWriter, { number, root }: Span): void {
    out.literal(this.#traceOpening);
    this.write(out, root);
    out.literal(PART.spanId);
    this.write(out, number);
  }
}

class Span {
  readonly root: number;
  /** These are undefined where it has no entry. */
  place: Place | undefined = undefined;
  attributes: Buffer | undefined = undefined;
  truncated = NOTHING;

  /** `parent` is the innermost span around it that is known to be written. */
  constructor(
    readonly number: number,
    readonly parent: Span | undefined,
    readonly isChosen: boolean,
    readonly start: number,
  ) {
    this.root = parent?.root ?? number;
  }
}

/** What every snapshot at one place has alike. */
interface Place {
  readonly name: Literal;
  readonly attributes: Literal;
  readonly keys: AttributeKey;
  readonly names: ReadonlySet<string>;
}

const integerAttribute = (key: string): Literal => new Literal(`"}},{"key":"${key}","value":{"intValue":"`);
const PART = {
  spanId: new Literal('","spanId":"'),
  parent: new Literal('","parentSpanId":"'),
  start: new Literal(`","kind":${SPAN_KIND_INTERNAL},"startTimeUnixNano":"`),
  end: new Literal('","endTimeUnixNano":"'),
  name: new Literal('","name":'),
  time: new Literal(`{"severityNumber":${SEVERITY_INFO},"timeUnixNano":"`),
  body: new Literal('","body":{"stringValue":'),
  thread: new Literal(',"attributes":[{"key":"thread.id","value":{"intValue":"'),
  task: integerAttribute("tracepin.task"),
  frame: integerAttribute("tracepin.frame"),
  integerEnd: new Literal('"}}'),
  comma: new Literal(","),
  itemEnd: new Literal("]}"),
};
const DURATION = "$duration";
const NOTHING: readonly string[] = [];

export class OtlpEncoder implements CallVisitor<Span> {
  readonly #spans: BatchWriter;
  readonly #logs: BatchWriter;
  readonly #ids: Ids;
  /** The wall clock at the run's time 0. */
  readonly #origin: { readonly seconds: number; readonly nanoseconds: number };
  /** For the values of a return that have the names of its entry's. */
  readonly #returnKeys = new AttributeKey("return");
  #spanCount = 0;

  constructor(
    private readonly snapshots: Snapshots,
    private readonly sink: BatchSink,
  ) {
    const { run } = snapshots;
    this.#spans = new BatchWriter("spans", run, sink);
    this.#logs = new BatchWriter("logs", run, sink);
    this.#ids = new Ids(run);
    const msASecond = NS_A_SECOND / NS_A_MS;
    const seconds = Math.floor(run.started / msASecond);
    this.#origin = { seconds, nanoseconds: Math.round((run.started - seconds * msASecond) * NS_A_MS) };
  }

  enter(call: Call<Span>, hit: Hit | undefined): void {
    const around = chosenIn(call.parent);
    if (call.site.function.returns === "none") return void ((call.tag = around), hit && this.point(hit, call));
    const isChosen = this.snapshots.isWhole || this.snapshots.has(hit);
    const span = (call.tag = new Span(++this.#spanCount, around, isChosen, call.start));
    if (!hit || this.sink.isFull) return;
    const machine = this.snapshots.machineAt(hit);
    const place = (span.place = this.#placeOf(machine.hitPlace));
    span.attributes = bytesOf((out) => void (span.truncated = this.#writeValues(out, machine, place, true)));
  }

  leave(call: Call<Span>, hit: Hit | undefined): void {
    const span = call.tag!;
    if (call.site.function.returns === "none" || !(span.isChosen || this.snapshots.has(hit))) return;
    const hasEntry = call.entryFrame !== NO_FRAME;
    if (this.sink.isFull || (hasEntry && !span.attributes)) return this.sink.drop?.("spans", 1);
    const machine = hit && this.snapshots.machineAt(hit);
    const atReturn = machine && this.#placeOf(machine.hitPlace);
    const place = span.place ?? atReturn;
    const out = this.#spans.open(call.thread.pid);
    out.text("{");
    this.#ids.writeBoth(out, span);
    if (span.parent) {
      out.literal(PART.parent);
      this.#ids.write(out, span.parent.number);
    }
    this.#writeTime(out, PART.start, span.start);
    this.#writeTime(out, PART.end, Math.max(span.start, call.end));
    out.literal(PART.name);
    if (place) out.literal(place.name);
    else writeString(out, call.site.function.name);
    this.#writeOrigin(out, call.tid, call.thread.lane, hasEntry ? call.entryFrame : call.returnFrame, place);
    if (span.attributes) out.bytes(span.attributes);
    const truncated = atReturn ? this.#writeValues(out, machine, atReturn, true, span.place) : NOTHING;
    if (Number.isNaN(call.duration)) {
      const doubt = call.returnFrame === NO_FRAME ? "no return was recorded" : "it began before the run";
      out.text(plainAttributes({ "tracepin.incomplete": doubt }));
    }
    closeItem(out, span.truncated.length > 0 ? [...span.truncated, ...truncated] : truncated);
  }

  point(hit: Hit, within: Call<Span> | undefined): void {
    if (!this.snapshots.has(hit)) return;
    if (this.sink.isFull) return this.sink.drop?.("logs", 1);
    this.log(this.snapshots.machineAt(hit), chosenIn(within));
  }

  log(machine: Machine, span?: Span): void {
    const { pid, tid, time, goroutine, number } = machine;
    const place = this.#placeOf(machine.hitPlace);
    const out = this.#logs.open(pid);
    this.#writeTime(out, PART.time, time);
    if (span) {
      out.text('",');
      this.#ids.writeBoth(out, span);
    }
    out.literal(PART.body);
    const line = printfLineAt(machine);
    if (line === undefined) out.literal(place.name);
    else writeString(out, line);
    out.text("}");
    this.#writeOrigin(out, tid, laneOf(goroutine, tid), number, place);
    closeItem(out, this.#writeValues(out, machine, place, false));
  }

  flush(): void {
    this.#spans.flush();
    this.#logs.flush();
  }

  readonly #placeOf = onceEachInRuns((place: HitPlace): Place => {
    const { position, probe } = place;
    const attributes = plainAttributes({
      "code.function.name": position.function,
      "code.file.path": position.file,
      "code.line.number": position.line,
      "tracepin.tracepoint": probe.tracepoint,
    });
    return {
      name: new Literal(quoted(eventName(this.snapshots.catalogue, place))),
      attributes: new Literal(attributes),
      keys: new AttributeKey(),
      names: new Set(probe.collection.collected.map(({ name }) => name)),
    };
  });

  #writeTime(out: ByteWriter, opening: Literal, time: number): void {
    const nanoseconds = this.#origin.nanoseconds + Math.round(time);
    const seconds = Math.floor(nanoseconds / NS_A_SECOND);
    out.literal(opening);
    out.decimal(this.#origin.seconds + seconds);
    out.nineDigits((nanoseconds - seconds * NS_A_SECOND) | 0);
  }

  /** Opens the attributes. */
  #writeOrigin(out: ByteWriter, tid: number, lane: number, frame: number, place: Place | undefined): void {
    out.literal(PART.thread);
    out.decimal(tid);
    if (isGoroutineLane(lane) && taskOfLane(lane)) {
      out.literal(PART.task);
      out.decimal(taskOfLane(lane));
    }
    if (frame !== NO_FRAME) {
      out.literal(PART.frame);
      out.decimal(frame);
    }
    out.literal(PART.integerEnd);
    if (place) out.literal(place.attributes);
  }

  /** Gives the paths of the values that were cut. A span has its duration already. */
  #writeValues(out: ByteWriter, machine: Machine, { keys }: Place, isSpan: boolean, entry?: Place): readonly string[] {
    const readings = readingsAt(machine);
    let isCut = false;
    for (let index = 0; index < readings.length; index++) {
      const named = readings[index]!;
      if (isSpan && named[0] === DURATION) continue;
      const key = (entry?.names.has(named[0]) ? this.#returnKeys : keys).member(named[0], index);
      isCut = writeAttribute(out, key, named[1]) || isCut;
    }
    return isCut ? truncatedIn(readings) : NOTHING;
  }
}

function chosenIn(call: Call<Span> | undefined): Span | undefined {
  return call?.tag?.isChosen ? call.tag : call?.tag?.parent;
}

function closeItem(out: ByteWriter, truncated: readonly string[]): void {
  if (truncated.length > 0) out.text(plainAttributes({ "tracepin.truncated": truncated }));
  out.literal(PART.itemEnd);
}
