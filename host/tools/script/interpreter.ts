// Runs a script's clauses over hits, which come in the order of time.

import { setTimeout as sleep } from "node:timers/promises";
import type { SourcePosition } from "../../model/location.js";
import { monotonicNow } from "../../command/machine.js";
import { isSampled, type ProbeDescription, type RawSnapshot } from "../../model/raw-snapshot.js";
import { NS_A_MS } from "../../model/time.js";
import { count } from "../../model/words.js";
import type { Symboliser } from "../../symbols/symboliser.js";
import type { Row } from "../../tracer/buffer/tables.js";
import type { Session } from "../../tracer/session.js";
import type { Script } from "./compile.js";
import { fixedNames, type HostProbe, inProgram, nameOfSite, usdtNamesIn } from "./descriptions.js";
import type { Enabling } from "./enablings.js";
import { Fault, placeText } from "./errors.js";
import { type CompiledClause, Executor, recordReader, type Step } from "./executor.js";
import { DHit, fullName, type HitSite, Locals, type ProbeName } from "./hit.js";
import type { InstructionOf } from "./instructions.js";
import { Placement, UNKNOWABLE } from "./placement.js";
import { Processes } from "./processes.js";
import { probeNumberOf, rowReader, type RowReader, shapeNumberOf } from "./rows.js";
import type { Pace, ScriptSampling } from "./sampling.js";
import { textOf } from "./strings.js";
import type { Position } from "./syntax.js";
import type { ScriptPlan } from "./tracepoints.js";
import type { Allowance } from "./values.js";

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
  readonly enabling: Enabling;
  readonly probe: HostProbe;
  readonly site: HitSite;
  /** With the script's revision that they were compiled for. */
  compiled?: { readonly revision: number; readonly clauses: readonly CompiledClause[] };
}

interface Timer extends HostEnabling {
  readonly period: number;
  fired: number;
}

interface Sampled extends HostEnabling {
  readonly pace: Pace;
}

/** What the host does for one probe of the program. */
interface ProgramSite extends HitSite {
  readonly takeRecord: Step;
  readonly clauses: readonly CompiledClause[];
  readonly rows: readonly RowReader[];
}

const NO_LOCALS = new Locals();

const dueTime = ({ period, fired }: Timer): number => Math.round(period * (fired + 1));

/** In DTrace `arg2` and `arg3` are the action's index and an offset in its bytecode, and there are none here. */
function errorArguments(probeId: bigint, { code, address }: Fault): bigint[] {
  const [unused, action, offset] = [0n, 0n, -1n];
  return [unused, probeId, action, offset, BigInt(code), address].map((it) => BigInt.asUintN(64, it));
}

/** Runs a script over a session's snapshots, or by the clock alone where it will have none. */
export class ScriptRun {
  /** When the next tick is due, in nanoseconds since the run began. */
  #nextTick = Infinity;
  #isRead = true;
  readonly #processes: Processes;
  readonly #onHost: HostEnabling[];
  readonly #timers: Timer[];
  readonly #sampled: Sampled[];
  readonly #sites = new WeakMap<ProbeDescription, ProgramSite>();
  /** By thread. One firing may be several frames, one for each tracepoint at its site. */
  readonly #firings = new Map<number, { readonly probe: ProbeDescription; readonly locals: Locals }>();
  readonly #usesLocals: boolean;
  readonly #faults = new Map<Position | undefined, number>();

  constructor(
    private readonly script: Script,
    private readonly plan: ScriptPlan,
    private readonly sink: Sink,
    private readonly session: Session,
    symboliser?: Symboliser,
    private readonly sampling?: ScriptSampling,
  ) {
    this.#processes = new Processes(session, symboliser, sampling);
    this.#onHost = script.enablings.flatMap((enabling) => {
      const { probe } = enabling;
      if (inProgram(probe)) return [];
      const name = fixedNames(probe) as ProbeName;
      return [{ enabling, probe, site: { nameAt: () => name } }];
    });
    this.#timers = this.#onHost.flatMap((it) =>
      it.probe.family === "tick" ? [{ ...it, period: it.probe.period, fired: 0 }] : [],
    );
    this.#sampled = this.#onHost.flatMap((it) =>
      it.probe.family === "profile" ? [{ ...it, pace: sampling!.paceOf(it.probe.period) }] : [],
    );
    this.#usesLocals = script.shared.variables.all.some(
      ({ scope, residence }) => scope === "this" && residence !== "program",
    );
    this.#schedule();
  }

  get #hasExited(): boolean {
    return this.script.shared.status !== undefined;
  }

  #begin(): void {
    const hit = this.#fireOnHost("BEGIN", 0);
    const { variables, store } = this.script.shared;
    for (const variable of hit ? variables.all : []) {
      const value = variable.residence === "mirrored" && variable.isShared ? store.get(hit!, variable, []) : undefined;
      if (typeof value === "bigint") this.session.state.set(variable.mirror, BigInt.asIntN(64, value));
    }
    if (this.plan.tracepoints.length > 0) this.session.tables.onRow = (row) => this.#takeRow(row);
  }

  /** Fires the ticks that are due by then. */
  #advance(time: number): void {
    while (this.#nextTick <= time && !this.#hasExited) {
      const timer = this.#timers.find((it) => dueTime(it) === this.#nextTick)!;
      if (this.script.residence.isHostIdle && this.plan.tracepoints.length > 0) this.session.tables.takeRows();
      this.#fire(this.#clausesOf(timer), new DHit(timer.site, this.#processes, this.#nextTick, new Locals()));
      timer.fired++;
      this.#schedule();
    }
  }

  #hit(frame: RawSnapshot): void {
    const { probe, time } = frame;
    if (time >= this.#nextTick) this.#advance(time);
    if (this.sampling) for (const start of this.sampling.takeStarts(time)) this.script.shared.store.startThread(start);
    if (isSampled(probe)) return this.#sample(frame);
    const site = this.#sites.get(probe) ?? this.#addSite(probe);
    const hit = new DHit(site, this.#processes, time, this.#localsOf(frame), frame);
    site.takeRecord(hit);
    this.#fire(site.clauses, hit);
  }

  #sample(taken: RawSnapshot): void {
    for (const sampled of this.#sampled) {
      if (!sampled.pace.firesAt(taken)) continue;
      const { frame, arguments: values } = this.sampling!.sampleOf(taken);
      const hit = new DHit(sampled.site, this.#processes, frame.time, new Locals(), frame);
      this.#fire(this.#clausesOf(sampled), Object.assign(hit, { arguments: values }));
    }
  }

  /** The program can write to its rows, so one may name what is not there. */
  #takeRow(row: Row): void {
    const probe = this.session.catalogue.probes[probeNumberOf(row)];
    if (!probe || isSampled(probe) || this.#hasExited) return;
    const site = this.#sites.get(probe) ?? this.#addSite(probe);
    const { address: pc, position, space } = probe;
    const positionsAt: RawSnapshot["positionsAt"] = (address) =>
      this.#processes.symboliser?.positionsAt(space, address) ?? [];
    site.rows[shapeNumberOf(row)]?.(row, (captures) => {
      const frame = { number: 0, time: 0, pid: row.pid, tid: row.tid, probe, pc, position, captures, positionsAt };
      return new DHit(site, this.#processes, 0, NO_LOCALS, frame);
    });
  }

  #end(time: number): void {
    const { aggregations, aggregationAllowance, store, output } = this.script.shared;
    this.#fireOnHost("END", time);
    output.printRest([...aggregations.values()].filter(({ signature }) => signature));
    for (const [at, times] of this.#faults) {
      if (times > FAULTS_SHOWN) this.sink.warn(`${count(times, "error")} in all${at ? ` at ${placeText(at)}` : ""}`);
    }
    const inProgram = this.plan.tracepoints.length > 0 ? this.session.tables.drops : { variables: 0, aggregations: 0 };
    store.allowance.drops += inProgram.variables;
    this.#warnOfDrops(store.allowance, "dynamic variable drop", "dynvarsize");
    this.#warnOfDrops(aggregationAllowance, "aggregation drop", "aggsize");
    const { failures, drops } = this.script.shared.speculations;
    if (failures > 0)
      this.sink.warn(`${count(failures, "failed speculation")}: every buffer was in use; -x nspec=N gives more`);
    if (drops > 0)
      this.#warnOfDrops({ drops, limit: this.script.shared.options.specsize }, "speculative drop", "specsize");
    if (inProgram.aggregations > 0)
      this.sink.warn(
        `${count(inProgram.aggregations, "aggregation drop")}: new keys came faster than they were taken; --on-full wait loses none`,
      );
  }

  #warnOfDrops({ drops, limit }: Pick<Allowance, "drops" | "limit">, noun: string, option: string): void {
    if (drops === 0) return;
    this.sink.warn(
      `${count(drops, noun)}: the memory limit of ${limit} bytes was reached; -x ${option}=SIZE raises it`,
    );
  }

  #schedule(): void {
    this.#nextTick = this.#timers.reduce((soonest, timer) => Math.min(soonest, dueTime(timer)), Infinity);
  }

  /** Otherwise a tick waits its turn among the hits. A site may need the host where its draft did not. */
  get #ticksByClock(): boolean {
    const { plan, script, sampling } = this;
    if (plan.tracepoints.length === 0 && !sampling) return true;
    return script.residence.isHostIdle && !plan.placements.some(({ needsHost }) => needsHost);
  }

  /** A library that is loaded later may show the type of a variable that they use. */
  #clausesOf(onHost: HostEnabling): readonly CompiledClause[] {
    const { script } = this;
    if (onHost.compiled?.revision === script.revision) return onHost.compiled.clauses;
    script.shared.operations = 0;
    const { bound } = script.bind(onHost.enabling, { isFinal: true, survive: () => undefined });
    const { clauses } = new Executor(script.shared, new Placement(bound, UNKNOWABLE));
    onHost.compiled = { revision: script.revision, clauses };
    return clauses;
  }

  /** A forked child has the sites of its parent, and a watchpoint's has many positions. */
  #addSite(description: ProbeDescription): ProgramSite {
    const { collection, tracepoint } = description;
    const { probe } = this.plan.tracepoints[tracepoint - 1]!;
    const placement = this.plan.placements[collection.script!.number]!;
    const executor = new Executor(this.script.shared, placement, collection);
    const rows = Array.from(placement.rows, ([it, shape]) =>
      rowReader(executor, it as InstructionOf<"aggregate">, shape),
    );
    const names = { module: description.module, ...usdtNamesIn(description.collection.scope) };
    let last: { pid: number; position: SourcePosition; name: ProbeName } | undefined;
    const nameAt = ({ frame }: DHit): ProbeName => {
      const { pid, position } = frame!;
      if (last?.pid !== pid || last.position !== position)
        last = { pid, position, name: nameOfSite(probe, { ...names, position }, pid) };
      return last.name;
    };
    const site = { nameAt, takeRecord: recordReader(collection.fields), clauses: executor.clauses, rows };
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
    this.#fire(this.#clausesOf(enabling), hit, name !== "BEGIN");
    return hit;
  }

  /** After `exit`, only END and ERROR fire. */
  #fire(clauses: readonly CompiledClause[], hit: DHit, outlivesExit = false): void {
    const { output, store } = this.script.shared;
    for (const { run, processor } of clauses) {
      if (this.#hasExited && !outlivesExit) break;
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
    store.endFiring(hit);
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
      const frames = plan.tracepoints.length > 0 || this.sampling ? this.#followFrames() : undefined;
      await Promise.race([frames ?? [], this.#ticksByClock ? this.#followClock() : []].flat());
      const endTime = this.#now;
      // What was gathered is printed even if the run has failed. Its owner reports that.
      await session.stop().catch(() => undefined);
      await frames;
      this.#end(endTime);
      await this.#flush();
    } finally {
      this.#processes.symboliser?.files.close();
    }
  }

  get #now(): number {
    return Number(monotonicNow() - this.session.epoch);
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
    const batches = session.batches();
    if (!(await this.#flush())) return;
    for await (const frames of batches) {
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
      const wait = Math.min(LONGEST_SLEEP_MS, this.#ticksByClock ? (this.#nextTick - this.#now) / NS_A_MS : Infinity);
      await sleep(Math.max(0, wait), undefined, { signal }).catch(() => undefined);
      if (!signal.aborted && this.#ticksByClock) this.#advance(this.#now);
    }
  }
}
