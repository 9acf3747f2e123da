// Turns the kernel's samples and context switches into a trace's snapshots, of probes that have no one address.

import { basename } from "node:path";
import { computed } from "../../compile/expression/places.js";
import { BOOL, LONG, VOID_POINTER } from "../../compile/expression/types.js";
import { liveAddress, type LiveAddress } from "../../model/address.js";
import { DEFAULT_LIMITS, type MetadataFields } from "../../model/collection.js";
import type { CodePlace, FoundPositions, LocalSource } from "../../model/location.js";
import { cached } from "../../model/memo.js";
import type { Field } from "../../model/probe.js";
import type { ProbeDescription, RawSnapshot } from "../../model/raw-snapshot.js";
import { CALLER_INTERRUPTED, HALF_RANGE, STATUS_SHORT, WORD } from "../../model/record-layout.js";
import { missing, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { count } from "../../model/words.js";
import { isCompiledFrom } from "../../symbols/source-match.js";
import { type CodeName, symbolIn } from "../../symbols/symboliser.js";
import { isClock } from "../../system/perf/events.js";
import { explainRefusal } from "../../system/perf/open.js";
import { liveThreadOf, readStatus } from "../../system/proc.js";
import type { UnpackedRecord } from "../../trace/pack.js";
import { NO_COLLECTION } from "../../trace/values/machine.js";
import { errors } from "../../tracer/errors.js";
import type { Sampler, SamplerHost, Sampling, ThreadStart } from "../../tracer/sampler.js";
import { CodeFiles, isKernelAddress, JitSymbols, kernelPositionAt } from "./code-files.js";
import { type KernelEvent, KernelEvents } from "./kernel-events.js";
import type { SamplingPlan } from "./plan.js";
import { isRunning, type Layout, SampledProcesses } from "./processes.js";
import { MOST_CALLERS, NO_STACK, type Backtrace, type ThreadState, unwind } from "./unwind.js";
import { fromKnownCall, type OffCpuWait, Waits } from "./waits.js";

/** The words of each kind's record, before its pc and its stack. The packer looks for new addresses from the pc on. */
const WORDS: Record<"sample" | "wait", readonly (readonly [name: keyof MetadataFields, Type])[]> = {
  sample: [["period", LONG]],
  wait: [
    ["duration", LONG],
    ["preempted", BOOL],
  ],
};

const wordOfRecord = (index: number): Term => ({ op: "event", offset: index * WORD });

function describeSampledProbe(
  kind: keyof typeof WORDS,
  plan: SamplingPlan,
  tracepoint: number,
  space: number,
): ProbeDescription {
  const processor = kind === "sample" && plan.recordsProcessor ? [["cpu", LONG] as const] : [];
  const words = [...WORDS[kind], ...processor, ["pc", VOID_POINTER] as const];
  const values = words.map(([name, type], index) => [name, computed(type, wordOfRecord(index))] as const);
  const given = new Map([["rip", values.at(-1)![1]], ...values]);
  const fields = words.map((_, index): Field => ({ kind: "word", term: wordOfRecord(index) }));
  return {
    tracepoint,
    space,
    address: liveAddress(0),
    kind,
    module: "",
    position: {},
    method: "trap",
    reason: "a perf event",
    collection: {
      collected: [
        ...values.slice(0, -1).map(([name, value]) => ({ name: `$${name}`, kind: "value" as const, value })),
        { name: "$stack", kind: "stack" },
      ],
      fields: [...fields, { kind: "stack", limit: MOST_CALLERS + 1 }],
      scope: { ...NO_COLLECTION.scope, frameAddress: missing("a sample has only its stack"), given },
      limits: { ...DEFAULT_LIMITS, stackDepth: MOST_CALLERS + 1 },
      metadata: Object.fromEntries(words.map(([name], index) => [name, index])),
    },
  };
}

/** Of a sample whose plan `recordsProcessor`. */
export const processorOf = ({ captures }: RawSnapshot): bigint =>
  (captures[WORDS.sample.length] as { value: bigint }).value;

const HALF = WORD / 2;
const INTERRUPTED_HALF = Number(CALLER_INTERRUPTED / BigInt(HALF_RANGE));

/** `words` are as the kind of probe has them. In the kernel, the place in the program is the first caller. */
function bodyOf(stack: Backtrace, words: readonly number[], kernelPc?: bigint): Buffer {
  const { pc, complete } = stack;
  const callers = kernelPc === undefined || pc === 0 ? stack.callers : [{ pc, interrupted: true }, ...stack.callers];
  const body = Buffer.allocUnsafe(WORD * (2 + words.length + callers.length));
  let at = 0;
  const put = (word: number, highBits = 0): void => {
    body.writeUInt32LE(word >>> 0, at);
    at = body.writeUInt32LE(((word / HALF_RANGE) | highBits) >>> 0, at + HALF);
  };
  for (const word of words) put(word);
  if (kernelPc === undefined) put(pc);
  else at = body.writeBigUInt64LE(kernelPc, at);
  put(callers.length * WORD + (complete ? 0 : STATUS_SHORT));
  for (const caller of callers) put(caller.pc, caller.interrupted ? INTERRUPTED_HALF : 0);
  return body;
}

/** What threads are called. A trace is told only of those that have records in it. */
class ThreadNames {
  readonly #names = new Map<number, string>();
  readonly #told = new Map<number, string>();
  readonly #ended = new Set<number>();

  get(tid: number): string | undefined {
    return this.#names.get(tid);
  }

  set(tid: number, name: string): void {
    this.#names.set(tid, name);
    this.#ended.delete(tid);
  }

  inherit(tid: number, parent: number): void {
    const name = this.#names.get(parent);
    if (name !== undefined) this.set(tid, name);
  }

  end(tid: number): void {
    this.#ended.add(tid);
  }

  /** The names of these records' threads, where they are new or have changed. */
  takeNews(records: readonly { readonly tid: number }[]): Map<number, string> {
    const news = new Map<number, string>();
    for (const { tid } of records) {
      const name = this.#names.get(tid);
      if (name === undefined || name === this.#told.get(tid)) continue;
      news.set(tid, name);
      this.#told.set(tid, name);
    }
    for (const tid of this.#ended) for (const table of [this.#names, this.#told]) table.delete(tid);
    this.#ended.clear();
    return news;
  }
}

/** In the order of their tracepoints, and of each space's probes. */
const KINDS = ["sample", "wait"] as const;

export function samplingBy(plan: SamplingPlan): Sampling {
  const texts = [`profile:${plan.event.name}`, ...(plan.recordsWaits ? ["profile:waits"] : [])];
  return { texts, plan, start: (host) => new PerfSampler(plan, host) };
}

function openEvents(plan: SamplingPlan, host: SamplerHost): KernelEvents {
  const kernels = host.pids.find((pid) => isRunning(pid) && readStatus(liveThreadOf(pid))?.has("VmSize") === false);
  if (kernels !== undefined) throw errors.kernelThread(kernels);
  const events = new KernelEvents(plan, host);
  if (events.rings.threads.length > 0) return events;
  events.rings.close();
  throw errors.ended(host.pids[0]!);
}

export class PerfSampler implements Sampler {
  readonly #events: KernelEvents;
  readonly #files: CodeFiles;
  readonly #processes: SampledProcesses;
  readonly #waits = new Waits();
  readonly #names = new ThreadNames();
  readonly #firstProbes = new Map<Layout, number>();
  /** By space. */
  readonly #layouts = new Map<number, { layout: Layout; jit: JitSymbols; name: string | undefined }>();
  #records: UnpackedRecord[] = [];
  #stoppedAt = Infinity;
  #unfollowed = 0;
  #wasAlive = true;
  #isFinished = false;
  #samples = 0;
  #abandonedWaits = 0;

  constructor(
    private readonly plan: SamplingPlan,
    private readonly host: SamplerHost,
    private readonly onThreadStart?: (start: ThreadStart) => void,
  ) {
    this.#files = new CodeFiles(host.settings.debugDirectories);
    this.#processes = new SampledProcesses(this.#files, (address) => host.isOwn(liveAddress(address)));
    try {
      this.#events = openEvents(plan, host);
    } catch (error) {
      throw explainRefusal(error, host.pids[0]!);
    }
    this.#meetThreads();
  }

  get lost(): number[] {
    const { samples, changes } = this.#events.lost;
    // Nearly all changes are switches, and a wait is two of them.
    return [samples, Math.ceil(changes / 2) + this.#abandonedWaits];
  }

  get warnings(): string[] {
    if (this.#unfollowed === 0) return [];
    return [`the program forked ${count(this.#unfollowed, "time")}; --follow-forks samples its children too`];
  }

  takeLostSince(): number {
    return Math.max(0, this.#events.takeLostSince());
  }

  hasEnded(): boolean {
    const wasAlive = this.#wasAlive;
    this.#wasAlive = this.host.pids.some(isRunning) || this.#processes.pids.some(isRunning);
    // One more pass, since a process may have started another just before it ended.
    return !wasAlive && !this.#wasAlive;
  }

  has(pid: number): boolean {
    return this.#processes.pids.includes(pid);
  }

  take(until: number): UnpackedRecord[] {
    this.#records = [];
    for (const event of this.#events.takeUntil(Math.min(until, this.#stoppedAt))) this.#absorb(event);
    if (until >= this.#stoppedAt && !this.#isFinished) this.#finish();
    const names = this.#names.takeNews(this.#records);
    if (names.size > 0) this.host.note({ note: "threads", names });
    return this.#records;
  }

  stop(): void {
    this.#stoppedAt = this.host.now();
    this.#events.disable();
  }

  positionsAt(space: number, address: LiveAddress): FoundPositions | undefined {
    const known = this.#layouts.get(space);
    if (!known) return undefined;
    if (isKernelAddress(address)) return [kernelPositionAt(address)];
    const positions = known.layout.positionsAt(Number(address), known.jit);
    return (positions[0]?.origin && this.host.nameElsewhere?.(positions)) ?? positions;
  }

  isCompiledFrom(source: LocalSource, { space, address }: CodePlace): boolean | undefined {
    const code = this.#layouts.get(space)?.layout.at(Number(address));
    return code?.file && isCompiledFrom(code.file.module, Number(address) - code.bias, source);
  }

  /** As `Symboliser` has it. Undefined for a space that is not its own. */
  symbolAt(space: number, address: LiveAddress): CodeName | undefined {
    const layout = this.#layouts.get(space)?.layout;
    const code = layout?.at(Number(address));
    if (!code?.file) return layout && { module: code && (basename(code.path) || undefined) };
    return symbolIn(code.file.module, code.file.module.name, address - BigInt(code.bias));
  }

  /** Of the process whose space that is. */
  nameOf(space: number): string | undefined {
    return this.#layouts.get(space)?.name;
  }

  close(): void {
    this.#events.rings.close();
    this.#files.close();
  }

  #meetThreads(): void {
    const since = this.host.now();
    const pids = new Set<number>();
    const blocked: number[] = [];
    for (const { tid } of this.#events.rings.threads) {
      const status = readStatus(tid);
      if (!status) continue;
      const pid = Number(status.get("Tgid"));
      if (!pids.has(pid)) this.#processes.rescan(pid);
      pids.add(pid);
      this.#names.set(tid, status.get("Name") ?? "");
      // A launched program is stopped for the host (`t`), which is no wait of its own.
      const isWaiting = /^[SDT]/.test(status.get("State") ?? "");
      if (!this.plan.recordsWaits || !isWaiting) continue;
      this.#waits.begin(pid, tid, since, false, this.#processes.layoutOf(pid));
      blocked.push(tid);
    }
    if (this.plan.recordsWaits) this.#events.watchSleepers(blocked);
  }

  #finish(): void {
    this.#isFinished = true;
    for (const wait of this.#waits.takeAll()) this.#recordWait(wait, this.#stoppedAt);
    const total = this.#events.readTotals();
    const { event, pace } = this.plan;
    // A clock counts in the kernel even where it takes no sample there, and in threads that end before their first.
    if (!isClock(event) || event.mode === "kernel" || !("period" in pace)) return;
    const unsampled = Math.max(0, total - (this.#samples + this.#events.lost.samples) * pace.period);
    this.host.note({ note: "processorTime", total, unsampled });
  }

  #absorb(event: KernelEvent): void {
    const { pid, tid, time } = event;
    const processes = this.#processes;
    switch (event.kind) {
      case "sample": {
        this.#samples++;
        const words = this.plan.recordsProcessor ? [event.period, event.cpu] : [event.period];
        const body = bodyOf(this.#stackOf(pid, event.state), words, event.kernelPc);
        const probe = this.#probeOf("sample", pid, processes.layoutOf(pid));
        return void this.#records.push({ probe, pid, tid, time, body });
      }
      case "switchStack":
        return this.#waits.expect(tid, this.#stackOf(pid, event.state));
      case "look":
        return this.#waits.see(tid, event.began, event.state);
      case "blocked":
      case "preempted":
        return this.#waits.begin(pid, tid, time, event.kind === "preempted", processes.layoutOf(pid));
      case "resumed": {
        const wait = this.#waits.end(tid);
        return wait && this.#recordWait(wait, time);
      }
      case "mapped":
        return processes.map(pid, event.mapping);
      case "named":
        return this.#names.set(tid, event.name);
      case "executed":
        this.#names.set(tid, event.name);
        return processes.exec(pid);
      case "forked":
      case "cloned":
        if (event.kind === "forked" && !this.host.settings.followForks) return void this.#unfollowed++;
        this.#names.inherit(event.childTid, tid);
        this.onThreadStart?.({ pid: event.childPid, tid: event.childTid, time });
        return processes.start(event.childPid, event.childTid, pid);
      case "ended":
        this.#waits.end(tid);
        this.#names.end(tid);
        return processes.end(pid, tid);
      case "gap":
        // During the gap any open wait may have ended, and another begun.
        this.#abandonedWaits += this.#waits.takeAll().length;
        return processes.rescan(pid);
    }
  }

  #stackOf(pid: number, state: ThreadState | undefined): Backtrace {
    return state ? unwind(state, this.#processes.layoutOf(pid)) : NO_STACK;
  }

  #recordWait({ pid, tid, since, isPreempted, layout, stack }: OffCpuWait, time: number): void {
    if (time <= since) return;
    const body = bodyOf(fromKnownCall(stack, layout), [time - since, Number(isPreempted)]);
    this.#records.push({ probe: this.#probeOf("wait", pid, layout), pid, tid, time, body });
  }

  #probeOf(kind: (typeof KINDS)[number], pid: number, layout: Layout): number {
    const addProbes = (): number =>
      this.host.addProbes((space) => {
        this.#layouts.set(space, { layout, jit: new JitSymbols(pid), name: this.#names.get(pid) });
        const kinds = this.plan.recordsWaits ? KINDS : KINDS.slice(0, 1);
        return kinds.map((each, index) =>
          describeSampledProbe(each, this.plan, this.host.firstTracepoint + index, space),
        );
      });
    return cached(this.#firstProbes, layout, addProbes) + KINDS.indexOf(kind);
  }
}
