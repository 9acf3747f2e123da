// Chrome's Trace Event Format, in its JSON object form.

import type { Piece } from "../../command/output-file.js";
import { ByteWriter, Literal } from "../../model/byte-writer.js";
import { NS_IN } from "../../model/time.js";
import { AS_TEXT, writeObject, writeString } from "../../trace/values/json.js";
import { allLasting, type NamedReading } from "../../trace/values/reading.js";
import type { ExportSource } from "./source.js";
import { type TimelineEvent, type TimelineWriter, type Track, writeTimeline } from "./timeline.js";

/** More than any real thread's id. The format has no other tracks than threads. */
const FIRST_MADE_UP_TID = 1 << 24;

const [SLICE, INSTANT] = [new Literal('{"ph":"X","dur":'), new Literal('{"ph":"i","s":"t"')];
const [NAME, ARGUMENTS, END] = [new Literal(',"name":'), new Literal(',"args":'), new Literal("}")];

const text = AS_TEXT.plain;
const microseconds = (nanoseconds: number): number => nanoseconds / NS_IN.us;
const idsOf = ({ pid, tid, name, index }: Track): string =>
  `"pid":${pid},"tid":${name ? FIRST_MADE_UP_TID + index : tid}`;

class ChromeWriter implements TimelineWriter {
  readonly #out = new ByteWriter();
  /** By track: what its events have between their name and their time, and the values of its open slices. */
  readonly #tracks: { readonly middle: Literal; readonly open: NamedReading[][] }[] = [];
  readonly #pids = new Set<number>();
  #separator = "\n";

  constructor(private readonly source: ExportSource) {
    const { pid } = source.file.catalogue.run;
    for (const { time, name } of source.losses) {
      this.#start(`{"ph":"i","s":"g","name":${text(name)},"pid":${pid},"tid":${pid},"ts":${microseconds(time)}}`);
    }
  }

  track(track: Track): void {
    this.#tracks[track.index] = { middle: new Literal(`,"cat":"tracepin",${idsOf(track)},"ts":`), open: [] };
    const name = (kind: string, name: string): void =>
      this.#start(`{"ph":"M","name":"${kind}",${idsOf(track)},"args":{"name":${text(name)}}}`);
    if (!this.#pids.has(track.pid)) name("process_name", this.source.processName(track.pid));
    this.#pids.add(track.pid);
    const own = track.name ?? this.source.file.catalogue.threadNames.get(track.tid);
    if (own) name("thread_name", own);
  }

  /** A slice is one event, at its end. */
  begin({ track, values }: TimelineEvent): void {
    this.#tracks[track.index]!.open.push(allLasting(values));
  }

  end(event: TimelineEvent, begin: TimelineEvent): void {
    const atEntry = this.#tracks[begin.track.index]!.open.pop()!;
    const atReturn = event.values.map((named): NamedReading =>
      atEntry.some((other) => other[0] === named[0]) ? [`${named[0]} (at return)`, named[1]] : named,
    );
    this.#start(SLICE);
    this.#out.decimal(microseconds(event.time - begin.time));
    this.#finish(begin, atEntry.concat(atReturn));
  }

  instant(event: TimelineEvent): void {
    this.#start(INSTANT);
    this.#finish(event, event.values);
  }

  counter(pid: number, name: string, time: number, value: number): void {
    const ts = microseconds(time);
    this.#start(`{"ph":"C","name":${text(name)},"pid":${pid},"ts":${ts},"args":{"value":${value}}}`);
  }

  take(): Piece {
    return this.#out.lend();
  }

  #start(json: string | Literal): void {
    this.#out.text(this.#separator);
    if (typeof json === "string") this.#out.text(json);
    else this.#out.literal(json);
    this.#separator = ",\n";
  }

  #finish({ name, track, time }: TimelineEvent, values: readonly NamedReading[]): void {
    const out = this.#out;
    out.literal(NAME);
    writeString(out, name);
    out.literal(this.#tracks[track.index]!.middle);
    out.decimal(microseconds(time));
    out.literal(ARGUMENTS);
    writeObject(out, values);
    out.literal(END);
  }
}

export function* exportChrome(source: ExportSource): Generator<Piece> {
  yield `{"displayTimeUnit":"ns","traceEvents":[`;
  yield* writeTimeline(source, new ChromeWriter(source));
  yield "\n]}\n";
}
