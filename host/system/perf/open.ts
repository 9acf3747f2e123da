// Opening perf events. The descriptors are the host's, so the kernel takes the events away if it dies.

import { closeSync, readSync } from "node:fs";
import { constants } from "node:os";
import koffi from "koffi";
import { SYSCALL } from "../../generated/layout.js";
import { libc, pause, SystemError } from "../libc.js";
import { errors } from "./errors.js";
import { DUMMY_EVENT, inUserMode, type PerfEvent } from "./events.js";

/** `struct perf_event_attr`, as of Linux 5.13. Older kernels take it while the fields that they lack are 0. */
// prettier-ignore
const FIELDS = {
  type: "uint32", size: "uint32", config: "uint64", sample_period: "uint64", sample_type: "uint64",
  read_format: "uint64", flags: "uint64", wakeup_watermark: "uint32", bp_type: "uint32", bp_addr: "uint64",
  bp_len: "uint64", branch_sample_type: "uint64", sample_regs_user: "uint64", sample_stack_user: "uint32",
  clockid: "int32", sample_regs_intr: "uint64", aux_watermark: "uint32", sample_max_stack: "uint16",
  reserved_2: "uint16", aux_sample_size: "uint32", reserved_3: "uint32", sig_data: "uint64",
} as const;
const ATTRIBUTES = koffi.struct(FIELDS);

/** Its bit fields, from the lowest. */
// prettier-ignore
const FLAGS = [
  "disabled", "inherit", "pinned", "exclusive", "exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle",
  "mmap", "comm", "freq", "inherit_stat", "enable_on_exec", "task", "watermark", "precise_ip_low", "precise_ip_high",
  "mmap_data", "sample_id_all", "exclude_host", "exclude_guest", "exclude_callchain_kernel", "exclude_callchain_user",
  "mmap2", "comm_exec", "use_clockid", "context_switch", "write_backward", "namespaces", "ksymbol", "bpf_event",
  "aux_output", "cgroup", "text_poke", "build_id", "inherit_thread", "remove_on_exec", "sigtrap",
] as const;
export type Flag = (typeof FLAGS)[number];

const FLAGS_OF_MODE = { user: ["exclude_kernel", "exclude_hv"], kernel: ["exclude_user", "exclude_hv"] } as const;

/** By the kernel's names. With the flag `freq`, `sample_period` is samples a second. */
export type Attributes = { readonly flags?: readonly Flag[] } & {
  readonly [Field in Exclude<keyof typeof FIELDS, "type" | "size" | "config" | "flags">]?: number | bigint;
};

export interface EventPlace {
  readonly tid: number;
  /** It counts only while the thread is on this processor. An inherited event can be mapped only if it has one. */
  readonly cpu?: number;
  /** The descriptor of its group's leader. */
  readonly group?: number | undefined;
}

const NONE = -1;
const THIS_THREAD = 0;
const PERF_FLAG_FD_CLOEXEC = 8;
const REQUEST = { enable: 0x2400, disable: 0x2401, setOutput: 0x2405 } as const;
const { EACCES, EPERM, EMFILE, ENFILE, ENOENT, ENODEV, ENXIO, EINVAL, EOPNOTSUPP } = constants.errno;

const perfEventOpen = libc.func("syscall", "long", ["long", koffi.pointer(ATTRIBUTES), "int", "int", "int", "long"]);
const ioctl = libc.func("int ioctl(int descriptor, unsigned long request, long argument)");

/** Gives its descriptor, or throws a SystemError, which `explainRefusal` puts into words. */
export function openEvent({ type, config, mode }: PerfEvent, attributes: Attributes, place: EventPlace): number {
  const names = [...(attributes.flags ?? []), ...(mode ? FLAGS_OF_MODE[mode] : [])];
  const flags = names.reduce((bits, name) => bits | (1n << BigInt(FLAGS.indexOf(name))), 0n);
  const fields = { ...attributes, type, config, flags, size: koffi.sizeof(ATTRIBUTES) };
  const { tid, cpu = NONE, group = NONE } = place;
  const descriptor = Number(perfEventOpen(SYSCALL.perf_event_open, fields, tid, cpu, group, PERF_FLAG_FD_CLOEXEC));
  if (descriptor < 0) throw new SystemError("perf_event_open");
  return descriptor;
}

/** The kernel shares the processor's counters in turns, so an event may be `running` for part of the time `enabled`. */
export interface EventCount {
  readonly raw: number;
  readonly enabled: number;
  readonly running: number;
  /** Records that the kernel had no room for, and that may belong in it. */
  readonly lost?: number | undefined;
}

export const READ_FORMAT = { enabled: 1, running: 2, lost: 16 } as const;
export const WITH_TIMES = READ_FORMAT.enabled | READ_FORMAT.running;

/** Sums the events, and every copy of them that a thread has inherited. They were opened `WITH_TIMES`. */
export function readCounters(descriptors: readonly number[]): EventCount {
  const [words, sums] = [new BigUint64Array(4), [0, 0, 0, 0]];
  for (const descriptor of descriptors) {
    readSync(descriptor, words.fill(0n));
    words.forEach((word, index) => (sums[index]! += Number(word)));
  }
  const [raw = 0, enabled = 0, running = 0, lost] = sums;
  return { raw, enabled, running, lost };
}

/** It applies to the copies that threads have inherited, too. `setOutput` takes the descriptor that has the ring. */
export function controlEvent(descriptor: number, request: keyof typeof REQUEST, argument = 0): void {
  if (ioctl(descriptor, REQUEST[request], argument) !== 0) throw new SystemError("ioctl");
}

/** The flags that pass an event on to new threads, and perhaps to new processes. */
export function inheritance(followsForks: boolean): Flag[] {
  return followsForks ? ["inherit"] : ["inherit", "inherit_thread"];
}

type Access = "allowed" | "forbidden" | "unsupported";

function tryOnOurselves(event: PerfEvent, attributes: Attributes = {}): Access {
  const flags: Flag[] = ["disabled", ...(attributes.flags ?? [])];
  try {
    closeSync(openEvent(event, { ...attributes, flags }, { tid: THIS_THREAD }));
    return "allowed";
  } catch (error) {
    const { errno } = error as SystemError;
    if (errno === EACCES || errno === EPERM) return "forbidden";
    if ([ENOENT, ENODEV, ENXIO, EINVAL, EOPNOTSUPP].includes(errno)) return "unsupported";
    throw explainRefusal(error, process.pid);
  }
}

/**
 * The event as this user may have it: itself, or else in user mode alone, with `:u` on its name. Undefined where the
 * machine lacks it. Mind `isKernelOnly`.
 */
export function permittedForm(event: PerfEvent, attributes?: Attributes): PerfEvent | undefined {
  const access = tryOnOurselves(event, attributes);
  if (access !== "forbidden") return access === "allowed" ? event : undefined;
  if (event.mode === "user" || tryOnOurselves(DUMMY_EVENT) === "forbidden") throw errors.noPerfEvents();
  if (event.mode === "kernel") throw errors.noKernelMode(event.name);
  return permittedForm(inUserMode(event), attributes);
}

/** For a failure to open, on process `pid`, an event that `permittedForm` gave. Other errors stay as they are. */
export function explainRefusal(error: unknown, pid: number): unknown {
  if (!(error instanceof SystemError)) return error;
  if (error.errno === EMFILE || error.errno === ENFILE) return errors.tooManyDescriptors();
  if (error.errno !== EACCES && error.errno !== EPERM) return errors.refusedEvent(error.errno);
  return tryOnOurselves(DUMMY_EVENT) === "forbidden" ? errors.noPerfEvents() : errors.othersProcess(pid);
}

// Puts inherited events on every thread of a process, exactly once.
//
// A thread that starts meanwhile has inherited them if its creator had them by then, and nothing shows whether it has.
// So an attempt stands only if no thread has appeared by its end.

const ATTEMPTS = 3;
/** A thread inherits early in `clone`, and is listed only at its end. */
const CLONE_MS = 2;

/** The descriptors that were opened on one thread. */
export class ThreadEvents {
  readonly descriptors: number[] = [];

  constructor(readonly tid: number) {}

  open(event: PerfEvent, attributes: Attributes, place: Omit<EventPlace, "tid"> = {}): number {
    const descriptor = openEvent(event, attributes, { ...place, tid: this.tid });
    this.descriptors.push(descriptor);
    return descriptor;
  }

  close(): void {
    for (const descriptor of this.descriptors.splice(0)) closeSync(descriptor);
  }
}

export interface Threads {
  /** Those that are there now. */
  list(): number[];
  /** Keeps them from starting others while `action` runs. It is needed only where they keep doing so. */
  whileHeld<T>(action: () => T): T;
}

/** Calls `open` for each thread. After a failure nothing is open. */
export type OpenOnThreads = (open: (thread: ThreadEvents) => void) => ThreadEvents[];

/** Leaves out threads that have ended. After a failure nothing is open. */
export function openOnEach(tids: readonly number[], open: (thread: ThreadEvents) => void): ThreadEvents[] {
  const opened: ThreadEvents[] = [];
  for (const tid of tids) {
    const thread = new ThreadEvents(tid);
    try {
      open(thread);
      opened.push(thread);
    } catch (error) {
      thread.close();
      if (error instanceof SystemError && error.errno === constants.errno.ESRCH) continue;
      for (const other of opened) other.close();
      throw error;
    }
  }
  return opened;
}

/** `open` should only open, since what it opens may be closed again. Map and enable the events afterwards. */
export function openOnEveryThread(threads: Threads, open: (thread: ThreadEvents) => void): ThreadEvents[] {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const listed = new Set(threads.list());
    const opened = openOnEach([...listed], open);
    pause(CLONE_MS);
    if (threads.list().every((tid) => listed.has(tid))) return opened;
    for (const thread of opened) thread.close();
  }
  return threads.whileHeld(() => openOnEach(threads.list(), open));
}
