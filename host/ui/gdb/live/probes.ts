// The run that carries GDB's tracepoints and breakpoints. It begins when the first is placed. Each is turned on and off by
// a state variable that its condition tests, since to change the code is slow.

import { setImmediate as nextTurn } from "node:timers/promises";
import { warn } from "../../../command/streams.js";
import type { TracepointSpec } from "../../../compile/language/tracepoint.js";
import type { RawSnapshot } from "../../../model/raw-snapshot.js";
import { NS_A_MS, NS_A_US } from "../../../model/time.js";
import type { LaunchedProgram } from "../../../process/launch.js";
import { attach, traceLaunched } from "../../../start.js";
import type { TraceInfo } from "../../../trace/info.js";
import type { TraceOptions } from "../../../tracer/options.js";
import type { Session } from "../../../tracer/session.js";
import { RUN_START } from "./compile.js";

const GATHERING_MS = 30;

const CLOCK_AT_1970 = process.hrtime.bigint() - BigInt(Date.now()) * BigInt(NS_A_MS);

/** Since 1970, given a reading of the monotonic clock. */
export const microseconds = (clock = process.hrtime.bigint()): number =>
  Number((clock - CLOCK_AT_1970) / BigInt(NS_A_US));

export type RunOptions = Omit<TraceOptions, "tracepoints">;

export interface LiveProbe {
  readonly spec: TracepointSpec;
  /** Called with each of its snapshots. */
  readonly take: (frame: RawSnapshot) => void;
}

interface ProbeEvents {
  /** Snapshots that nobody wants are not even unpacked. */
  isListening(): boolean;
  /** The run has ended, and has given all its snapshots. */
  onEnd(outcome: TraceInfo | Error): void;
}

export class Probes {
  #session: Session | undefined;
  #probes: LiveProbe[] = [];
  /** They are turned off, and go with the next change. */
  readonly #discarded = new Set<LiveProbe>();
  #draining = Promise.resolve();
  #lastChange: Promise<unknown> = Promise.resolve();
  readonly #soon: LiveProbe[] = [];
  #soonTimer: NodeJS.Timeout | undefined;
  readonly #waiting: (() => void)[] = [];
  readonly #values = new Map<string, bigint>();

  constructor(
    private readonly pid: number,
    /** A program that is still at its entry point. A run would let it go, so until `letGo` probes only gather. */
    private held: LaunchedProgram | undefined,
    private readonly options: RunOptions,
    private readonly events: ProbeEvents,
  ) {}

  get isHeld(): boolean {
    return this.held !== undefined;
  }

  get(name: string): bigint {
    return this.#session?.state.get(name) ?? this.#values.get(name) ?? 0n;
  }

  set(name: string, value: bigint | number): void {
    this.#values.set(name, BigInt(value));
    this.#session?.state.set(name, BigInt(value));
  }

  /** The monotonic clock at a snapshot that is being taken. */
  clockAt(frame: RawSnapshot): bigint {
    return this.#session!.epoch + BigInt(frame.time);
  }

  place(probes: readonly LiveProbe[]): Promise<void> {
    return this.inTurn(async () => {
      if (this.held) return void this.#probes.push(...probes);
      if (probes.length === 0) return;
      if (!this.#session) return this.#begin(probes, (options) => attach(this.pid, options));
      await this.#change(this.#session, probes);
    });
  }

  discard(probes: Iterable<LiveProbe>): void {
    for (const probe of probes) this.#discarded.add(probe);
  }

  /** Takes out the discarded probes now, since even a probe that is turned off costs its hits some time. */
  sweep(): Promise<void> {
    return this.inTurn(() => this.#session && this.#change(this.#session, []));
  }

  /** For probes that come one by one, each change being slow. They are placed together, before any other change. */
  placeSoon(probe: LiveProbe): void {
    this.#soon.push(probe);
    clearTimeout(this.#soonTimer);
    this.#soonTimer = setTimeout(() => this.#placeThoseWaiting(), GATHERING_MS);
  }

  /** If this rejects, the program is still held, and no probe is left. */
  letGo(): Promise<void> {
    return this.inTurn(async () => {
      const [held, probes] = [this.held, this.#probes.filter((probe) => !this.#discarded.delete(probe))];
      if (!held) return;
      this.#probes = [];
      if (probes.length > 0) await this.#begin(probes, (options) => traceLaunched(held, options));
      else held.mainThread.release();
      this.held = undefined;
    });
  }

  /** Ends the run, unless `isNeeded` holds once the earlier changes are done. */
  end(isNeeded = (): boolean => false): Promise<void> {
    return this.inTurn(async () => {
      if (isNeeded()) return;
      await this.#session?.stop().catch(() => undefined);
      await this.#draining;
    });
  }

  /** Waits until the snapshots of every hit so far have been delivered. */
  async caughtUp(): Promise<void> {
    const session = this.#session;
    const now = session ? Number(process.hrtime.bigint() - session.epoch) : 0;
    while (session && this.#session === session && session.time < now)
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }

  /** Runs changes one at a time, since each may stop the program's threads. */
  inTurn<T>(change: () => T | Promise<T>): Promise<T> {
    this.#placeThoseWaiting();
    const result = this.#lastChange.then(change);
    this.#lastChange = result.catch(() => undefined);
    return result;
  }

  #placeThoseWaiting(): void {
    clearTimeout(this.#soonTimer);
    if (this.#soon.length === 0) return;
    this.place(this.#soon.splice(0)).catch((error: unknown) => warn((error as Error).message));
  }

  async #change(session: Session, added: readonly LiveProbe[]): Promise<void> {
    const placed = this.#probes;
    const discarded = placed.filter((probe) => this.#discarded.has(probe));
    const numbers = discarded.map((probe) => placed.indexOf(probe) + 1);
    // The new probes may give snapshots before `addAll` returns.
    placed.push(...added);
    try {
      await session.addAll(
        added.map(({ spec }) => spec),
        numbers,
      );
    } catch (error) {
      placed.length -= added.length;
      throw error;
    }
    for (const probe of discarded) this.#discarded.delete(probe);
  }

  async #begin(probes: readonly LiveProbe[], start: (options: TraceOptions) => Promise<Session>): Promise<void> {
    const specs = probes.map(({ spec }) => spec);
    const session = await start({ ...this.options, tracepoints: [], specs, stateVariables: this.#values });
    [this.#session, this.#probes] = [session, [...probes]];
    this.set(RUN_START, microseconds(session.epoch));
    session.warnings.forEach(warn);
    this.#draining = this.#drain(session);
  }

  async #drain(session: Session): Promise<void> {
    const wake = (): void => this.#waiting.splice(0).forEach((resolve) => resolve());
    for await (const frames of session.batches()) {
      for (const frame of this.events.isListening() ? frames : [])
        this.#probes[frame.probe.tracepoint - 1]!.take(frame);
      wake();
      // A backlog can take seconds, and GDB must hear from us meanwhile.
      await nextTurn();
    }
    const outcome = await session.finished.catch((error: unknown) => error as Error);
    for (const name of this.#values.keys()) this.#values.set(name, session.state.get(name));
    [this.#session, this.#probes] = [undefined, []];
    this.events.onEnd(outcome);
    this.#discarded.clear();
    wake();
  }
}
