// What a script may ask about the traced processes. They may be gone by the time that their hits are read.

import { readFileSync } from "node:fs";
import { Program } from "../debuginfo/program.js";
import { demangle } from "../debuginfo/names/demangle.js";
import { parseName } from "../debuginfo/names/source-name.js";
import { hex, liveAddress, type LiveAddress } from "../model/address.js";
import { TracepinError } from "../model/error.js";
import type { Frame } from "../model/frame.js";
import { readCommand, readStatus } from "../system/proc.js";
import { faults } from "./errors.js";
import type { Hit } from "./hit.js";
import { bytesOf } from "./strings.js";

export interface ProcessFacts {
  readonly execname: string;
  readonly psargs: string;
  readonly ppid: bigint;
  readonly uid: bigint;
  readonly gid: bigint;
}

export interface CodeName {
  readonly module?: string | undefined;
  readonly function?: string | undefined;
  /** From the start of the function. */
  readonly offset?: bigint;
}

/** The run, as far as a script sees it. */
export interface RunFacts {
  /** `$target` is the first. */
  readonly pids: readonly number[];
  /** The monotonic clock at the run's time 0, in nanoseconds. */
  readonly epoch: bigint;
  readonly debugDirectories?: readonly string[] | undefined;
  /** The name that a layout of memory had when it was armed. */
  nameOf(space: number): string | undefined;
}

/** The kernel knows it as `node`. */
const OWN_NAME = "tracepin";
const NANOSECONDS_A_MS = 1_000_000n;
const MOST_REMEMBERED = 10_000;
/** A build that is followed runs thousands, and each holds descriptors. */
const MOST_OPEN_PROGRAMS = 16;
/** Code that no file holds, such as a JIT compiler's, must not make every hit read the process's maps. */
const REOPEN_MS = 200;
/** Where /proc/PID/stat has the processor, counted from the field after the name. */
const PROCESSOR_FIELD = 36;

function readFacts(pid: number): ProcessFacts | undefined {
  const status = readStatus(pid);
  if (!status) return undefined;
  const id = (key: string): bigint => BigInt(parseInt(status.get(key)!));
  const [execname, psargs] = [bytesOf(status.get("Name")!), bytesOf(readCommand(pid).join(" "))];
  return { execname, psargs, ppid: id("PPid"), uid: id("Uid"), gid: id("Gid") };
}

export function ownProcessor(): bigint {
  return BigInt(readFileSync("/proc/self/stat", "latin1").split(") ").at(-1)!.split(" ")[PROCESSOR_FIELD]!);
}

function nameIn(program: Program | undefined, address: LiveAddress): CodeName | undefined {
  const module = program?.moduleAt(address);
  const symbol = module?.symbols().containing(Number(address - module.bias));
  if (!module || !symbol) return module && { module: module.name };
  const name = parseName(demangle(symbol.name)).qualified;
  return { module: module.name, function: name, offset: address - module.live(symbol.start) };
}

export class Processes {
  /** The wall clock at the run's time 0, in nanoseconds since 1970. */
  readonly wallEpoch: bigint;
  readonly #facts = new Map<number, { space: number | undefined; facts: ProcessFacts }>();
  /** By space. */
  readonly #programs = new Map<number, { program: Program | undefined; openedAt: number }>();
  /** By pid: those that were opened at the start, until a frame tells their space. */
  readonly #firstPrograms = new Map<number, Program | undefined>();

  constructor(
    readonly run: RunFacts,
    namesCode: boolean,
  ) {
    this.wallEpoch = BigInt(Date.now()) * NANOSECONDS_A_MS - (process.hrtime.bigint() - run.epoch);
    for (const pid of run.pids) {
      const facts = readFacts(pid);
      if (facts) this.#facts.set(pid, { space: undefined, facts });
      if (namesCode) this.#firstPrograms.set(pid, this.#open(pid));
    }
  }

  factsOf({ pid, frame }: Hit): ProcessFacts {
    const space = frame?.probe.space;
    const known = this.#facts.get(pid);
    if (known && (known.space ??= space) === space) return known.facts;
    const facts = readFacts(pid);
    if (!facts) throw faults.gone(pid);
    if (this.#facts.size >= MOST_REMEMBERED) this.#facts.clear();
    this.#facts.set(pid, { space, facts });
    return facts;
  }

  execnameOf(hit: Hit): string {
    if (!hit.frame) return OWN_NAME;
    const name = this.run.nameOf(hit.frame.probe.space);
    return name === undefined ? this.factsOf(hit).execname : bytesOf(name);
  }

  /** `frame` says which process it is in. */
  codeAt(frame: Frame | undefined, word: bigint): CodeName {
    if (!frame) return {};
    const address = liveAddress(word);
    const name = nameIn(this.#programOf(frame, address), address);
    if (name?.function !== undefined) return name;
    const module = name?.module ?? (address === frame.probe.address ? frame.probe.module : undefined);
    return { module, function: frame.positionsAt(address).at(-1)?.function };
  }

  close(): void {
    for (const program of this.#firstPrograms.values()) program?.close();
    for (const { program } of this.#programs.values()) program?.close();
  }

  /** A process that has exec'd since has other code at the same addresses. */
  #programOf({ pid, probe }: Frame, wanted: LiveAddress): Program | undefined {
    const known = this.#programs.get(probe.space);
    if (known && (known.program?.moduleAt(wanted) || performance.now() - known.openedAt < REOPEN_MS))
      return known.program;
    const opened = this.#firstPrograms.get(pid) ?? this.#open(pid);
    const openedAt = this.#firstPrograms.delete(pid) ? -Infinity : performance.now();
    const fits = opened?.moduleAt(probe.address)?.name === probe.module;
    const [program, other] = fits ? [opened, known?.program] : [known?.program, opened];
    other?.close();
    this.#programs.set(probe.space, { program, openedAt });
    for (const [space, oldest] of [...this.#programs].slice(0, -MOST_OPEN_PROGRAMS)) {
      if (space === probe.space) continue;
      oldest.program?.close();
      this.#programs.delete(space);
    }
    return program;
  }

  #open(pid: number): Program | undefined {
    try {
      return Program.ofProcess(pid, { debugDirectories: this.run.debugDirectories });
    } catch (error) {
      if (error instanceof TracepinError) return undefined;
      throw error;
    }
  }
}

/** ``libc.so.6`malloc+0x1f``, with as much of it as is known. */
export function codeText({ module, function: name, offset }: CodeName, address: bigint): string {
  const place = name === undefined ? hex(address) : `${name}${offset ? `+${hex(offset)}` : ""}`;
  return bytesOf(module === undefined ? place : `${module}\`${place}`);
}
