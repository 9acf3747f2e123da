// The trace of a remote run, as its chunks come to the client: the file, the catalogue, and the snapshots for a live reader.

import { unflatten } from "../system/flat-graph.js";
import { Catalogue } from "../trace/catalogue.js";
import { PREAMBLE_SIZE } from "../trace/chunk.js";
import { isWorthKeeping } from "../trace/earlier-file.js";
import type { TraceInfo } from "../trace/info.js";
import { LiveFrames } from "../trace/live-frames.js";
import type { EndNote, Note } from "../trace/notes.js";
import { TraceOutput } from "../trace/output-file.js";
import { decodeNote } from "../trace/schema.js";
import { type Destination, openCopy, StreamedTrace, writeWhole } from "../trace/trace-store.js";
import type { ClientChannel, SentChunk } from "./protocol.js";

const ACKNOWLEDGE_MS = 5;
const NOTHING_LAZY = { lazy: new Set<string>() };

export class ClientTrace {
  /** Set by the first chunk. */
  catalogue!: Catalogue;
  live: LiveFrames | undefined;
  /** Where the host has a circular trace. */
  pathOnHost: string | undefined;
  onFailure: () => void = () => undefined;
  /** Absent for a circular trace, which comes whole at the end. */
  readonly #streamed: StreamedTrace | undefined;
  readonly #output: TraceOutput | undefined;
  /** By ticket. The server never names a file of the client's. */
  readonly #saves = new Map<string, string>();
  #tickets = 0;
  #received = 0;
  #timer: NodeJS.Timeout | undefined;

  /** The file is opened at once, so that a bad place shows up before the process is touched. */
  constructor(
    private readonly channel: ClientChannel,
    private readonly destination: Destination,
    isCircular: boolean,
  ) {
    this.#output = destination === undefined ? undefined : new TraceOutput(destination);
    this.#streamed = isCircular ? undefined : new StreamedTrace(this.#output);
    this.live = destination === undefined ? new LiveFrames() : undefined;
    channel.serve({
      chunk: (chunk) => this.#take(chunk),
      keepsTraceAt: (path) => void (this.pathOnHost = path),
      saveSoFar: async (ticket, end) => void (await this.#streamed!.save(this.#saves.get(ticket)!, undefined, end)),
      finish: (end) => this.#finish(end),
    });
  }

  /** Once the run is armed. */
  begin(): void {
    this.#streamed?.begin();
  }

  async save(path: string): Promise<TraceInfo> {
    const ticket = String(++this.#tickets);
    this.#saves.set(ticket, path);
    const info = await this.channel.call("save", ticket).finally(() => this.#saves.delete(ticket));
    if (!this.#streamed) await writeWhole(openCopy(path, info.frames === 0), [this.#fetch(ticket)]);
    return info;
  }

  /** At the end of a circular run. Says whether the file that had the trace's name was left there. */
  async fetchTail({ frames }: TraceInfo): Promise<boolean> {
    const { destination } = this;
    if (this.#streamed || !this.#output) return false;
    const keepsEarlier = frames === 0 && typeof destination === "string" && isWorthKeeping(destination);
    // The host removes its file once that has been read to the end.
    if (keepsEarlier) for await (const piece of this.#fetch(undefined)) void piece;
    else await writeWhole(this.#output, [this.#fetch(undefined)]);
    this.pathOnHost = undefined;
    return keepsEarlier;
  }

  /** However the run has ended. What has come is then in the file. */
  async close(): Promise<void> {
    clearTimeout(this.#timer);
    this.live?.end();
    await this.#output?.close();
  }

  #take({ kind, payload, recordBytes, note: whole }: SentChunk): void {
    if (kind === "NOTE") {
      const note = whole ? unflatten<Note>(whole, NOTHING_LAZY) : decodeNote(payload);
      if (note?.note === "run") this.catalogue = new Catalogue(note);
      else if (note) this.catalogue.absorb(note);
    } else {
      this.live?.push({ payload, recordBytes });
    }
    this.#streamed?.write({ kind, payload });
    this.#received += payload.length;
    this.#acknowledgeSoon();
  }

  /** The server sends only so much that has not been acknowledged. */
  #acknowledgeSoon(): void {
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      if (this.#streamed?.failure) this.onFailure();
      if (this.#streamed?.isCongested || this.live?.isCongested) this.#acknowledgeSoon();
      else this.channel.notify("taken", this.#received);
    }, ACKNOWLEDGE_MS);
  }

  async #finish(end: EndNote): Promise<boolean> {
    const store = this.#streamed!;
    await store.finish(undefined, end);
    if (store.failure) throw store.failure;
    return store.keptEarlier;
  }

  async *#fetch(ticket: string | undefined): AsyncGenerator<Buffer> {
    let offset = PREAMBLE_SIZE;
    for (let piece; (piece = await this.channel.call("readTrace", ticket, offset)).length > 0; offset += piece.length)
      yield piece;
  }
}
