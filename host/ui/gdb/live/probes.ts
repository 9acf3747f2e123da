// The run that carries GDB's tracepoints and breakpoints. It begins when the first is placed, and all stay until
// it ends: each is turned on and off by a state variable that its condition tests.

import { setImmediate as nextTurn } from "node:timers/promises";
import { warn } from "../../../command/streams.js";
import { ONE } from "../../../compile/expression/terms.js";
import type { TracepointSpec } from "../../../compile/language/tracepoint.js";
import { hex } from "../../../model/address.js";
import type { Field, ProbeProgram } from "../../../model/probe.js";
import type { RawSnapshot } from "../../../model/raw-snapshot.js";
import type { LaunchedProgram } from "../../../process/launch.js";
import { attach, traceLaunched } from "../../../start.js";
import type { TraceInfo } from "../../../trace/info.js";
import type { TraceOptions } from "../../../tracer/options.js";
import type { Session } from "../../../tracer/session.js";
import { frameConverter } from "../format/trace-frame.js";
import type { RegisterSet } from "../server/packets.js";
import { registerFields, stateTerm } from "./compile.js";

const GATHERING_MS = 30;

export type RunOptions = Omit<TraceOptions, "tracepoints">;

export interface LiveProbe {
  readonly spec: TracepointSpec;
  /** Called with each of its snapshots. */
  readonly take: (frame: RawSnapshot) => void;
}

export function specAt(address: bigint, program: ProbeProgram): TracepointSpec {
  return { text: `*${hex(address)}`, location: { kind: "address", address }, collect: [], program };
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
      // The new probes may give snapshots before `addAll` returns.
      const placed = this.#probes;
      placed.push(...probes);
      await this.#session.addAll(probes.map(({ spec }) => spec)).catch((error: unknown) => {
        placed.length -= probes.length;
        throw error;
      });
    });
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
      const [held, probes] = [this.held, this.#probes];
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

  async #begin(probes: readonly LiveProbe[], start: (options: TraceOptions) => Promise<Session>): Promise<void> {
    const specs = probes.map(({ spec }) => spec);
    const session = await start({ ...this.options, tracepoints: [], specs, stateVariables: this.#values });
    [this.#session, this.#probes] = [session, [...probes]];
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
    wake();
  }
}

// A breakpoint is a probe that records the registers, and then makes its thread wait. Other threads run on. Nothing is
// stopped by ptrace, and the wait ends by itself if the host dies.

const WAITING = "waiting";

export class Breakpoints {
  /** The addresses of GDB's breakpoints. GDB removes all at a stop, and inserts them again before it resumes. */
  readonly inserted = new Set<bigint>();
  /** By address: the state variable that turns its probe on. */
  readonly #gates = new Map<bigint, string>();
  #armed = new Set<bigint>();
  #hits: RegisterSet[] = [];
  #placed = 0;

  constructor(private readonly probes: Probes) {}

  /** Whether a thread waits at a breakpoint, or any breakpoint is armed. */
  get areInUse(): boolean {
    return this.#armed.size > 0 || this.probes.get(WAITING) !== 0n;
  }

  /** Enables just the breakpoints at `addresses`. A thread that is stopped at one stays stopped. */
  async arm(addresses: ReadonlySet<bigint>): Promise<void> {
    // A run that is just ending takes its probes with it.
    await this.probes.inTurn(() => undefined);
    const fresh = [...addresses].filter((address) => !this.#gates.has(address));
    const gates = fresh.map((address) => [address, `breakpoint ${this.#placed++}`] as const);
    for (const [, gate] of gates) this.probes.set(gate, 0);
    this.#armed = new Set(addresses);
    await this.probes.place(gates.map(([address, gate]) => this.#probeAt(address, gate)));
    for (const [address, gate] of gates) this.#gates.set(address, gate);
    for (const [address, gate] of this.#gates) this.probes.set(gate, Number(addresses.has(address)));
  }

  /** The next hit that GDB has not been told of. Where there is none, the threads that wait are let go. */
  nextHit(isStarting: boolean): RegisterSet | undefined {
    const hadHits = this.#hits.length > 0;
    this.#hits = this.#hits.filter(({ pc }) => this.#armed.has(pc));
    if (this.#hits.length === 0 && (isStarting || hadHits)) this.probes.set(WAITING, 0);
    return this.#hits.shift();
  }

  /** Disables every breakpoint. Each is placed anew when next needed, and so runs after tracepoints at its address. */
  retire(): void {
    for (const gate of this.#gates.values()) this.probes.set(gate, 0);
    this.#gates.clear();
    this.#armed.clear();
  }

  /** The run has ended, and every wait with it. */
  forget(): void {
    this.retire();
    this.probes.set(WAITING, 0);
  }

  #probeAt(address: bigint, gate: string): LiveProbe {
    const fields: Field[] = [...registerFields(() => true), { kind: "word", term: stateTerm(WAITING, "set", ONE) }];
    const convert = frameConverter({ tracepoint: 0, fields, variables: new Map(), needsPc: true });
    return {
      spec: specAt(address, { condition: stateTerm(gate), fields, holdsWhile: WAITING }),
      take: (frame) => void this.#hits.push(convert(frame)),
    };
  }
}
