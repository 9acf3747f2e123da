// The server's side of a run: an ordinary session, whose planner and trace are the client's.

import { closeSync, existsSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { crc32, deflateRawSync } from "node:zlib";
import type { TracepinError } from "../model/error.js";
import { once } from "../model/memo.js";
import { attach, launch, type StartOptions } from "../start.js";
import { flatten } from "../system/flat-graph.js";
import { collectYoungGarbage, leaveUnoptimised } from "../system/v8-flags.js";
import type { TailSize } from "../trace/circular-tail.js";
import type { EndNote } from "../trace/notes.js";
import { readAt } from "../trace/trace-file.js";
import { CircularTrace, type TraceStore } from "../trace/trace-store.js";
import type { TraceWriter, WrittenChunk } from "../trace/trace-writer.js";
import { driftOfProbes } from "../tracer/buffer/clock.js";
import type { Row } from "../tracer/buffer/tables.js";
import type { BreakpointHooks } from "../tracer/install/breakpoints.js";
import type { Sampler, SamplerHost, SampleNames, Sampling, ThreadStart } from "../tracer/sampler.js";
import type { LaunchedSession, Session } from "../tracer/session.js";
import type { Ended, RunOrder, ServerChannel } from "./protocol.js";
import type { ServerPlanner } from "./server-planner.js";
import { HostStreams } from "./streams.js";

/** While the client has yet to deal with this much, the shared buffer is left to fill instead. */
const MOST_UNTAKEN = 4 << 20;
const SENT_BETWEEN_COLLECTIONS = 1 << 20;
const FETCHED_AT_ONCE = 1 << 20;
const TEND_MS = 250;
const FASTEST = { level: 1 };

/** A sampler is a tool's, and so is given by whoever starts the server. */
export type StartSampler = (
  plan: never,
  host: SamplerHost,
  onThreadStart: (start: ThreadStart) => void,
) => Sampler & SampleNames;

/** Sends the client each chunk. */
class SentTrace implements TraceStore {
  readonly failure: TracepinError | undefined;
  keptEarlier = false;
  #sent = 0;
  #taken = 0;
  #collectedAt = 0;

  constructor(private readonly channel: ServerChannel) {
    channel.serve({ taken: (bytes) => void (this.#taken = bytes) });
  }

  get isCongested(): boolean {
    return this.channel.isOpen && this.#sent - this.#taken > MOST_UNTAKEN;
  }

  begin(): void {}

  write(chunk: WrittenChunk): void {
    const { kind, payload } = chunk;
    const probes = chunk.kind === "NOTE" && chunk.note.note === "probes" ? chunk.note : undefined;
    const note = probes && payload.length === 0 ? flatten(probes) : undefined;
    this.channel.notify("chunk", { kind, payload, note, recordBytes: chunk.kind === "SNAP" ? chunk.recordBytes : 0 });
    this.#sent += payload.length;
    if (this.#sent - this.#collectedAt < SENT_BETWEEN_COLLECTIONS) return;
    this.#collectedAt = this.#sent;
    collectYoungGarbage();
  }

  summarize(_: TraceWriter, end: EndNote): EndNote {
    return end;
  }

  async save(ticket: string, _: TraceWriter, end: EndNote): Promise<EndNote> {
    await this.channel.call("saveSoFar", ticket, end);
    return end;
  }

  async finish(_: TraceWriter, end: EndNote): Promise<EndNote> {
    this.keptEarlier = await this.channel.call("finish", end);
    return end;
  }

  async abandon(): Promise<void> {}
}

/** The tail stays on the host, so that a flight recorder costs the network nothing. Snapshots are sent only to a live reader. */
class HostTail extends CircularTrace {
  sendsSnapshots = false;

  constructor(
    path: string | undefined,
    size: TailSize,
    private readonly sent: SentTrace,
  ) {
    super(path, size);
  }

  override get isCongested(): boolean {
    return this.sent.isCongested;
  }

  override write(chunk: WrittenChunk): void {
    super.write(chunk);
    if (chunk.kind === "NOTE" || this.sendsSnapshots) this.sent.write(chunk);
  }
}

export class ServedRun {
  /** Set once it is armed. */
  #session: Session | LaunchedSession | undefined;
  #tail: HostTail | undefined;
  #sampler: (Sampler & SampleNames) | undefined;
  #streams: HostStreams | undefined;
  /** Those of one-shot breakpoints, while the buffer is open. */
  #bits: Uint8Array | undefined;
  #sentBits: number | undefined;
  #sentWarnings = 0;
  #rows: Row[] = [];
  #folder: string | undefined;
  #ended: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly channel: ServerChannel,
    private readonly planner: ServerPlanner,
    private readonly startSampler: StartSampler,
  ) {
    channel.serve({ run: (order) => (this.#ended = this.#run(order)) as Promise<Ended> });
  }

  /** Once the client has gone: ends the run, and waits for a launched program, which would die with its streams. */
  async close(): Promise<void> {
    void this.#session?.stop().catch(() => undefined);
    await this.#ended.catch(() => undefined);
    const keepsTrace = this.#folder !== undefined && existsSync(this.#pathOf(undefined));
    if (this.#folder && !keepsTrace) rmSync(this.#folder, { recursive: true, force: true });
    if (this.#session && "exitStatus" in this.#session) await this.#session.exitStatus();
  }

  async #run(order: RunOrder): Promise<Ended> {
    const { channel } = this;
    const session = (this.#session = await this.#start(order));
    this.#serve(session);
    channel.isWatching = true;
    const timer = setInterval(() => this.#sendNews(), TEND_MS);
    try {
      const { pids, sites, epoch } = session;
      this.#sendNews();
      // No turn of the event loop has passed, so the run has not begun to record, and a launched program is still held.
      const isLive = channel.callAtRest("armed", { pids, sites, epoch, now: process.hrtime.bigint() });
      if (this.#tail) this.#tail.sendsSnapshots = isLive;
      for await (const { payload } of isLive || !this.#tail ? session.batches() : [])
        if (!payload) channel.notify("reached", session.time, driftOfProbes());
      return { info: await session.finished, drops: session.tables.drops };
    } finally {
      await session.stop().catch(() => undefined);
      clearInterval(timer);
      channel.isWatching = false;
      this.#sendNews();
    }
  }

  async #start(order: RunOrder): Promise<Session | LaunchedSession> {
    const { channel, planner } = this;
    const { target, breakpointBytes, sampling } = order;
    if (!sampling && order.options.within === undefined) leaveUnoptimised();
    const options: StartOptions = {
      ...order.options,
      planner,
      openStore: (_, size) => {
        const sent = new SentTrace(channel);
        const path = size && order.hasOutput ? this.#pathOf(undefined) : undefined;
        if (path) channel.notify("keepsTraceAt", path);
        return size ? (this.#tail = new HostTail(path, size, sent)) : sent;
      },
      tableSizes: order.hasTables ? once(() => channel.callBlocking("tableSizes")) : undefined,
      breakpointHooks: breakpointBytes === undefined ? undefined : this.#breakpointHooks(breakpointBytes),
      sampling: sampling && this.#sampling(sampling),
    };
    if ("processes" in target) return attach(target.processes, options);
    const streams = (this.#streams = new HostStreams(channel));
    return launch(target.command, { ...options, streams: streams.descriptors }).finally(() => streams.closeEnds());
  }

  #serve(session: Session | LaunchedSession): void {
    const withNews = <T>(work: Promise<T>): Promise<T> => work.finally(() => this.#sendNews());
    this.channel.serve({
      stop: () => void session.stop().catch(() => undefined),
      status: () => (this.#sendNews(), session.status()),
      addAll: (specs, deleted) => withNews(session.addAll(specs, deleted)),
      change: (verb, number) => withNews(session[verb](number)),
      save: (ticket) => session.save(this.#tail ? this.#pathOf(ticket) : ticket),
      readTrace: (ticket, offset) => this.#readTrace(ticket, offset),
      traces: (pid) => session.traces(pid),
      nameOf: (space) => session.nameOf(space),
      memoryIn: (space) => session.memoryIn(space),
      getState: (name) => session.state.get(name),
      setState: (name, value) => session.state.set(name, value),
      sendRows: () => void (session.tables.onRow = (row) => this.#takeRow(row)),
      takeRows: () => (session.tables.takeRows(), this.#sendRows(), session.tables.drops),
      sampledName: (space) => this.#sampler?.nameOf(space),
      sampledSymbol: (space, address) => this.#sampler?.symbolAt(space, address),
      exitStatus: async () => {
        const status = await (session as LaunchedSession).exitStatus();
        await this.#streams!.flush();
        return status;
      },
      signal: (signal) => (session as LaunchedSession).signal(signal),
    });
  }

  #sampling({ texts, plan }: NonNullable<RunOrder["sampling"]>): Sampling {
    const start = (host: SamplerHost): Sampler => {
      const onThreadStart = (thread: ThreadStart): void => this.channel.notify("threadStarted", thread);
      const nameElsewhere: SamplerHost["nameElsewhere"] = (positions) => this.planner.nameLater(positions);
      return (this.#sampler = this.startSampler(plan as never, { ...host, nameElsewhere }, onThreadStart));
    };
    return { texts, plan, start };
  }

  #breakpointHooks(bytes: number): BreakpointHooks {
    return {
      bytes,
      begin: (buffer) => void (this.#bits = buffer.tripped),
      take: (tripped) => {
        this.#sendBits(tripped);
        this.#bits = undefined;
      },
      finish: () => Promise.resolve(),
      save: (tripped) => Promise.resolve(this.#sendBits(tripped)),
    };
  }

  #sendBits(bits: Uint8Array): void {
    const checksum = crc32(bits);
    if (checksum !== this.#sentBits) this.channel.notify("tripped", deflateRawSync(bits, FASTEST));
    this.#sentBits = checksum;
  }

  #takeRow({ bytes, key, totals, end, ...row }: Row): void {
    const copy = Buffer.from(bytes.subarray(key, end));
    if (this.#rows.push({ ...row, bytes: copy, key: 0, totals: totals - key, end: copy.length }) === 1)
      queueMicrotask(() => this.#sendRows());
  }

  #sendRows(): void {
    if (this.#rows.length > 0) this.channel.notify("rows", this.#rows.splice(0));
  }

  #sendNews(): void {
    const { warnings } = this.#session!;
    if (warnings.length > this.#sentWarnings) this.channel.notify("warned", warnings.slice(this.#sentWarnings));
    this.#sentWarnings = warnings.length;
    if (this.#bits) this.#sendBits(this.#bits);
  }

  #pathOf(ticket: string | undefined): string {
    this.#folder ??= mkdtempSync(join(tmpdir(), "tracepin-"));
    return join(this.#folder, ticket === undefined ? "trace.tpin" : `saved-${Number(ticket)}.tpin`);
  }

  #readTrace(ticket: string | undefined, offset: number): Buffer {
    const path = this.#pathOf(ticket);
    const descriptor = openSync(path, "r");
    const piece = readAt(descriptor, offset, FETCHED_AT_ONCE);
    closeSync(descriptor);
    collectYoungGarbage();
    if (piece.length === 0) rmSync(path);
    return piece;
  }
}
