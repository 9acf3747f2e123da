// A breakpoint is a probe that records the registers, and then makes its thread wait. Other threads run on. Nothing is
// stopped by ptrace, and the wait ends by itself if the host dies.

import { ONE } from "../../../compile/expression/words.js";
import type { Field } from "../../../model/probe.js";
import { frameConverter } from "../format/trace-frame.js";
import type { Registers } from "../server/target.js";
import { registerFields, stateTerm } from "./compile.js";
import { type Probe, type Probes, specAt } from "./probes.js";

const WAITING = "waiting";

export class Breakpoints {
  /** Those that GDB has inserted. It takes all out at a stop, and puts them back before it goes on. */
  readonly inserted = new Set<bigint>();
  /** By address: the state variable that turns its probe on. */
  readonly #gates = new Map<bigint, string>();
  #armed = new Set<bigint>();
  #hits: Registers[] = [];
  #placed = 0;

  constructor(private readonly probes: Probes) {}

  /** Whether a thread waits at one, or may come to. */
  get areInUse(): boolean {
    return this.#armed.size > 0 || this.probes.get(WAITING) !== 0n;
  }

  /** Turns on just those at `addresses`. A thread that waits goes on waiting. */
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
  nextHit(isStarting: boolean): Registers | undefined {
    const hadHits = this.#hits.length > 0;
    this.#hits = this.#hits.filter(({ pc }) => this.#armed.has(pc));
    if (this.#hits.length === 0 && (isStarting || hadHits)) this.probes.set(WAITING, 0);
    return this.#hits.shift();
  }

  /** Each is placed anew when it is next needed, and so comes after any tracepoint at its address. */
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

  #probeAt(address: bigint, gate: string): Probe {
    const fields: Field[] = [...registerFields(() => true), { kind: "word", term: stateTerm(WAITING, "set", ONE) }];
    const convert = frameConverter({ tracepoint: 0, fields, variables: new Map(), needsPc: true });
    return {
      spec: specAt(address, { condition: stateTerm(gate), fields, holdsWhile: WAITING }),
      take: (frame) => void this.#hits.push(convert(frame)),
    };
  }
}
