// Chrome's Trace Event Format, in its JSON object form.

import type { Piece } from "../../command/output-file.js";
import { bytesOf, ByteWriter, codeOf, Literal } from "../../model/byte-writer.js";
import { cached } from "../../model/memo.js";
import { NS_IN } from "../../model/time.js";
import { AS_TEXT, writeObject } from "../../trace/values/json.js";
import type { NamedReading } from "../../trace/values/reading.js";
import type { ExportSource } from "./source.js";
import { type TimelineEvent, type TimelineWriter, type Track, writeTimeline } from "./timeline.js";

/** More than any real thread's id. The format has no other tracks than threads. */
const FIRST_MADE_UP_TID = 1 << 24;

const [SLICE, INSTANT] = [new Literal(',\n{"ph":"X","dur":'), new Literal(',\n{"ph":"i","s":"t"')];
const [ARGUMENTS, END] = [new Literal(',"args":'), codeOf("}")];
const COMMA = codeOf(",");

const text = AS_TEXT.plain;
const microseconds = (nanoseconds: number): number => nanoseconds / NS_IN.us;
const idsOf = ({ pid, tid, name, index }: Track): string =>
  `"pid":${pid},"tid":${name ? FIRST_MADE_UP_TID + index : tid}`;

class ChromeWriter implements TimelineWriter {
  readonly #out = new ByteWriter();
  /** By track: what its events have between their name and their time, and the values of its open slices as JSON. */
  readonly #tracks: { readonly middle: Literal; readonly open: Buffer[] }[] = [];
  readonly #pids = new Set<number>();
  readonly #names = new Map<string, Literal>();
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
    this.#tracks[track.index]!.open.push(bytesOf((out) => writeObject(out, values)));
  }

  end(event: TimelineEvent, begin: TimelineEvent): void {
    const atEntry = this.#tracks[begin.track.index]!.open.pop()!;
    const out = this.#out;
    out.literal(SLICE);
    out.decimal(microseconds(event.time - begin.time));
    this.#describe(begin);
    if (begin.values.length === 0) writeObject(out, event.values);
    else out.bytes(atEntry);
    if (begin.values.length > 0 && event.values.length > 0) {
      const atReturn = event.values.map((named): NamedReading =>
        begin.values.some((other) => other[0] === named[0]) ? [`${named[0]} (at return)`, named[1]] : named,
      );
      // The two objects become one, with a comma in place of the braces between them.
      const between = --out.length;
      writeObject(out, atReturn);
      out.buffer[between] = COMMA;
    }
    out.byte(END);
  }

  instant(event: TimelineEvent): void {
    this.#out.literal(INSTANT);
    this.#describe(event);
    writeObject(this.#out, event.values);
    this.#out.byte(END);
  }

  counter(pid: number, name: string, time: number, value: number): void {
    const ts = microseconds(time);
    this.#start(`{"ph":"C","name":${text(name)},"pid":${pid},"ts":${ts},"args":{"value":${value}}}`);
  }

  take(): Piece {
    return this.#out.lend();
  }

  /** A slice or an instant is never the first event, since its process has been named. */
  #start(json: string): void {
    this.#out.text(this.#separator + json);
    this.#separator = ",\n";
  }

  #nameLiteral(name: string): Literal {
    return this.#names.get(name) ?? cached(this.#names, name, () => new Literal(`,"name":${text(name)}`));
  }

  /** Up to its values. */
  #describe({ name, track, time }: TimelineEvent): void {
    const out = this.#out;
    out.literal(this.#nameLiteral(name));
    out.literal(this.#tracks[track.index]!.middle);
    out.decimal(microseconds(time));
    out.literal(ARGUMENTS);
  }
}

export function* exportChrome(source: ExportSource): Generator<Piece> {
  yield `{"displayTimeUnit":"ns","traceEvents":[`;
  yield* writeTimeline(source, new ChromeWriter(source));
  yield "\n]}\n";
}
