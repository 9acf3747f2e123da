// What a script may ask about the traced processes: who they are, their stacks, and the names of their code. They may
// be gone by the time that their hits are read.

import { readFileSync } from "node:fs";
import { type CallPath, StackTable } from "../../analysis/stack-table.js";
import { monotonicNow, readCommand, readStatus, remoteHost } from "../../command/machine.js";
import { hex, liveAddress } from "../../model/address.js";
import { type Caller, instructionOf } from "../../model/probe.js";
import { isSampled, type RawSnapshot } from "../../model/raw-snapshot.js";
import { NS_A_MS, NS_A_US } from "../../model/time.js";
import type { CodeName, Symboliser } from "../../symbols/symboliser.js";
import { driftOfProbes } from "../../tracer/buffer/clock.js";
import type { Session } from "../../tracer/session.js";
import { faults } from "./errors.js";
import type { DHit } from "./hit.js";
import type { ScriptSampling } from "./sampling.js";
import { bytesOf } from "./strings.js";

export interface ProcessFacts {
  readonly execname: string;
  readonly psargs: string;
  readonly ppid: bigint;
  readonly uid: bigint;
  readonly gid: bigint;
  readonly euid: bigint;
  readonly egid: bigint;
  readonly pgid: bigint;
  readonly sid: bigint;
}

/** The kernel knows it as `node`. */
const OWN_NAME = "tracepin";
/** Smaller differences between the clocks are noise, and would make ticks uneven. */
const DRIFT_STEP = 50 * NS_A_US;
const MOST_PROCESSES = 10_000;
/** Where /proc/PID/stat has the processor, counted from the field after the name. */
const PROCESSOR_FIELD = 36;
/** Where /proc/PID/status has the effective id, in the lines for the user and the group. */
const EFFECTIVE = 1;

function readFacts(pid: number): ProcessFacts | undefined {
  const status = readStatus(pid);
  if (!status) return undefined;
  const id = (key: string, column = 0): bigint => BigInt(status.get(key)!.split("\t")[column]!);
  const [execname, psargs] = [bytesOf(status.get("Name")!), bytesOf(readCommand(pid).join(" "))];
  const owner = { uid: id("Uid"), gid: id("Gid"), euid: id("Uid", EFFECTIVE), egid: id("Gid", EFFECTIVE) };
  return { execname, psargs, ppid: id("PPid"), pgid: id("NSpgid"), sid: id("NSsid"), ...owner };
}

export function ownProcessor(): bigint {
  return BigInt(readFileSync("/proc/self/stat", "latin1").split(") ").at(-1)!.split(" ")[PROCESSOR_FIELD]!);
}

export class Processes {
  /** The wall clock at the run's time 0, in nanoseconds since 1970. */
  readonly wallEpoch: bigint;
  readonly #facts = new Map<number, { space: number | undefined; facts: ProcessFacts }>();

  /** `$target` is the first of the run's `pids`. There is a `symboliser` only where the script names code. */
  constructor(
    readonly run: Pick<Session, "pids" | "epoch" | "nameOf">,
    readonly symboliser?: Symboliser,
    readonly sampling?: ScriptSampling,
  ) {
    this.wallEpoch = BigInt(Date.now()) * BigInt(NS_A_MS) - (monotonicNow() - run.epoch);
    for (const pid of run.pids) {
      const facts = readFacts(pid);
      if (facts) this.#facts.set(pid, { space: undefined, facts });
    }
  }

  /** Of a probe that fires in the host, by the clock that the program's probes read. */
  timestampAt(time: number): bigint {
    const drift = remoteHost()?.clock.driftOfProbes ?? driftOfProbes();
    return this.run.epoch + BigInt(time + Math.round(drift / DRIFT_STEP) * DRIFT_STEP);
  }

  factsOf({ pid, frame }: DHit): ProcessFacts {
    const space = frame?.probe.space;
    const known = this.#facts.get(pid);
    if (known && (known.space ??= space) === space) return known.facts;
    const facts = readFacts(pid);
    if (!facts) throw faults.gone(pid);
    if (this.#facts.size >= MOST_PROCESSES) this.#facts.clear();
    this.#facts.set(pid, { space, facts });
    return facts;
  }

  execnameOf(hit: DHit): string {
    if (!hit.frame) return OWN_NAME;
    const { probe } = hit.frame;
    const name = (isSampled(probe) ? this.sampling! : this.run).nameOf(probe.space);
    return name === undefined ? this.factsOf(hit).execname : bytesOf(name);
  }
}

const MOST_PATHS = 100_000;

/** The table has the innermost frames nearest its root, under one path for each address space. The data is the text. */
type Path = CallPath<string>;

export function callersOf(frame: RawSnapshot | undefined): readonly Caller[] {
  return frame?.captures.find((capture) => capture.kind === "stack")?.callers ?? [];
}

/** Gives a stack as its frames, each with a newline after it. Equal stacks get one string, which is quick as a key. */
export class StackTexts {
  #table = new StackTable<string>();

  of(hit: DHit, depth: number): string {
    const { frame } = hit;
    if (!frame || frame.pc === 0n) return "";
    if (this.#table.all.length > MOST_PATHS) this.#table = new StackTable();
    const { root } = this.#table;
    const space = this.#table.child(root, root.frame, frame.probe.space);
    let path = this.#step(space, { pc: frame.pc, interrupted: true }, hit);
    for (const caller of callersOf(frame).slice(0, depth - 1)) path = this.#step(path, caller, hit);
    return path.data!;
  }

  #step(from: Path, caller: Caller, hit: DHit): Path {
    const known = from.children?.get(caller.pc);
    if (known) return known;
    const instruction = instructionOf(caller);
    const name = codeNameAt(hit, instruction);
    const atCaller = (offset?: bigint): bigint | undefined =>
      offset === undefined ? undefined : offset + (caller.pc - instruction);
    const text = codeText({ ...name, offset: atCaller(name.offset), inModule: atCaller(name.inModule) }, caller.pc);
    const path = this.#table.child(from, { function: text }, caller.pc);
    path.data = `${from.data ?? ""}${path.frame.function}\n`;
    return path;
  }
}

export const framesOfStack = (text: string): string[] => text.split("\n").slice(0, -1);

/** `frame` says which process the address is in. */
export function codeNameAt({ processes, frame }: DHit, word: bigint): CodeName {
  if (!frame) return {};
  const address = liveAddress(word);
  const names = isSampled(frame.probe) ? processes.sampling : processes.symboliser;
  const name = names?.symbolAt(frame.probe.space, address) ?? {};
  if (name.function !== undefined || (isSampled(frame.probe) && name.inModule !== undefined)) return name;
  const module = name.module ?? (address === frame.probe.address ? frame.probe.module : undefined);
  const found = frame.positionsAt(address).at(-1)?.function;
  // A profile has names in brackets for code that has none.
  return { ...name, module: module || undefined, function: found?.startsWith("[") ? undefined : found };
}

/** ``libc.so.6`malloc+0x1f``, with as much of it as is known. */
export function codeText({ module, function: name, offset, inModule }: CodeName, address: bigint): string {
  const nameless = inModule === undefined ? hex(address) : `+${hex(inModule)}`;
  const place = name === undefined ? nameless : `${name}${offset ? `+${hex(offset)}` : ""}`;
  return bytesOf(module === undefined ? place : `${module}\`${place}`);
}
