// A run on a process that the editor has attached to. It is a flight recorder, whose hits are read as they arrive.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Writable } from "node:stream";
import { useHost } from "../../command/machine.js";
import { runSession } from "../../command/running.js";
import { processesText, whyOff } from "../../command/run-words.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import { count } from "../../model/words.js";
import type { ConnectOptions } from "../../remote/connect.js";
import { cannotSpool } from "../../trace/errors.js";
import type { TraceInfo, TracepointInfo } from "../../trace/info.js";
import { Spool } from "../../trace/spool.js";
import { TraceFile } from "../../trace/trace-file.js";
import { ChunkRows } from "../../trace/unpack.js";
import { machineOver } from "../../trace/values/machine.js";
import { Sources } from "../../trace/values/sources.js";
import type { Session } from "../../tracer/session.js";
import type { Attach } from "./arguments.js";
import { Files, type LineValues, type Requested } from "./breakpoints.js";
import { errors } from "./errors.js";
import { logLine, textBeside } from "./line-values.js";
import { type Placement, Placements } from "./placements.js";

const HITS = "the hits";
const REFRESH_MS = 200;
/** To count a long history takes time, of which refreshing gets no more than this share. */
const REFRESH_SHARE = 1 / 10;
/** An editor's console stalls on more. It is for each log point. */
const MOST_LOGGED_A_SECOND = 200;
const MS_A_SECOND = 1000;

export interface RunListener {
  readonly say: (text: string) => void;
  log(request: Requested, lines: readonly string[]): void;
  /** There may be new hits, and so other values. */
  refresh(): void;
  /** Without `info`, the run has failed. */
  ended(info: TraceInfo | undefined, failure?: unknown): void;
}

function countsText(info: TracepointInfo): string {
  const { hits, undecided, enabled } = info;
  return [
    hits > 0 ? count(hits, "hit") : "no hits",
    ...(undecided > 0 ? [`the condition could not be evaluated ${count(undecided, "time")}`] : []),
    ...(enabled ? [] : [whyOff(info)]),
  ].join(", ");
}

function streamInto(spool: Spool): Writable {
  return new Writable({
    write(bytes: Buffer, _, done): void {
      try {
        spool.append(bytes);
      } catch (error) {
        return done(error as Error);
      }
      done();
    },
  });
}

/** Runs `work` with the host of `ssh` as the command's machine, if there is one. */
async function onHost({ ssh, sudo }: Attach, options: ConnectOptions, work: () => Promise<void>): Promise<void> {
  if (ssh === undefined) return work();
  const { connect } = await import("../../remote/connect.js");
  const host = await connect(ssh, { ...options, sudo });
  useHost(host);
  await work().finally(() => host.close());
}

export class LiveRun {
  readonly placements: Placements;
  #files: Files;
  /** These two are by tracepoint. */
  readonly #newest = new Map<number, RawSnapshot>();
  readonly #logged = new Map<number, number>();
  #loggedSince = 0;
  #refreshAt = 0;
  #warningsTold = 0;

  /** `spool` takes the trace at the end, where the user names no file for it. */
  private constructor(
    private readonly session: Session,
    readonly settings: Attach,
    private readonly spool: Spool,
    private readonly listener: RunListener,
  ) {
    this.#files = this.#readFiles();
    this.placements = new Placements(session, settings, (warning) => this.#warn(warning));
  }

  /** If this rejects, the process is as it was. `giveUp` hangs up on a host. */
  static attach(settings: Attach, listener: RunListener, giveUp: AbortSignal): Promise<LiveRun> {
    const spool = new Spool(HITS);
    const output = settings.output ?? streamInto(spool);
    const flags = { ...settings.flags, circular: true, mayStartEmpty: true };
    return new Promise((resolve, reject) => {
      const consume = (session: Session): Promise<void> => {
        const run = new LiveRun(session, settings, spool, listener);
        resolve(run);
        return run.#follow();
      };
      const record = (): Promise<void> =>
        runSession({ command: [], flags, output, ownsStdout: true, consume, summarize() {} });
      onHost(settings, { say: listener.say, signal: giveUp }, record).catch((error: Error) => {
        spool.close();
        reject(error);
      });
    });
  }

  /** As in `process 812 on web`. */
  get name(): string {
    return processesText(this.session.pids, this.session.host);
  }

  get pid(): number {
    return this.session.pid;
  }

  get hasHits(): boolean {
    return this.#newest.size > 0;
  }

  /** `wanted` is every breakpoint, and `fresh` those that the editor has just sent, as it does on saving their file. */
  async setBreakpoints(wanted: readonly Requested[], fresh: readonly Requested[]): Promise<void> {
    this.#files = this.#readFiles();
    await this.placements.update(wanted, fresh, this.#files);
    this.#refreshAt = 0;
  }

  /** Returns once the process is as it was. The listener is told of a failure. */
  async stop(): Promise<void> {
    await this.session.stop().catch(() => undefined);
  }

  /** The hits so far, as a trace that newer ones do not change. */
  async recording(): Promise<TraceFile> {
    try {
      return await this.#saved();
    } catch (error) {
      if (this.session.status().stop === "running") throw error;
      await this.session.finished;
      return TraceFile.open(this.settings.output ?? this.spool.path, HITS);
    }
  }

  /** For each breakpoint, its count of hits and its newest values. */
  lineValues(): LineValues[] {
    const { tracepoints } = this.session.status();
    return this.placements.all.flatMap(({ request, number }) => {
      const [frame, info] = [this.#newest.get(number), tracepoints[number - 1]!];
      const place = "line" in request ? request : frame && this.#files.placeOf(frame.position);
      if (!place) return [];
      const counts = countsText(info);
      const text = frame ? textBeside(frame, counts, this.session.catalogue, this.#files.sources) : counts;
      return { source: place.source, line: place.line, text };
    });
  }

  #readFiles(): Files {
    return new Files(new Sources(this.session.catalogue.sources, this.settings.sourceDirs));
  }

  async #saved(): Promise<TraceFile> {
    const directory = await mkdtemp(join(tmpdir(), "tracepin-")).catch((error: unknown) => {
      throw cannotSpool(HITS, tmpdir(), error);
    });
    try {
      const path = join(directory, "hits.tpin");
      await this.session.save(path);
      return TraceFile.open(path, HITS);
    } finally {
      await rm(directory, { recursive: true });
    }
  }

  async #follow(): Promise<void> {
    const rows = new ChunkRows(this.session.catalogue);
    try {
      for await (const { payload } of this.session.batches()) {
        if (payload) this.#read(rows.unpack(payload));
        const start = performance.now();
        if (start < this.#refreshAt) continue;
        this.#tellWarnings();
        this.listener.refresh();
        this.#refreshAt = start + Math.max(REFRESH_MS, (performance.now() - start) / REFRESH_SHARE);
      }
      const info = await this.session.finished;
      this.#tellWarnings();
      this.listener.ended(info);
    } catch (error) {
      this.listener.ended(undefined, error);
      throw error;
    }
  }

  #read(rows: ChunkRows): void {
    const tracepointAt = (row: number): number => rows.catalogue.probes[rows.probe[row]!]!.tracepoint;
    const unseen = new Set(Array.from(rows.streamRows, tracepointAt));
    for (const placement of this.placements.all)
      if (placement.request.logMessage && unseen.has(placement.number)) this.#log(placement, rows, tracepointAt);
    for (let row = rows.count - 1; unseen.size > 0; row--)
      if (unseen.delete(tracepointAt(row))) this.#newest.set(tracepointAt(row), rows.frame(row));
  }

  #log({ request, number }: Placement, rows: ChunkRows, tracepointAt: (row: number) => number): void {
    if (performance.now() - this.#loggedSince >= MS_A_SECOND) {
      this.#loggedSince = performance.now();
      this.#logged.clear();
    }
    const [machine, lines] = [machineOver(rows), [] as string[]];
    let logged = this.#logged.get(number) ?? 0;
    for (let row = 0; row < rows.count && logged <= MOST_LOGGED_A_SECOND; row++) {
      if (tracepointAt(row) !== number) continue;
      const isPastLimit = logged++ === MOST_LOGGED_A_SECOND;
      lines.push(isPastLimit ? errors.logCut(MOST_LOGGED_A_SECOND) : logLine(request.logMessage!, machine.moveTo(row)));
    }
    this.#logged.set(number, logged);
    if (lines.length > 0) this.listener.log(request, lines);
  }

  #tellWarnings(): void {
    const { warnings } = this.session;
    while (this.#warningsTold < warnings.length) this.#warn(warnings[this.#warningsTold++]!);
  }

  #warn(warning: string): void {
    this.listener.say(`warning: ${warning}`);
  }
}
