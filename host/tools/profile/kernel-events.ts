// What the kernel tells of the sampled threads, in the order of time.

import { WORD } from "../../model/record-layout.js";
import { NS_A_MS } from "../../model/time.js";
import { threadsOf } from "../../process/threads.js";
import { DUMMY_EVENT, type PerfEvent } from "../../system/perf/events.js";
import {
  type Attributes,
  controlEvent,
  type Flag,
  inheritance,
  openOnEveryThread,
  type Threads,
} from "../../system/perf/open.js";
import { MISC, type PerfRecord, RECORD_TYPE, SAMPLE, SAMPLE_AT, type ThreadChange } from "../../system/perf/records.js";
import { Rings, type RingSource } from "../../system/perf/rings.js";
import type { SamplerHost } from "../../tracer/sampler.js";
import { REGISTER } from "../../x86/index.js";
import type { SamplingPlan } from "./plan.js";
import type { ThreadState } from "./unwind.js";

/** A thread's stack: at a sample, as it is about to leave its processor, or while it sleeps. */
type StackEvent = { readonly time: number; readonly pid: number; readonly tid: number } & (
  | {
      readonly kind: "sample";
      readonly kernelPc: bigint | undefined;
      readonly period: number;
      readonly cpu: number;
      state?: ThreadState;
    }
  | { readonly kind: "switchStack"; state?: ThreadState }
  /** It was read through /proc from `began` until `time`. The event has no `pid`. */
  | { readonly kind: "look"; readonly began: number; state: ThreadState }
);

export type KernelEvent = StackEvent | ThreadChange;

/** Each has rings of its own, so that a flood of one costs nothing of the others, and losses can be told apart. */
const SOURCE = { samples: 0, changes: 1, switchStacks: 2, looks: 3 } as const;
/** `struct look` */
const LOOK_AT = { tid: 0, began: 8, ended: 16, stackPointer: 24, pc: 32, stack: 40 } as const;
const RING_BYTES = { samples: 8 << 20, changes: 1 << 20, switchStacks: 2 << 20 } as const;

/** ax, bx, cx, dx, si, di, bp, sp and ip, then r8 to r15. */
const SAMPLED_REGISTERS = 0xff01ff;
/** For each register in DWARF's order, its place among the sampled registers. */
const REGISTER_PLACES = [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8];
const REGISTERS_SIZE = WORD * (1 + REGISTER_PLACES.length);
/** A sample has its processor first, and then its period if that varies. */
const PERIOD_AT = SAMPLE_AT.rest + WORD;
const ABI = { none: 0, x64: 2 } as const;

// Even a stack for which its ring has no room costs the program nearly as much as the record of its context switch. So
// during a flood of switches, stacks are asked for only now and then.

/** A flood leaves more switches than this without a stack, between two polls. */
const FLOOD = 500;
const SHORTEST_PAUSE_NS = 100 * NS_A_MS;
/** A pause lasts this many times as long as it took to disable the events, which grows with the number of threads. */
const PAUSE_TO_COST = 100;

function sourcesOf(plan: SamplingPlan, followsForks: boolean): RingSource[] {
  const { event, pace, stackSize, recordsWaits, switches } = plan;
  const common = (flags: readonly Flag[], sampled: number): Attributes => ({
    flags: ["disabled", "sample_id_all", ...inheritance(followsForks), ...flags],
    sample_type: SAMPLE.tid | SAMPLE.time | sampled,
  });
  const stackFields = SAMPLE.ip | SAMPLE.cpu | SAMPLE.userRegisters | SAMPLE.userStack;
  // Asked for its period, a software event would take a sample every time.
  const withStacks = (sampled: PerfEvent, period: number, isFrequency: boolean): RingSource => ({
    event: sampled,
    bytes: RING_BYTES.samples,
    stackAt: PERIOD_AT + (isFrequency ? WORD : 0) + REGISTERS_SIZE,
    attributes: {
      ...(isFrequency ? common(["freq"], stackFields | SAMPLE.period) : common([], stackFields)),
      sample_period: period,
      sample_regs_user: SAMPLED_REGISTERS,
      sample_stack_user: stackSize,
    },
  });
  const changes: Flag[] = ["mmap", "mmap2", "comm", "comm_exec", "task"];
  if (recordsWaits) changes.push("context_switch");
  return [
    "period" in pace ? withStacks(event, pace.period, false) : withStacks(event, pace.frequency, true),
    { event: DUMMY_EVENT, bytes: RING_BYTES.changes, attributes: common(changes, 0) },
    // A stack at every switch would slow a program that switches often by half.
    ...(switches ? [{ ...withStacks(switches, 1, false), bytes: RING_BYTES.switchStacks, isPaced: true }] : []),
  ];
}

function lookIn(record: PerfRecord): KernelEvent {
  const registers = REGISTER_PLACES.map(() => NaN);
  registers[REGISTER.rsp] = record.word(LOOK_AT.stackPointer);
  registers[REGISTER.rip] = record.word(LOOK_AT.pc);
  const [began, time] = [record.time(LOOK_AT.began), record.time(LOOK_AT.ended)];
  const state = { registers, stack: record.from(LOOK_AT.stack) };
  return { kind: "look", time, began, pid: 0, tid: record.word(LOOK_AT.tid), state };
}

export class KernelEvents {
  readonly rings: Rings;
  readonly #sources: readonly RingSource[];
  /** The events that were read before their turn. */
  #early: KernelEvent[] = [];
  /** By source: the time of the last record that was read. */
  readonly #lastTimes = Object.values(SOURCE).map(() => 0);
  #lostSince = Infinity;
  /** While there are no stacks at context switches: when they come back. */
  #pausedUntil: number | undefined;

  constructor(
    private readonly plan: SamplingPlan,
    { pids, settings, epoch, foreignThreads }: SamplerHost,
  ) {
    const all = threadsOf(pids, settings.followForks);
    const list = (): number[] => all.list().filter((tid) => !foreignThreads.includes(tid));
    // To miss a thread that starts in these moments is better than to stop the program.
    const threads: Threads = { list, whileHeld: (action) => action() };
    this.#sources = sourcesOf(plan, settings.followForks);
    // The buffer is divided between two queues.
    this.rings = new Rings(this.#sources, settings.bufferSize / 2, epoch, (open) => openOnEveryThread(threads, open));
    this.#control("enable");
    if (!plan.switches) this.#pausedUntil = Infinity;
  }

  /** Records for which there was no room. */
  get lost(): { samples: number; changes: number } {
    return { samples: this.rings.lost[SOURCE.samples]!, changes: this.rings.lost[SOURCE.changes]! };
  }

  /** The events' stacks are valid only until the next call. */
  takeUntil(time: number): KernelEvent[] {
    const events = this.#early;
    this.rings.read((source, record) => {
      if (source === SOURCE.looks) return void events.push(lookIn(record));
      const event =
        record.type === RECORD_TYPE.sample ? this.#sample(source, record) : record.change(source !== SOURCE.changes);
      if (event?.kind === "gap" && source !== SOURCE.switchStacks)
        this.#lostSince = Math.min(this.#lostSince, this.#lastTimes[source]!);
      if (!event || (event.kind === "gap" && source !== SOURCE.changes)) return;
      events.push(event);
      this.#lastTimes[source] = event.time;
    });
    const countOf = (wanted: KernelEvent["kind"]): number => events.filter(({ kind }) => kind === wanted).length;
    this.#throttle(time, countOf("blocked") + countOf("preempted") - countOf("switchStack"));
    events.sort((a, b) => a.time - b.time);
    this.#early = events.splice(events.findLastIndex((event) => event.time <= time) + 1);
    for (const event of this.#early)
      if ("state" in event && event.state) event.state = { ...event.state, stack: Buffer.from(event.state.stack) };
    return events;
  }

  /** When the losses began that have come to light since the last call. The kernel tells of one only as it ends. */
  takeLostSince(): number {
    const since = this.#lostSince;
    this.#lostSince = Infinity;
    return since;
  }

  /** Starts reading the stacks of sleeping threads. `blocked` are the threads that are asleep already. */
  watchSleepers(blocked: readonly number[]): void {
    this.rings.watchSleepers(SOURCE.looks, this.plan.stackSize, blocked);
  }

  disable(): void {
    this.#pausedUntil = Infinity;
    this.#control("disable");
  }

  /** Gives the count of the sampled event, and completes `lost`. */
  readTotals(): number {
    const { rings } = this;
    for (const source of [SOURCE.samples, SOURCE.changes]) rings.lost[source] = rings.count(source).lost!;
    return rings.count(SOURCE.samples).raw;
  }

  #control(request: "enable" | "disable", sources = [...this.#sources.keys()]): void {
    for (const descriptor of sources.flatMap((it) => this.rings.descriptorsOf(it))) controlEvent(descriptor, request);
  }

  /** `stackless` is how many switches have come without a stack since the last call. */
  #throttle(now: number, stackless: number): void {
    if (this.#pausedUntil === undefined) {
      if (stackless <= FLOOD) return;
      const began = performance.now();
      this.#control("disable", [SOURCE.switchStacks]);
      this.#pausedUntil = now + Math.max(SHORTEST_PAUSE_NS, PAUSE_TO_COST * NS_A_MS * (performance.now() - began));
    } else if (now > this.#pausedUntil) {
      this.#control("enable", [SOURCE.switchStacks]);
      this.#pausedUntil = undefined;
    }
  }

  #sample(source: number, record: PerfRecord): KernelEvent {
    const [time, pid, tid] = [record.time(SAMPLE_AT.time), record.half(SAMPLE_AT.pid), record.half(SAMPLE_AT.tid)];
    const stackAt = this.#sources[source]!.stackAt!;
    const abiAt = stackAt - REGISTERS_SIZE;
    const abi = record.word(abiAt);
    let state: ThreadState | undefined;
    if (abi !== ABI.none) {
      const registers = REGISTER_PLACES.map((place) => record.word(abiAt + WORD * (1 + place)));
      state = { registers, stack: abi === ABI.x64 ? record.from(stackAt + WORD) : Buffer.alloc(0) };
    }
    if (source === SOURCE.switchStacks) return { kind: "switchStack", time, pid, tid, state };
    const { pace } = this.plan;
    const period = "period" in pace ? pace.period : record.word(PERIOD_AT);
    const kernelPc = (record.misc & MISC.modeMask) === MISC.kernelMode ? record.exactWord(SAMPLE_AT.ip) : undefined;
    return { kind: "sample", time, pid, tid, kernelPc, period, cpu: record.half(SAMPLE_AT.rest), state };
  }
}
