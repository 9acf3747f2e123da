// A breakpoint is a probe that records the registers, and then makes its thread wait. Other threads run on. Nothing is
// stopped by ptrace, and the wait ends by itself if the host dies. A step ends at such probes too, armed for one thread.

import { setTimeout as sleep } from "node:timers/promises";
import { both } from "../../../compile/expression/terms.js";
import { binary } from "../../../model/arithmetic.js";
import { TracepinError } from "../../../model/error.js";
import type { Field } from "../../../model/probe.js";
import { constant, register, type Term } from "../../../model/term.js";
import { frameConverter } from "../format/trace-frame.js";
import type { RegisterSet } from "../server/packets.js";
import type { Code } from "./code.js";
import { registerFields, stateTerm } from "./compile.js";
import type { LiveProbe, Probes } from "./probes.js";

/** The state variable that lets threads go: see `holdsWhile`. */
const HELD = "held";
/** In `HELD` and in a gate, in place of a thread's id. */
const EVERY_THREAD = -1n;
const NO_THREAD = 0n;
const THREAD_ID: Term = { op: "threadId" };
const GOROUTINE = register("r14");
/** Probes that are not armed are kept for the next time round a loop, but each makes a change slower. */
const MOST_IDLE = 6;

/** A thread that stands still. `thread` is its id as the process knows it. */
export interface Stop {
  readonly thread: bigint;
  /** In Go code, its address. A goroutine that has waited is preempted, and may take its step on another thread. */
  readonly goroutine: bigint | undefined;
  readonly registers: RegisterSet;
}

export interface Step {
  readonly from: Stop;
  readonly ends: readonly bigint[];
}

interface Placed {
  readonly probe: LiveProbe;
  /** Of the state variable that says which thread it stops. */
  readonly gate: number;
}

const isSameTask = (a: Stop, b: Stop): boolean =>
  a.goroutine !== undefined && b.goroutine !== undefined ? a.goroutine === b.goroutine : a.thread === b.thread;

const gateName = (gate: number): string => `gate ${gate}`;

export class Breakpoints {
  /** The addresses of GDB's breakpoints. GDB removes all at a stop, and inserts them again before it resumes. */
  readonly inserted = new Set<bigint>();
  readonly #placed = new Map<bigint, Placed>();
  /** By address: the thread or goroutine that is to stop there. */
  #armed = new Map<bigint, bigint>();
  /** Those that GDB has not been told of. */
  #stops: Stop[] = [];
  /** The threads that are to go on, each once the one before it has. */
  #released: bigint[] = [];
  /** Whether the run has ever had one. */
  mayBeHit = false;

  constructor(
    private readonly probes: Probes,
    private readonly code: Code,
  ) {}

  get areInUse(): boolean {
    return this.#armed.size > 0;
  }

  isArmed(address: bigint): boolean {
    return this.#armed.get(address) === EVERY_THREAD;
  }

  insert(address: bigint): void {
    this.code.fileAt(address);
    this.inserted.add(address);
  }

  /** Enables just these, unless it rejects. A thread that waits at another is let go, if GDB has not been told of it. */
  async arm(addresses: readonly bigint[], step?: Step): Promise<void> {
    const stepperAt = (end: bigint, { thread, goroutine }: Stop): bigint =>
      this.code.isGoAt(end) ? (goroutine ?? thread) : thread;
    const armed = new Map([
      ...(step?.ends.map((end) => [end, stepperAt(end, step.from)] as const) ?? []),
      ...addresses.map((address) => [address, EVERY_THREAD] as const),
    ]);
    // A run that is just ending takes its probes with it.
    await this.probes.inTurn(() => undefined);
    const idle = [...this.#placed.keys()].filter((address) => !armed.has(address) && !this.#armed.has(address));
    idle.slice(0, -MOST_IDLE).forEach((address) => this.#discard(address));
    await this.#place([...armed.keys()].filter((address) => !this.#placed.has(address)));
    this.#armed = armed;
    for (const [address, { gate }] of this.#placed) this.probes.set(gateName(gate), armed.get(address) ?? NO_THREAD);
    for (const stop of this.#stops.splice(0)) this.#take(stop);
  }

  /** The next stop that GDB has not been told of. During a step, other threads' stops wait their turn. */
  nextStop(stepped?: Stop): Stop | undefined {
    const index = this.#stops.findIndex((stop) => !stepped || isSameTask(stop, stepped));
    return index < 0 ? undefined : this.#stops.splice(index, 1)[0];
  }

  /** Has the thread stop again, at `pc`, though it does not run. */
  move(stop: Stop, pc: bigint): void {
    this.#stops.push({ ...stop, registers: { ...stop.registers, pc } });
  }

  release(thread: bigint): void {
    if (this.#released.push(thread) === 1) void this.#releaseInTurn(this.#released);
  }

  /** A breakpoint there is placed anew when next needed, and so runs after the tracepoints at its address. */
  renew(address: bigint): void {
    this.#discard(address);
  }

  /** GDB does not remove the breakpoints of a library that has gone. */
  dropUnloaded(): void {
    for (const address of [...this.inserted, ...this.#placed.keys()]) {
      if (this.code.files.withCodeAt(address)) continue;
      this.inserted.delete(address);
      this.#discard(address);
    }
  }

  /** Takes out the probes that are not armed. Where that fails, as when the program has just ended, they stay turned off. */
  async sweep(): Promise<void> {
    for (const address of this.#placed.keys()) if (!this.#armed.has(address)) this.#discard(address);
    await this.probes.sweep().catch((error: unknown) => {
      if (!(error instanceof TracepinError)) throw error;
    });
  }

  /** The run has ended, and every wait with it. */
  forget(): void {
    for (const address of this.#placed.keys()) this.#discard(address);
    [this.#armed, this.#stops, this.#released, this.mayBeHit] = [new Map(), [], [], false];
  }

  async #place(addresses: readonly bigint[]): Promise<void> {
    const taken = new Set(Array.from(this.#placed.values(), ({ gate }) => gate));
    let gate = 0;
    const fresh = addresses.map((address): [bigint, Placed] => {
      while (taken.has(++gate));
      this.probes.set(gateName(gate), NO_THREAD);
      return [address, { gate, probe: this.#probeAt(address, gate) }];
    });
    if (fresh.length === 0) return;
    if (!this.mayBeHit) this.probes.set(HELD, EVERY_THREAD);
    this.mayBeHit = true;
    await this.probes.place(fresh.map(([, { probe }]) => probe));
    for (const [address, placed] of fresh) this.#placed.set(address, placed);
  }

  #discard(address: bigint): void {
    const placed = this.#placed.get(address);
    if (!placed) return;
    this.#placed.delete(address);
    this.probes.set(gateName(placed.gate), NO_THREAD);
    this.probes.discard([placed.probe]);
  }

  #take(stop: Stop): void {
    const wanted = this.#armed.get(stop.registers.pc);
    if (wanted !== undefined && [EVERY_THREAD, stop.thread, stop.goroutine].includes(wanted)) this.#stops.push(stop);
    else this.release(stop.thread);
  }

  async #releaseInTurn(released: bigint[]): Promise<void> {
    while (released === this.#released && released.length > 0) {
      this.probes.set(HELD, released[0]!);
      while (released === this.#released && this.probes.get(HELD) !== EVERY_THREAD) await sleep(1);
      released.shift();
    }
  }

  #probeAt(address: bigint, gate: number): LiveProbe {
    const names = [THREAD_ID, ...(this.code.isGoAt(address) ? [GOROUTINE] : [])];
    const isFor = (name: Term): Term => binary("equal", stateTerm(gateName(gate)), name);
    const isNamed = [constant(EVERY_THREAD), ...names].map(isFor).reduce((any, next) => binary("or", any, next));
    const condition = both(stateTerm(gateName(gate)), isNamed);
    const fields: Field[] = [...names.map((term): Field => ({ kind: "word", term })), ...registerFields(() => true)];
    const convert = frameConverter({ tracepoint: 0, fields, variables: new Map(), needsPc: true });
    return {
      spec: this.code.specAt(address, { condition, fields, holdsWhile: HELD }),
      take: (frame) => {
        const [thread, goroutine] = frame.captures
          .slice(0, names.length)
          .map((it) => (it.kind === "word" ? it.value : 0n));
        this.#take({ thread: thread!, goroutine, registers: convert(frame) });
      },
    };
  }
}
