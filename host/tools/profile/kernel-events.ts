// What the kernel tells of the sampled threads, in the order of time.

import { readSync } from "node:fs";
import { WORD } from "../../model/record-layout.js";
import { DUMMY_EVENT, type PerfEvent } from "../../system/perf/events.js";
import { type Attributes, controlEvent, type Flag, inheritance, permittedForm } from "../../system/perf/open.js";
import * as perf from "../../system/perf/records.js";
import { RING_CLOCK, type RingKind, Rings } from "../../system/perf/rings.js";
import { openOnEveryThread, type ThreadEvents } from "../../system/perf/threads.js";
import { REGISTER } from "../../x86/index.js";
import type { CodeMapping } from "./code-files.js";
import type { SamplingPlan } from "./plan.js";
import type { ThreadState } from "./unwind.js";
import { SwitchStackThrottle } from "./waits.js";

// prettier-ignore

export type KernelEvent = { readonly time: number; readonly pid: number; readonly tid: number } & (
  | { readonly kind: "sample"; readonly kernelPc: bigint | undefined; readonly period: number; state?: ThreadState }
  /** The stack of a thread that is about to leave its processor. */
  | { readonly kind: "switchStack"; state?: ThreadState }
  /** A sleeping thread's stack, read through /proc from `began` until `time`. The event has no `pid`. */
  | { readonly kind: "look"; readonly began: number; state: ThreadState }
  | { readonly kind: "switchOut"; readonly isPreempted: boolean }
  | { readonly kind: "mapped"; readonly mapping: CodeMapping }
  | { readonly kind: "started"; readonly parent: number; readonly parentTid: number }
  | { readonly kind: "named"; readonly name: string; readonly isExec: boolean }
  /** After `gap`, events of any kind but those with stacks may be missing. */
  | { readonly kind: "switchIn" | "ended" | "gap" }
);

interface Source extends RingKind {
  readonly event: PerfEvent;
  readonly attributes: Attributes;
}

/** Each source has rings of its own, so that a flood of one costs nothing of the others, and losses can be told apart. */
const SOURCE = { samples: 0, changes: 1, switchStacks: 2, looks: 3 } as const;
/** `struct look` */
const LOOK_AT = { tid: 0, began: 8, ended: 16, stackPointer: 24, pc: 32, stack: 40 } as const;
const RING_BYTES = { samples: 8 << 20, changes: 1 << 20, switchStacks: 2 << 20 } as const;

/** ax, bx, cx, dx, si, di, bp, sp and ip, then r8 to r15. */
const SAMPLED_REGISTERS = 0xff01ff;
/** For each register in DWARF's order, its place among the sampled registers. */
const REGISTER_PLACES = [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8];
const REGISTERS_SIZE = WORD * (1 + REGISTER_PLACES.length);
const ABI = { none: 0, x64: 2 } as const;
/** `read` gives the number of lost records after the count, from Linux 6.0. */
const FORMAT_LOST = 16;

function sourcesOf(plan: SamplingPlan, followsForks: boolean): Source[] {
  const { event, pace, stackSize, recordsWaits, switches } = plan;
  const countsLosses = permittedForm(DUMMY_EVENT, { read_format: FORMAT_LOST }) !== undefined;
  const common = (flags: readonly Flag[], sampled: number): Attributes => ({
    clockid: RING_CLOCK.clockid,
    flags: ["disabled", "sample_id_all", ...RING_CLOCK.flags, ...inheritance(followsForks), ...flags],
    sample_type: perf.SAMPLE.tid | perf.SAMPLE.time | sampled,
    read_format: countsLosses ? FORMAT_LOST : 0,
  });
  // Asked for its period, a software event would take a sample every time.
  const withStacks = (sampled: PerfEvent, period: number, isFrequency: boolean): Source => ({
    event: sampled,
    bytes: RING_BYTES.samples,
    stackAt: perf.SAMPLE_AT.rest + (isFrequency ? WORD : 0) + REGISTERS_SIZE,
    attributes: {
      ...common(
        isFrequency ? ["freq"] : [],
        perf.SAMPLE.ip | perf.SAMPLE.userRegisters | perf.SAMPLE.userStack | (isFrequency ? perf.SAMPLE.period : 0),
      ),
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

export interface Subjects {
  listThreads(): number[];
  readonly followsForks: boolean;
  /** The monotonic clock at time 0. */
  readonly epoch: bigint;
  readonly queueBytes: number;
}

export class KernelEvents {
  /** Records for which there was no room. */
  readonly lost = { samples: 0, changes: 0 };
  /** The threads that were there at the start. */
  readonly threads: readonly ThreadEvents[];
  readonly #plan: SamplingPlan;
  readonly #sources: readonly Source[];
  readonly #rings: Rings;
  readonly #readTime: (bytes: Buffer, at: number) => number;
  /** The events that were read before their turn. */
  #early: KernelEvent[] = [];
  /** By source: the time of the last record that was read. */
  readonly #lastTimes = Object.values(SOURCE).map(() => 0);
  #lostSince = Infinity;
  #throttle: SwitchStackThrottle | undefined;

  constructor(plan: SamplingPlan, subjects: Subjects) {
    this.#plan = plan;
    this.#readTime = perf.timesSince(subjects.epoch);
    this.#sources = sourcesOf(plan, subjects.followsForks);
    this.#rings = new Rings(this.#sources, subjects.queueBytes);
    this.threads = [];
    try {
      // To miss a thread that starts in these moments is better than to stop the program.
      const threads = { list: () => subjects.listThreads(), whileHeld: <T>(action: () => T): T => action() };
      this.threads = openOnEveryThread(threads, (thread) => {
        for (const { event, attributes } of this.#sources)
          for (const cpu of this.#rings.processors) thread.open(event, attributes, { cpu });
      });
      for (const { descriptor, source, cpu } of this.#opened()) this.#rings.connect(descriptor, source, cpu);
      this.#control("enable");
      if (plan.switches)
        this.#throttle = new SwitchStackThrottle((request) => this.#control(request, SOURCE.switchStacks));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** The events' stacks are valid only until the next call. */
  takeUntil(time: number): KernelEvent[] {
    const events = this.#early;
    this.#rings.read((source, bytes, start, end) => {
      if (source === SOURCE.looks) return void events.push(this.#look(bytes.subarray(start, end)));
      const isSample = bytes.readUInt32LE(start + perf.HEADER_AT.type) === perf.RECORD_TYPE.sample;
      const event = isSample ? this.#sample(source, bytes, start, end) : this.#change(source, bytes, start, end);
      if (!event) return;
      events.push(event);
      this.#lastTimes[source] = event.time;
    });
    const countOf = (wanted: KernelEvent["kind"]): number => events.filter(({ kind }) => kind === wanted).length;
    this.#throttle?.review(time, countOf("switchOut") - countOf("switchStack"));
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
    this.#rings.watchSleepers(SOURCE.looks, this.#plan.stackSize, blocked);
  }

  disable(): void {
    this.#throttle = undefined;
    this.#control("disable");
  }

  /** Gives the count of the sampled event, and completes `lost`: a ring tells of a loss only before its next record. */
  readTotals(): number {
    const totals = this.#sources.map(() => 0);
    let counted = 0;
    for (const { descriptor, source } of this.#opened()) {
      const counts = Buffer.alloc(2 * WORD);
      readSync(descriptor, counts);
      if (source === SOURCE.samples) counted += perf.readWord(counts, 0);
      totals[source]! += perf.readWord(counts, WORD);
    }
    for (const name of ["samples", "changes"] as const)
      this.lost[name] = Math.max(this.lost[name], totals[SOURCE[name]]!);
    return counted;
  }

  close(): void {
    for (const thread of this.threads) thread.close();
    this.#rings.close();
  }

  #control(request: "enable" | "disable", only?: number): void {
    for (const { descriptor, source } of this.#opened())
      if (source === (only ?? source)) controlEvent(descriptor, request);
  }

  *#opened(): Generator<{ descriptor: number; source: number; cpu: number }> {
    const { processors } = this.#rings;
    const { length } = processors;
    for (const { descriptors } of this.threads) {
      for (const [index, descriptor] of descriptors.entries())
        yield { descriptor, source: Math.floor(index / length), cpu: processors[index % length]! };
    }
  }

  #sample(source: number, bytes: Buffer, start: number, end: number): KernelEvent {
    const time = this.#readTime(bytes, start + perf.SAMPLE_AT.time);
    const [pid, tid] = [bytes.readUInt32LE(start + perf.SAMPLE_AT.pid), bytes.readUInt32LE(start + perf.SAMPLE_AT.tid)];
    const stackAt = start + this.#sources[source]!.stackAt!;
    const abiAt = stackAt - REGISTERS_SIZE;
    let state: ThreadState | undefined;
    const abi = perf.readWord(bytes, abiAt);
    if (abi !== ABI.none) {
      const registers = REGISTER_PLACES.map((place) => perf.readWord(bytes, abiAt + WORD * (1 + place)));
      state = { registers, stack: bytes.subarray(abi === ABI.x64 ? stackAt + WORD : end, end) };
    }
    if (source === SOURCE.switchStacks) return { kind: "switchStack", time, pid, tid, state };
    const { pace } = this.#plan;
    const period = "period" in pace ? pace.period : perf.readWord(bytes, start + perf.SAMPLE_AT.rest);
    const isInKernel = (bytes.readUInt16LE(start + perf.HEADER_AT.misc) & perf.MISC.modeMask) === perf.MISC.kernelMode;
    const kernelPc = isInKernel ? bytes.readBigUInt64LE(start + perf.SAMPLE_AT.ip) : undefined;
    return { kind: "sample", time, pid, tid, kernelPc, period, state };
  }

  #look(look: Buffer): KernelEvent {
    const registers = REGISTER_PLACES.map(() => NaN);
    registers[REGISTER.rsp] = perf.readWord(look, LOOK_AT.stackPointer);
    registers[REGISTER.rip] = perf.readWord(look, LOOK_AT.pc);
    const [began, time] = [this.#readTime(look, LOOK_AT.began), this.#readTime(look, LOOK_AT.ended)];
    const state = { registers, stack: look.subarray(LOOK_AT.stack) };
    return { kind: "look", time, began, pid: 0, tid: perf.readWord(look, LOOK_AT.tid), state };
  }

  #change(source: number, bytes: Buffer, start: number, end: number): KernelEvent | undefined {
    const time = this.#readTime(bytes, end + perf.TRAILER_AT.time);
    const [pid, tid] = [bytes.readUInt32LE(end + perf.TRAILER_AT.pid), bytes.readUInt32LE(end + perf.TRAILER_AT.tid)];
    const misc = bytes.readUInt16LE(start + perf.HEADER_AT.misc);
    const type = bytes.readUInt32LE(start + perf.HEADER_AT.type);
    switch (type) {
      case perf.RECORD_TYPE.switch:
        if (!(misc & perf.MISC.switchOut)) return { kind: "switchIn", time, pid, tid };
        return { kind: "switchOut", time, pid, tid, isPreempted: (misc & perf.MISC.preempted) !== 0 };
      case perf.RECORD_TYPE.mmap2:
        return { kind: "mapped", time, pid, tid, mapping: mappingIn(bytes.subarray(start, end)) };
      case perf.RECORD_TYPE.comm: {
        const [name, named] = [textAt(bytes, start + perf.COMM_AT.name), bytes.readUInt32LE(start + perf.COMM_AT.tid)];
        return { kind: "named", time, pid, tid: named, name, isExec: (misc & perf.MISC.exec) !== 0 };
      }
      case perf.RECORD_TYPE.fork:
      case perf.RECORD_TYPE.exit: {
        const id = (name: keyof typeof perf.TASK_AT): number => bytes.readUInt32LE(start + perf.TASK_AT[name]);
        const task = { time, pid: id("pid"), tid: id("tid") };
        if (type === perf.RECORD_TYPE.exit) return { kind: "ended", ...task };
        return { kind: "started", ...task, parent: id("parent"), parentTid: id("parentTid") };
      }
      case perf.RECORD_TYPE.lost:
        if (source === SOURCE.switchStacks) return undefined;
        this.#lostSince = Math.min(this.#lostSince, this.#lastTimes[source]!);
        this.lost[source === SOURCE.samples ? "samples" : "changes"] += perf.readWord(
          bytes,
          start + perf.LOST_AT.count,
        );
        return source === SOURCE.changes ? { kind: "gap", time, pid, tid } : undefined;
      default:
        return undefined;
    }
  }
}

function textAt(bytes: Buffer, at: number): string {
  return bytes.toString("utf8", at, bytes.indexOf(0, at));
}

function mappingIn(record: Buffer): CodeMapping {
  const start = perf.readWord(record, perf.MMAP_AT.address);
  return {
    start,
    end: start + perf.readWord(record, perf.MMAP_AT.length),
    offset: perf.readWord(record, perf.MMAP_AT.offset),
    inode: record.readBigUInt64LE(perf.MMAP_AT.inode),
    path: textAt(record, perf.MMAP_AT.path).replace(/ \(deleted\)$/, ""),
  };
}
