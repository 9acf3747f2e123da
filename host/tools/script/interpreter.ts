// Runs a script's clauses over hits, which come in the order of time.

import { setTimeout as sleep } from "node:timers/promises";
import type { SourcePosition } from "../../model/location.js";
import type { ProbeDescription, RawSnapshot } from "../../model/raw-snapshot.js";
import { NS_A_MS } from "../../model/time.js";
import { count } from "../../model/words.js";
import type { Symboliser } from "../../symbols/symboliser.js";
import type { Session } from "../../tracer/session.js";
import type { Script } from "./compile.js";
import { fixedNames, type HostProbe, inProgram, nameOfSite, usdtNamesIn } from "./descriptions.js";
import { Fault, placeText } from "./errors.js";
import { DHit, fullName, type HitSite, Locals, type ProbeName } from "./hit.js";
import { Processes } from "./processes.js";
import type { CompiledClause } from "./statements.js";
import type { Position } from "./syntax.js";
import type { ScriptPlan, Tracepoint } from "./tracepoints.js";
import { type Allowance, asInteger } from "./values.js";
import { textOf } from "./strings.js";

const LONGEST_SLEEP_MS = 3_600_000;
/** One batch can print without bound, as where each hit calls `printa`. */
const MOST_UNWRITTEN = 1 << 20;

export interface Sink {
  /** False where the reader has gone. */
  write(printed: { data: string; aside: string }): Promise<boolean>;
  warn(message: string): void;
}

/** After so many at one statement, its faults are only counted. */
const FAULTS_SHOWN = 10;
/** A firing is over long before so many other threads have had one. */
const MOST_OPEN_FIRINGS = 4096;

interface HostEnabling {
  readonly probe: HostProbe;
  readonly site: HitSite;
  readonly clauses: readonly CompiledClause[];
}

interface Timer extends HostEnabling {
  readonly period: number;
  fired: number;
}

const dueTime = ({ period, fired }: Timer): number => Math.round(period * (fired + 1));

/** In DTrace `arg2` and `arg3` are the action's index and an offset in its bytecode, and there are none here. */
function errorArguments(probeId: bigint, { code, address }: Fault): bigint[] {
  const [unused, action, offset] = [0n, 0n, -1n];
  return [unused, probeId, action, offset, BigInt(code), BigInt.asIntN(64, address)];
}

/** Runs a script over a session's snapshots, or by the clock alone where it will have none. */
export class ScriptRun {
  /** When the next tick is due, in nanoseconds since the run began. */
  #nextTick = Infinity;
  #isRead = true;
  readonly #processes: Processes;
  readonly #onHost: HostEnabling[];
  readonly #timers: Timer[];
  readonly #sites = new WeakMap<ProbeDescription, HitSite>();
  /** By thread. One firing may be several frames, one for each tracepoint at its site. */
  readonly #firings = new Map<number, { readonly probe: ProbeDescription; readonly locals: Locals }>();
  readonly #usesLocals: boolean;
  readonly #counted: bigint[];
  readonly #faults = new Map<Position | undefined, number>();

  constructor(
    private readonly script: Script,
    private readonly plan: ScriptPlan,
    private readonly sink: Sink,
    private readonly session: Session,
    symboliser?: Symboliser,
  ) {
    this.#processes = new Processes(session, symboliser);
    this.#onHost = script.enablings.flatMap(({ probe, compiled }) => {
      if (inProgram(probe)) return [];
      const name = fixedNames(probe) as ProbeName;
      return [{ probe, clauses: compiled, site: { nameAt: () => name, readers: [] } }];
    });
    this.#timers = this.#onHost.flatMap((it) =>
      it.probe.family === "tick" ? [{ ...it, period: it.probe.period, fired: 0 }] : [],
    );
    this.#usesLocals = script.shared.variables.all.some(({ scope }) => scope === "this");
    this.#counted = plan.counters.map(() => 0n);
    this.#schedule();
  }

  get #hasExited(): boolean {
    return this.script.shared.status !== undefined;
  }

  #begin(): void {
    const hit = this.#fireOnHost("BEGIN", 0);
    for (const { cell, mirror } of hit ? this.plan.sharedMirrors : []) {
      this.session.state.set(mirror.slice("$".length), BigInt.asIntN(64, asInteger(cell.get(hit!, 0) ?? 0n)));
    }
  }

  /** Fires the ticks that are due by then. */
  #advance(time: number): void {
    while (this.#nextTick <= time && !this.#hasExited) {
      const timer = this.#timers.find((it) => dueTime(it) === this.#nextTick)!;
      this.#takeCounts();
      this.#fire(timer.clauses, new DHit(timer.site, this.#processes, this.#nextTick, new Locals()));
      timer.fired++;
      this.#schedule();
    }
  }

  #hit(frame: RawSnapshot): void {
    const { probe, time, pid } = frame;
    if (time >= this.#nextTick) this.#advance(time);
    const tracepoint = this.plan.tracepoints[probe.tracepoint - 1]!;
    const wanted = tracepoint.probe.pid;
    if (wanted !== undefined && wanted !== pid && this.script.pids.includes(pid)) return;
    const site = this.#sites.get(probe) ?? this.#addSite(tracepoint, probe);
    this.#fire(tracepoint.clauses, new DHit(site, this.#processes, time, this.#localsOf(frame), frame));
  }

  #end(time: number): void {
    const { aggregations, aggregationAllowance, variables, output } = this.script.shared;
    if (!this.#hasExited) this.#takeCounts();
    this.#fireOnHost("END", time);
    output.printRest([...aggregations.values()].filter(({ signature }) => signature));
    for (const [at, times] of this.#faults) {
      if (times > FAULTS_SHOWN) this.sink.warn(`${count(times, "error")} in all${at ? ` at ${placeText(at)}` : ""}`);
    }
    this.#warnOfDrops(variables.allowance, "dynamic variable drop", "dynvarsize");
    this.#warnOfDrops(aggregationAllowance, "aggregation drop", "aggsize");
  }

  #warnOfDrops({ drops, limit }: Allowance, noun: string, option: string): void {
    if (drops === 0) return;
    this.sink.warn(
      `${count(drops, noun)}: the memory limit of ${limit} bytes was reached; -x ${option}=SIZE raises it`,
    );
  }

  #schedule(): void {
    this.#nextTick = this.#timers.reduce((soonest, timer) => Math.min(soonest, dueTime(timer)), Infinity);
  }

  #takeCounts(): void {
    this.plan.counters.forEach(({ name, tallies }, index) => {
      const total = this.session.state.get(name);
      const added = total - this.#counted[index]!;
      this.#counted[index] = total;
      if (added > 0n) for (const { aggregation, keys } of tallies) aggregation.add(keys, added, 1n);
    });
  }

  /** A forked child has the sites of its parent, and a watchpoint's has many positions. */
  #addSite({ probe }: Tracepoint, description: ProbeDescription): HitSite {
    const names = { module: description.module, ...usdtNamesIn(description.collection.scope) };
    let last: { pid: number; position: SourcePosition; name: ProbeName } | undefined;
    const nameAt = ({ frame }: DHit): ProbeName => {
      const { pid, position } = frame!;
      if (last?.pid !== pid || last.position !== position)
        last = { pid, position, name: nameOfSite(probe, { ...names, position }, pid) };
      return last.name;
    };
    const site = { nameAt, readers: [] };
    this.#sites.set(description, site);
    return site;
  }

  #localsOf({ tid, probe }: RawSnapshot): Locals {
    if (!this.#usesLocals) return new Locals();
    const last = this.#firings.get(tid);
    const goesOn = last?.probe.address === probe.address && last.probe.tracepoint < probe.tracepoint;
    const locals = goesOn ? last.locals : new Locals();
    this.#firings.set(tid, { probe, locals });
    if (this.#firings.size > MOST_OPEN_FIRINGS) this.#firings.delete(this.#firings.keys().next().value!);
    return locals;
  }

  #fireOnHost(name: string, time: number, values: readonly bigint[] = []): DHit | undefined {
    const enabling = this.#onHost.find(({ probe }) => probe.name === name);
    if (!enabling) return undefined;
    const hit = Object.assign(new DHit(enabling.site, this.#processes, time, new Locals()), { arguments: values });
    this.#fire(enabling.clauses, hit, name !== "BEGIN");
    return hit;
  }

  /** After `exit`, only END and ERROR fire. */
  #fire(clauses: readonly CompiledClause[], hit: DHit, outlivesExit = false): void {
    const { output } = this.script.shared;
    for (const { run, processor } of clauses) {
      if (this.#hasExited && !outlivesExit) return;
      try {
        run(hit);
        if (output.hasRecord)
          output.endRecord(processor && { cpu: processor(hit), tid: hit.tid, probe: hit.site.nameAt(hit) });
      } catch (error) {
        if (!(error instanceof Fault)) throw error;
        output.discardRecord();
        this.#report(error, hit);
      }
    }
  }

  #report(fault: Fault, hit: DHit): void {
    const { message, at } = fault;
    const times = (this.#faults.get(at) ?? 0) + 1;
    this.#faults.set(at, times);
    const probe = hit.site.nameAt(hit);
    if (times <= FAULTS_SHOWN)
      this.sink.warn(`error on probe ${textOf(fullName(probe))}: ${message}${at ? `, at ${placeText(at)}` : ""}`);
    const id = BigInt(this.script.shared.output.idOf(probe));
    if (hit.frame || probe.name !== "ERROR") this.#fireOnHost("ERROR", hit.time, errorArguments(id, fault));
  }

  /** Until the script exits, or the run ends. BEGIN has run by the time that this returns its promise. */
  async run(): Promise<void> {
    const { session, plan } = this;
    try {
      this.#begin();
      const hasFrames = plan.tracepoints.some(({ clauses }) => clauses.length > 0);
      await (hasFrames ? this.#followFrames() : this.#followClock());
      const endTime = this.#now;
      // What was gathered is printed even if the run has failed. Its owner reports that.
      await session.stop().catch(() => undefined);
      this.#end(endTime);
      await this.#flush();
    } finally {
      this.#processes.symboliser?.files.close();
    }
  }

  get #now(): number {
    return Number(process.hrtime.bigint() - this.session.epoch);
  }

  /** Says whether to go on. */
  async #flush(): Promise<boolean> {
    const printed = this.script.shared.output.take();
    this.#isRead &&= await this.sink.write(printed);
    return this.#isRead && !this.#hasExited;
  }

  async #followFrames(): Promise<void> {
    const { session } = this;
    const { output } = this.script.shared;
    if (!(await this.#flush())) return;
    for await (const frames of session.batches()) {
      for (const frame of frames) {
        this.#hit(frame);
        if (this.#hasExited || (output.size > MOST_UNWRITTEN && !(await this.#flush()))) return;
      }
      this.#advance(session.time);
      if (!(await this.#flush())) return;
    }
  }

  async #followClock(): Promise<void> {
    const ending = new AbortController();
    const { signal } = ending;
    const end = (): void => ending.abort();
    this.session.finished.then(end, end);
    while ((await this.#flush()) && !signal.aborted) {
      const wait = Math.min(LONGEST_SLEEP_MS, (this.#nextTick - this.#now) / NS_A_MS);
      await sleep(Math.max(0, wait), undefined, { signal }).catch(() => undefined);
      if (!signal.aborted) this.#advance(this.#now);
    }
  }
}
