// `--otlp`: sends a run's snapshots to a collector while it goes on, beside whatever else its command does with them.

import { setImmediate as nextTurn } from "node:timers/promises";
import { CallSites } from "../../analysis/call-sites.js";
import { CallStacks } from "../../analysis/call-stacks.js";
import type { Hit } from "../../analysis/call.js";
import type { Collection } from "../../model/collection.js";
import { onceEachInRuns } from "../../model/memo.js";
import { count } from "../../model/words.js";
import type { Catalogue } from "../../trace/catalogue.js";
import type { SnapshotBatch } from "../../trace/live-frames.js";
import type { RunNote } from "../../trace/notes.js";
import { Pairer, siteTable } from "../../trace/pairing.js";
import { Redactor } from "../../trace/secrets/redactor.js";
import { ChunkRows } from "../../trace/unpack.js";
import { type Machine, machineOver } from "../../trace/values/machine.js";
import { compilerOf } from "../../trace/values/term-compiler.js";
import type { Session } from "../../tracer/session.js";
import type { RunRequest } from "../running.js";
import { say, warn } from "../streams.js";
import { Collector } from "./collector.js";
import { OtlpEncoder, type Signal, type Snapshots } from "./encoder.js";
import { pairsIn } from "./environment.js";

/** A batch that is not full goes after this long. */
const FLUSH_MS = 500;

class LiveExport implements Snapshots {
  readonly run: RunNote;
  readonly isWhole = true;
  readonly #rows: ChunkRows;
  readonly #sites: CallSites;
  readonly #pairer = new Pairer(siteTable([]));
  readonly #encoder: OtlpEncoder;
  readonly #stacks: CallStacks<unknown>;
  readonly #maskedCompiler = onceEachInRuns((it: Collection) => compilerOf(this.redactor.collection(it)));

  constructor(
    readonly catalogue: Catalogue,
    private readonly redactor: Redactor,
    private readonly collector: Collector,
  ) {
    this.run = redactor.note(catalogue.run);
    this.#rows = new ChunkRows(catalogue);
    this.#sites = new CallSites(catalogue);
    this.#encoder = new OtlpEncoder(this, collector);
    this.#stacks = new CallStacks<unknown>(this.#encoder, this.#sites.sites, this.#pairer);
  }

  has(): boolean {
    return true;
  }

  machineAt({ frame }: Hit): Machine {
    const machine = machineOver(this.#rows).moveTo((frame - this.#rows.firstFrame) | 0);
    machine.compiler = this.#maskedCompiler(machine.compiler.collection);
    return machine;
  }

  take(payload: Buffer): void {
    this.#takeNewProbes();
    const rows = this.#rows.unpack(payload);
    // The queue empties only between turns, so nothing of these rows would be encoded.
    if (!this.collector.isFull) this.redactor.maskRows(rows);
    this.#stacks.take(rows, (row) => rows.frame(row));
    if (this.#pairer.sweep(rows.count)) this.#stacks.forgetIdleThreads();
  }

  flush(): void {
    this.#encoder.flush();
  }

  finish(): void {
    this.#stacks.finish();
    this.flush();
  }

  #takeNewProbes(): void {
    const [first, { probes }] = [this.redactor.probeCount, this.catalogue];
    if (first === probes.length) return;
    this.redactor.note({ note: "probes", first, probes: probes.slice(first) });
    this.#sites.update();
    // Hits that were lost or passed over are told of only later.
    this.#pairer.sites = this.#sites.table({ isLossy: true, isTraceWhole: false });
  }
}

const amounts = ({ spans, logs }: Record<Signal, number>): string =>
  `${count(spans, "span")} and ${count(logs, "log")}`;

function summarize({ name, sent, dropped, failure }: Collector): void {
  const why = failure ?? "they came faster than it took them";
  const losses = dropped.spans + dropped.logs > 0 ? `dropped ${amounts(dropped)}: ${why}` : "0 dropped";
  say(`sent ${amounts(sent)} to ${name}, ${losses}`);
}

async function* passing(batches: AsyncIterable<SnapshotBatch>, live: LiveExport): AsyncGenerator<SnapshotBatch> {
  for await (const batch of batches) {
    if (batch.payload) live.take(batch.payload);
    yield batch;
    // Sockets are written only between turns.
    await nextTurn();
  }
}

async function discard(session: Session): Promise<void> {
  const batches = session.batches()[Symbol.asyncIterator]();
  while (!(await batches.next()).done);
}

/** The same request, with both ends of its calls traced and sent. Bad settings are refused here, before anything is traced. */
export function sendingTo(url: string, request: RunRequest): RunRequest {
  const { flags, consume = discard } = request;
  const collector: Collector = new Collector(url, (why) => warn(`cannot send to ${collector.name}: ${why}`));
  const redactor = new Redactor({ redact: flags.redact, reveal: flags.reveal, isSent: true });
  pairsIn("OTEL_RESOURCE_ATTRIBUTES");
  async function consumeAndSend(session: Session): Promise<void> {
    const live = new LiveExport(session.catalogue, redactor, collector);
    const timer = setInterval(() => live.flush(), FLUSH_MS);
    const batches = (): AsyncIterable<SnapshotBatch> => passing(session.batches(), live);
    try {
      await consume(Object.create(session, { batches: { value: batches } }) as Session);
    } finally {
      clearInterval(timer);
      // The program is left before the collector is waited for. The run's owner reports a failure.
      await session.stop().catch(() => undefined);
      live.finish();
      await collector.close();
      summarize(collector);
    }
  }
  return { ...request, flags: { ...flags, bothEnds: true }, consume: consumeAndSend };
}
