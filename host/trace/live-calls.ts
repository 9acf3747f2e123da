// Follows the calls of some functions through a run that is going on, for `--within` and `stat`.
//
// Without a backward pass, the pairer cannot tell a call that was abandoned from one in a sleeping coroutine. It says
// only that the task has gone on above the call. Such a call is left, and may still return, on any thread.

import { cached } from "../model/memo.js";
import { isSampled, type ProbeDescription } from "../model/raw-snapshot.js";
import { CallEvents, type PairedSite, Pairer, siteTable } from "./pairing.js";
import type { Rows } from "./unpack.js";

/** What a probe is to the calls that are followed. Several may be at an `entry`. A `last` one precedes the `return`. */
export type CallEdge = "entry" | "last" | "return";

/** Each `row` is among those that are being taken. `Call` is whatever the visitor keeps for a call. */
export interface LiveCallVisitor<Call> {
  enter(row: number, lane: number): Call;
  /** A further snapshot at the call's entry or return. */
  edge(call: Call, row: number, lane: number): void;
  return(call: Call, row: number, lane: number): void;
  /** Gives true to hear of the call again if it returns, until `forget`. */
  leave(call: Call, row: number): boolean;
  /** Any other snapshot, in its turn. */
  other?(row: number): void;
}

export class LiveCalls<Call> {
  readonly #pairer = new Pairer(siteTable([]));
  readonly #events = new CallEvents({ hasEndingsOnly: false });
  /** By probe. */
  readonly #edges: (CallEdge | undefined)[] = [];
  readonly #functions = new Map<string, number>();
  /** By `#keyAt`. A forked child returns from calls that its parent entered, which are not its own. */
  readonly #calls = new Map<number, { readonly pid: number; readonly call: Call }>();
  #rowsTaken = 0;

  constructor(private readonly visitor: LiveCallVisitor<Call>) {}

  /** The probes of the run, in their order. */
  addProbes(probes: readonly ProbeDescription[], edgeOf: (probe: ProbeDescription) => CallEdge | undefined): void {
    const sites = probes.map((probe): PairedSite => {
      const edge = edgeOf(probe);
      const name = `${probe.module} ${probe.position.function}`;
      this.#edges.push(edge);
      return {
        probe,
        role: isSampled(probe) ? "sampled" : edge === "entry" || edge === "return" ? edge : "point",
        function: cached(this.#functions, name, () => this.#functions.size),
        ...{ slack: 0, mayRepeat: edge === "entry", hasReturns: true, hasAllEntries: true, isTraceWhole: true },
      };
    });
    this.#pairer.sites = Buffer.concat([this.#pairer.sites, siteTable(sites)]);
  }

  get probeCount(): number {
    return this.#edges.length;
  }

  /** Visits the rows, and pauses after every few thousand. */
  *take(rows: Rows): Generator<void> {
    rows.firstFrame = this.#rowsTaken;
    this.#rowsTaken += rows.count;
    for (const { count } of this.#pairer.take(rows, this.#events)) {
      for (let at = 0; at < count; at++) this.#visit(rows, at);
      yield;
    }
    this.#pairer.sweep(rows.count);
  }

  /** For a call that was left, by the `callNumber` of its entry. */
  forget(number: number): void {
    this.#calls.delete(number);
  }

  /** The call of a function that never returns has no number. */
  #keyAt(at: number): number {
    const { number, entryFrame } = this.#events;
    return number[at]! > 0 ? number[at]! : -1 - entryFrame[at]!;
  }

  #visit(rows: Rows, at: number): void {
    const { visitor } = this;
    const events = this.#events;
    const [step, row, pid, lane] = [events.step[at]!, events.row[at]!, events.pid[at]!, events.lane[at]!];
    if (step > 0) {
      if (!Number.isNaN(events.entryFrame[at]))
        this.#calls.set(this.#keyAt(at), { pid, call: visitor.enter(row, lane) });
      return;
    }
    if (step === 0 && !this.#edges[rows.probe[row]!]) return visitor.other?.(row);
    const key = step === 0 ? events.number[at]! : this.#keyAt(at);
    const known = this.#calls.get(key);
    if (known?.pid !== pid) return;
    if (step === 0) return visitor.edge(known.call, row, lane);
    const hasReturned = !Number.isNaN(events.returnFrame[at]);
    if (hasReturned) visitor.return(known.call, row, lane);
    if (hasReturned || !visitor.leave(known.call, row) || key < 0) this.#calls.delete(key);
  }
}
