// Turns what the kernel tells into the records of a trace.

import type { LiveAddress } from "../model/address.js";
import type { SourcePosition } from "../model/location.js";
import { count } from "../model/words.js";
import { isClock } from "../perf/events.js";
import { explainRefusal } from "../perf/open.js";
import { readStatus } from "../system/proc.js";
import { errors } from "../target/errors.js";
import { threadsOf } from "../target/process-threads.js";
import type { Sampler, SamplerHost, Sampling } from "../target/sampling.js";
import type { UnpackedRecord } from "../trace/repack.js";
import { CodeFiles } from "./code-files.js";
import { type KernelEvent, KernelEvents } from "./kernel-events.js";
import { isKernelAddress, kernelPositionAt } from "./kernel-symbols.js";
import type { Layout } from "./layout.js";
import type { SamplingPlan } from "./plan.js";
import { bodyOf, describeSampledProbe } from "./probes.js";
import { isRunning, Processes } from "./processes.js";
import { ThreadNames } from "./thread-names.js";
import { NO_STACK, type Stack, type ThreadState, unwind } from "./unwind.js";
import { type Wait, Waits } from "./waits.js";

/** In the order of their tracepoints, and of each space's probes. */
const KINDS = ["sample", "wait"] as const;

export function samplingBy(plan: SamplingPlan): Sampling {
  const texts = [`profile:${plan.event.name}`, ...(plan.recordsWaits ? ["profile:waits"] : [])];
  return { texts, start: (host) => new PerfSampler(plan, host) };
}

class PerfSampler implements Sampler {
  readonly #plan: SamplingPlan;
  readonly #host: SamplerHost;
  readonly #events: KernelEvents;
  readonly #files: CodeFiles;
  readonly #processes: Processes;
  readonly #waits: Waits;
  readonly #names = new ThreadNames();
  readonly #firstProbes = new Map<Layout, number>();
  /** By space. */
  readonly #layouts = new Map<number, Layout>();
  #records: UnpackedRecord[] = [];
  #stoppedAt = Infinity;
  #unfollowed = 0;
  #wasAlive = true;
  #isFinished = false;
  #samples = 0;

  constructor(plan: SamplingPlan, host: SamplerHost) {
    const { pids, settings, epoch, foreignThreads } = host;
    const { followForks: followsForks } = settings;
    const threads = threadsOf(pids, followsForks);
    const listThreads = (): number[] => threads.list().filter((tid) => !foreignThreads.includes(tid));
    try {
      // There are two queues.
      this.#events = new KernelEvents(plan, { listThreads, followsForks, epoch, queueBytes: settings.bufferSize / 2 });
    } catch (error) {
      throw explainRefusal(error, pids[0]!);
    }
    if (this.#events.threads.length === 0) {
      this.#events.close();
      throw errors.ended(pids[0]!);
    }
    this.#plan = plan;
    this.#host = host;
    this.#files = new CodeFiles(settings.debugDirectories);
    this.#processes = new Processes(this.#files);
    this.#waits = new Waits(plan.stackSize, () => host.now());
    const since = host.now();
    for (const { tid } of this.#events.threads) {
      const status = readStatus(tid);
      if (!status) continue;
      const pid = Number(status.get("Tgid"));
      const layout = this.#processes.layoutOf(pid);
      this.#names.set(tid, status.get("Name") ?? "");
      // A launched program is stopped for the host, which is none of its own waiting.
      if (plan.recordsWaits && /^[SDT]/.test(status.get("State") ?? "")) this.#waits.begin(pid, tid, since, false, layout);
    }
  }

  get lost(): number[] {
    const { samples, changes } = this.#events.lost;
    // Nearly all changes are switches, and a wait is two of them.
    return [samples, Math.ceil(changes / 2)];
  }

  get warnings(): string[] {
    if (this.#unfollowed === 0) return [];
    return [`the program forked ${count(this.#unfollowed, "time")}; --follow-forks samples its children too`];
  }

  hasEnded(): boolean {
    const wasAlive = this.#wasAlive;
    this.#wasAlive = this.#host.pids.some(isRunning) || this.#processes.pids.some(isRunning);
    // One more pass, since a process may have started another just before it ended.
    return !wasAlive && !this.#wasAlive;
  }

  has(pid: number): boolean {
    return this.#processes.pids.includes(pid);
  }

  take(until: number): UnpackedRecord[] {
    this.#records = [];
    for (const event of this.#events.takeUntil(Math.min(until, this.#stoppedAt))) this.#absorb(event);
    if (until < this.#stoppedAt) {
      this.#waits.lookAtStacks();
    } else if (!this.#isFinished) {
      this.#finish();
    }
    const names = this.#names.takeNews(this.#records);
    if (names.size > 0) this.#host.note({ note: "threads", names });
    return this.#records;
  }

  stop(): void {
    this.#waits.lookAtStacks(Infinity);
    this.#stoppedAt = this.#host.now();
    this.#events.disable();
  }

  positionsAt(space: number, address: LiveAddress): SourcePosition[] | undefined {
    const layout = this.#layouts.get(space);
    return layout && (isKernelAddress(address) ? [kernelPositionAt(address)] : layout.positionsAt(Number(address)));
  }

  close(): void {
    this.#events.close();
    this.#files.close();
  }

  #finish(): void {
    this.#isFinished = true;
    for (const wait of this.#waits.takeAll()) this.#recordWait(wait, this.#stoppedAt);
    const total = this.#events.readTotals();
    const { event, pace } = this.#plan;
    // A clock counts in the kernel too, though it takes no sample there.
    if (!isClock(event) || event.mode !== "user" || !("period" in pace)) return;
    const unsampled = Math.max(0, total - (this.#samples + this.#events.lost.samples) * pace.period);
    this.#host.note({ note: "processorTime", total, unsampled });
  }

  #absorb(event: KernelEvent): void {
    const { pid, tid, time } = event;
    const processes = this.#processes;
    switch (event.kind) {
      case "sample": {
        this.#samples++;
        const body = bodyOf(this.#stackOf(pid, event.state), [event.period], event.kernelPc);
        return void this.#records.push({ probe: this.#probeOf("sample", processes.layoutOf(pid)), pid, tid, time, body });
      }
      case "switchStack":
        return this.#waits.expect(tid, this.#stackOf(pid, event.state));
      case "switchOut":
        return this.#waits.begin(pid, tid, time, event.isPreempted, processes.layoutOf(pid));
      case "switchIn": {
        const wait = this.#waits.end(tid, time);
        return wait && this.#recordWait(wait, time);
      }
      case "mapped":
        return processes.map(pid, event.mapping);
      case "named":
        this.#names.set(tid, event.name);
        return event.isExec ? processes.exec(pid) : undefined;
      case "started":
        if (pid !== event.parent && !this.#host.settings.followForks) return void this.#unfollowed++;
        this.#names.inherit(tid, event.parentTid);
        return processes.start(pid, tid, event.parent);
      case "ended":
        this.#waits.end(tid, time);
        this.#names.end(tid);
        return processes.end(pid, tid);
      case "gap":
        // Any of them may have ended, and another begun.
        this.#waits.takeAll();
        return processes.survey(pid);
    }
  }

  #stackOf(pid: number, state: ThreadState | undefined): Stack {
    return state ? unwind(state, this.#processes.layoutOf(pid)) : NO_STACK;
  }

  #recordWait({ pid, tid, since, isPreempted, layout, stack }: Wait, time: number): void {
    if (time <= since) return;
    const body = bodyOf(stack, [time - since, Number(isPreempted)]);
    this.#records.push({ probe: this.#probeOf("wait", layout), pid, tid, time, body });
  }

  #probeOf(kind: (typeof KINDS)[number], layout: Layout): number {
    let first = this.#firstProbes.get(layout);
    if (first === undefined) {
      const kinds = this.#plan.recordsWaits ? KINDS : KINDS.slice(0, 1);
      first = this.#host.addProbes((space) => {
        this.#layouts.set(space, layout);
        return kinds.map((each, index) => describeSampledProbe(each, this.#host.firstTracepoint + index, space));
      });
      this.#firstProbes.set(layout, first);
    }
    return first + KINDS.indexOf(kind);
  }
}
