// Chrome's Trace Event Format, in its JSON object form.

import type { Piece } from "../../command/output-file.js";
import { NS_IN } from "../../model/time.js";
import { AS_TEXT, JsonConversion } from "../../trace/values/snapshot.js";
import type { ExportSource } from "./source.js";
import { type TimelineEvent, type TimelineWriter, type Track, writeTimeline } from "./timeline.js";

/** More than any real thread's id. The format has no other tracks than threads. */
const FIRST_MADE_UP_TID = 1 << 24;

const text = AS_TEXT.plain;
const microseconds = (nanoseconds: number): number => nanoseconds / NS_IN.us;
const idsOf = ({ pid, tid, name, index }: Track): string =>
  `"pid":${pid},"tid":${name ? FIRST_MADE_UP_TID + index : tid}`;

function argumentsOf(values: TimelineEvent["values"]): string {
  const conversion = new JsonConversion(AS_TEXT);
  return AS_TEXT.object(values.map(([name, reading]) => [name, conversion.convert(reading, name)]));
}

class ChromeWriter implements TimelineWriter {
  readonly #events: string[] = [];
  readonly #pids = new Set<number>();
  #separator = "";

  constructor(private readonly source: ExportSource) {
    const { pid } = source.file.catalogue.run;
    for (const { time, name } of source.losses) {
      this.#events.push(`{"ph":"i","s":"g","name":${text(name)},"pid":${pid},"tid":${pid},"ts":${microseconds(time)}}`);
    }
  }

  track(track: Track): void {
    const name = (kind: string, name: string): void =>
      void this.#events.push(`{"ph":"M","name":"${kind}",${idsOf(track)},"args":{"name":${text(name)}}}`);
    if (!this.#pids.has(track.pid)) name("process_name", this.source.processName(track.pid));
    this.#pids.add(track.pid);
    const own = track.name ?? this.source.file.catalogue.threadNames.get(track.tid);
    if (own) name("thread_name", own);
  }

  /** A slice is one event, at its end. */
  begin(): void {}

  end(event: TimelineEvent, begin: TimelineEvent): void {
    const atEntry = new Set(begin.values.map(([name]) => name));
    const nameOf = (name: string): string => (atEntry.has(name) ? `${name} (at return)` : name);
    const values = [...begin.values, ...event.values.map(([name, reading]) => [nameOf(name), reading] as const)];
    this.#add(`"ph":"X","dur":${microseconds(event.time - begin.time)}`, { ...begin, values });
  }

  instant(event: TimelineEvent): void {
    this.#add(`"ph":"i","s":"t"`, event);
  }

  counter(pid: number, name: string, time: number, value: number): void {
    const ts = microseconds(time);
    this.#events.push(`{"ph":"C","name":${text(name)},"pid":${pid},"ts":${ts},"args":{"value":${value}}}`);
  }

  take(): Piece {
    if (this.#events.length === 0) return "";
    const piece = `${this.#separator}\n${this.#events.splice(0).join(",\n")}`;
    this.#separator = ",";
    return piece;
  }

  #add(kind: string, { name, track, time, values }: TimelineEvent): void {
    const head = `${kind},"name":${text(name)},"cat":"tracepin",${idsOf(track)}`;
    this.#events.push(`{${head},"ts":${microseconds(time)},"args":${argumentsOf(values)}}`);
  }
}

export function* exportChrome(source: ExportSource): Generator<Piece> {
  yield `{"displayTimeUnit":"ns","traceEvents":[`;
  yield* writeTimeline(source, new ChromeWriter(source));
  yield "\n]}\n";
}
