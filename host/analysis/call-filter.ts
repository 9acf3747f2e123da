// A filter that applies to whole calls: what an entry lacks is taken from its return, and the other way round.

import { nodesOf } from "../compile/language/syntax.js";
import { parseExpression } from "../compile/language/tracepoint.js";
import { cached, groupBy } from "../model/memo.js";
import type { ProbeDescription, RawSnapshot } from "../model/raw-snapshot.js";
import { laneOf } from "../model/task.js";
import type { Machine } from "../trace/values/machine.js";
import type { Findings, PartialFilter } from "../trace/values/partial-condition.js";
import { callAt } from "../trace/values/snapshot.js";

/** How a snapshot fares. Each grade implies those below it. */
export const GRADE = {
  failing: 0,
  /** Another snapshot of its call passes. */
  inPassingCall: 1,
  /** It passes with what the other snapshots of its call supply. */
  passing: 2,
  /** It passes alone; or no snapshot of its call does, and it supplies a part. These are the ones to list. */
  chosen: 3,
} as const;
export type Grade = (typeof GRADE)[keyof typeof GRADE];

/** Calls that never return pile up, as under a condition on the return. At so many they are first sifted. */
const FIRST_SWEEP = 1 << 16;
const MOST_OPEN_CALLS = 1 << 19;

/** A snapshot of an entry or a return. */
export interface CallEnd {
  readonly frame: number;
  readonly findings: Findings;
  /** Only of one that may yet be chosen, and only under `keepsSnapshots`. */
  readonly snapshot: RawSnapshot | undefined;
}

interface OpenCall {
  readonly number: number;
  readonly pid: number;
  /** Two calls of one function cannot both be open at the same place on one task's stack. */
  readonly lane: number;
  readonly callFrame: number;
  readonly probe: ProbeDescription;
  readonly ends: CallEnd[];
  returns: number;
}

/** By number, the oldest first. Most calls end before the next begins, and a Map is slow to add to and delete from. */
class OpenCalls {
  readonly #older = new Map<number, OpenCall>();
  #newest: OpenCall | undefined;

  get size(): number {
    return this.#older.size + Number(this.#newest !== undefined);
  }

  get(number: number): OpenCall | undefined {
    return this.#newest?.number === number ? this.#newest : this.#older.get(number);
  }

  add(call: OpenCall): void {
    if (this.#newest) this.#older.set(this.#newest.number, this.#newest);
    this.#newest = call;
  }

  delete(number: number): boolean {
    if (this.#newest?.number !== number) return this.#older.delete(number);
    this.#newest = undefined;
    return true;
  }

  *values(): Generator<OpenCall> {
    yield* this.#older.values();
    if (this.#newest) yield this.#newest;
  }
}

export const hasCallNumber = ({ collection }: ProbeDescription): boolean =>
  collection.metadata?.callNumber !== undefined;

/** Where it names just one value, the snapshots that are chosen are those that pass alone. */
export function mayNeedBothEnds(where: string): boolean {
  return nodesOf(parseExpression(where).tree).filter(({ kind }) => kind === "name" || kind === "dollar").length > 1;
}

const mayBeChosen = ({ verdict, isEmpty }: Findings): boolean => verdict === undefined && !isEmpty;
const mayPass = ({ findings }: CallEnd): boolean => findings.verdict === true || mayBeChosen(findings);
const calleeOf = ({ module, position }: ProbeDescription): string => `${module} ${position.function}`;

/** Takes a trace's snapshots in order. One that does not pass alone is graded when its call has ended. */
export class CallFilter {
  readonly #open = new OpenCalls();
  /** By thread: a call whose return has several tracepoints, and so may have more snapshots to come. */
  readonly #returning = new Map<number, OpenCall>();
  #returnTracepoints = {
    probeCount: 0,
    byCallee: new Map<string, ProbeDescription[]>(),
    byProbe: new Map<ProbeDescription, number>(),
  };
  #nextSweep = FIRST_SWEEP;

  constructor(
    private readonly filter: PartialFilter,
    private readonly options: { readonly keepsSnapshots: boolean },
    private readonly onGrade: (end: CallEnd, grade: Grade) => void,
  ) {}

  /** Gives whether the snapshot passes alone. The machine must be over rows. */
  take(machine: Machine): boolean {
    const { pid, tid, probe, number: frame } = machine;
    const number = callAt(machine);
    const returning = this.#returning.size > 0 ? this.#returning.get(tid) : undefined;
    if (returning && returning.number !== number) {
      this.#returning.delete(tid);
      this.#close(returning);
    }
    const call = number === 0 ? undefined : (this.#open.get(number) ?? this.#begin(number, machine));
    // A forked child returns from calls that its parent entered, which are not its own.
    if (call?.pid !== pid) return this.filter.verdictAlone(machine) === true;

    const findings = this.filter.findingsIn(machine);
    const snapshot = this.options.keepsSnapshots && mayBeChosen(findings) ? machine.snapshot() : undefined;
    call.ends.push({ frame, findings, snapshot });
    if (probe.kind === "return") {
      if (++call.returns >= this.#returnTracepointsAt(machine)) this.#close(call);
      else this.#returning.set(tid, call);
    }
    return findings.verdict === true;
  }

  /** After the last snapshot. */
  finish(): void {
    for (const call of this.#open.values()) this.#close(call);
    this.#returning.clear();
  }

  /** Whether a call that began before this frame may yet give a snapshot that grade. The lowest is waited for only at returns. */
  mayYetGrade(before: number, grade: Grade): boolean {
    const isAwaited = ({ findings }: CallEnd): boolean =>
      grade === GRADE.passing ? findings.verdict === undefined : mayBeChosen(findings);
    for (const { ends, returns } of this.#open.values()) {
      if (ends[0]!.frame >= before) return false;
      if (returns > 0 || ends.some(isAwaited)) return true;
    }
    return false;
  }

  #begin(number: number, { pid, tid, goroutine, probe, rows, row }: Machine): OpenCall {
    if (this.#open.size >= this.#nextSweep) this.#sweep();
    const lane = laneOf(goroutine, tid);
    const call = { number, pid, lane, callFrame: rows!.callFrame[row]!, probe, ends: [], returns: 0 };
    this.#open.add(call);
    return call;
  }

  #close({ number, ends }: OpenCall): void {
    if (!this.#open.delete(number) || !ends.some(mayPass)) return;
    const all = ends.map(({ findings }) => findings);
    const passing = all.map((findings) => findings.verdictAmong(all) === true);
    if (!passing.includes(true)) return;
    const hasLonePass = all.some(({ verdict }) => verdict);
    ends.forEach((end, index) => {
      if (end.findings.verdict) return;
      if (!passing[index]) this.onGrade(end, GRADE.inPassingCall);
      else this.onGrade(end, hasLonePass || end.findings.isEmpty ? GRADE.passing : GRADE.chosen);
    });
  }

  /** Closes the calls whose place a later one has taken, and then the oldest if there are still too many. */
  #sweep(): void {
    const latest = new Map<string, OpenCall>();
    for (const call of this.#open.values()) {
      const place = `${call.pid} ${call.lane} ${call.callFrame} ${calleeOf(call.probe)}`;
      if (latest.has(place)) this.#close(latest.get(place)!);
      latest.set(place, call);
    }
    for (const call of this.#open.values()) if (this.#open.size > MOST_OPEN_CALLS / 2) this.#close(call);
    this.#nextSweep = Math.max(FIRST_SWEEP, 2 * this.#open.size);
  }

  /** How many tracepoints there are at the returns of the snapshot's function. A stream gains probes as it goes. */
  #returnTracepointsAt({ probe, rows }: Machine): number {
    const { probes } = rows!.catalogue;
    if (probes.length !== this.#returnTracepoints.probeCount) {
      const returns = probes.filter(({ kind }) => kind === "return");
      this.#returnTracepoints = { probeCount: probes.length, byCallee: groupBy(returns, calleeOf), byProbe: new Map() };
    }
    const { byCallee, byProbe } = this.#returnTracepoints;
    return cached(byProbe, probe, () => new Set(byCallee.get(calleeOf(probe))!.map((it) => it.tracepoint)).size);
  }
}
