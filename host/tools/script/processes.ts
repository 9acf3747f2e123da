// What a script may ask about the traced processes. They may be gone by the time that their hits are read.

import { readFileSync } from "node:fs";
import { NS_A_MS } from "../../model/time.js";
import type { Symboliser } from "../../symbols/symboliser.js";
import { readCommand, readStatus } from "../../system/proc.js";
import { faults } from "./errors.js";
import type { Hit } from "./hit.js";
import { CodeNames } from "./stacks.js";
import { bytesOf } from "./strings.js";

export interface ProcessFacts {
  readonly execname: string;
  readonly psargs: string;
  readonly ppid: bigint;
  readonly uid: bigint;
  readonly gid: bigint;
}

/** The run, as far as a script sees it. */
export interface RunFacts {
  /** `$target` is the first. */
  readonly pids: readonly number[];
  /** The monotonic clock at the run's time 0, in nanoseconds. */
  readonly epoch: bigint;
  /** Only where the script names code. */
  readonly symboliser?: Symboliser | undefined;
  /** The name that a layout of memory had when it was armed. */
  nameOf(space: number): string | undefined;
}

/** The kernel knows it as `node`. */
const OWN_NAME = "tracepin";
const MOST_REMEMBERED = 10_000;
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

export class Processes {
  /** The wall clock at the run's time 0, in nanoseconds since 1970. */
  readonly wallEpoch: bigint;
  readonly #facts = new Map<number, { space: number | undefined; facts: ProcessFacts }>();
  readonly code: CodeNames;

  constructor(readonly run: RunFacts) {
    this.wallEpoch = BigInt(Date.now()) * BigInt(NS_A_MS) - (process.hrtime.bigint() - run.epoch);
    this.code = new CodeNames(run.symboliser);
    for (const pid of run.pids) {
      const facts = readFacts(pid);
      if (facts) this.#facts.set(pid, { space: undefined, facts });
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
}
