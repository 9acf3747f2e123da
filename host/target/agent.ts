// The host's handle on the agent: agent/ has the other end.

import { readFileSync } from "node:fs";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Area, Reply, Verb, Verbs } from "../../agent/protocol.js";
import type { Program } from "../debuginfo/program.js";
import { NATIVE } from "../generated/layout.js";
import { hex, liveAddress, type LiveAddress, type Range } from "../model/address.js";
import { BUILT_FILES } from "../system/built-files.js";
import { describeErrno } from "../system/errno.js";
import { pollFor } from "../system/libc.js";
import { findThread, hasEnded, listThreads, readStatus } from "../system/proc.js";
import { descendsFromDoor, Door } from "./door.js";
import type { Engine } from "./engine/engine.js";
import { errors } from "./errors.js";
import { type Glibc, spentCodeIn } from "./libraries.js";
import { type HeldThreads, whileHolding } from "./ptrace/hold.js";
import { holdsFrida } from "./refusals.js";
import type { Command, Resident } from "./resident.js";
import { Runtime } from "./runtime.js";
import { stopAtSafePoint } from "./safe-point.js";
import type { SharedBuffer } from "./shared-buffer.js";
import type { Tracee } from "./tracee.js";

const ANSWER_TIMEOUT_MS = 15_000;
/** For this long the host does not stop to see whether the agent has died. */
const USUAL_COMMAND_MS = 10;
const UNLOAD_TIMEOUT_MS = 2000;
const UNLOAD_POLL_MS = 2;

const areaOf = ({ start, end }: Range<LiveAddress>): Area => ({ start: hex(start), size: Number(end - start) });

export interface Frida {
  readonly glibc: Glibc;
  readonly engine: Engine;
}

export class Agent implements Resident {
  readonly runtime: Runtime;
  readonly #tracee: Tracee;
  readonly #door: Door;
  /** Our id for the thread that runs the agent's script. */
  #tid = 0;
  #buffer: SharedBuffer | undefined;

  private constructor(
    readonly engine: Engine,
    door: Door,
    readonly glibc: Glibc,
  ) {
    this.#door = door;
    this.runtime = door.runtime;
    this.#tracee = door.runtime.tracee;
  }

  /**
   * This is the first change to the process, and on failure it is undone. Undefined, with nothing changed, where no
   * thread came to a point at which it could start the door. `meanwhile` runs while Frida comes in.
   */
  static async inject(
    tracee: Tracee,
    program: Program,
    { glibc, engine }: Frida,
    meanwhile: (door: Door) => void,
  ): Promise<Agent | undefined> {
    await engine.ready;
    const thread = tracee.held ?? stopAtSafePoint(tracee, program);
    if (!thread) return undefined;
    const door = tracee.borrowThread((caller) => new Door(Runtime.load(tracee, caller), glibc, caller), thread);
    const agent = new Agent(engine, door, glibc);
    try {
      const hook = spentCodeIn(glibc.loader, tracee.memory);
      const attached = agent.#inTime(engine.request({ verb: "attach", pid: door.awaitOpen(), hook }));
      // Whatever fails here, the door must outlast the injection.
      const done = nextTurn().then(() => meanwhile(door));
      await Promise.allSettled([attached, done]);
      await Promise.all([attached, done]);
      if (!door.dismiss()) throw errors.agentSilent(tracee.pid);
      await agent.#inTime(engine.request({ verb: "load", source: readFileSync(BUILT_FILES.agent, "utf8") }));
      return agent;
    } catch (error) {
      // After a failed attach the engine waits for the door to go.
      const isDoorGone = door.dismiss();
      await agent.leave();
      if (isDoorGone && tracee.isAlive && !holdsFrida(tracee.pid))
        tracee.borrowThread((caller) => door.runtime.unload(caller));
      throw error;
    }
  }

  /** Hands the runtime over to the agent. */
  async start(): Promise<void> {
    const { runtime } = this;
    const { tid } = await this.#ask("start", {
      runtime: {
        area: areaOf(runtime.range),
        systemCall: hex(this.glibc.syscall),
        serveHost: hex(runtime.addressOf("serve_host")),
        goInert: hex(runtime.addressOf("go_inert")),
        abandonRun: hex(runtime.addressOf("abandon_run")),
      },
    });
    const found = findThread(this.#tracee.pid, tid);
    if (found === undefined) throw errors.ended(this.#tracee.pid);
    this.#tid = found;
  }

  async mapBuffer(buffer: SharedBuffer, inherited: boolean): Promise<LiveAddress> {
    this.#buffer = buffer;
    const request = { descriptor: this.#door.bufferFile, size: buffer.layout.size, inherited };
    return liveAddress(BigInt((await this.#ask("mapBuffer", request)).start));
  }

  async map(use: "code" | "data", size: number, places: readonly LiveAddress[] = []): Promise<LiveAddress> {
    return liveAddress(BigInt((await this.#ask("map", { size, use, places: places.map(hex) })).start));
  }

  /** Frida's own threads are held too, so the two meet through the shared buffer. */
  async withThreadsHeld<T>(action: (threads: HeldThreads, command: Command) => T): Promise<T> {
    const buffer = this.#buffer!;
    const { pid, held } = this.#tracee;
    const served = this.#ask("serve", {});
    while (buffer.get("server") === 0) await Promise.race([served, sleep(0)]);
    try {
      return whileHolding(pid, { except: this.#tid, held }, (threads) => action(threads, (it) => this.#command(it)));
    } finally {
      buffer.set("command", NATIVE.COMMAND_LEAVE);
      await served;
    }
  }

  async release(areas?: readonly Range<LiveAddress>[]): Promise<void> {
    await this.#ask("release", { unmap: areas?.map(areaOf) });
  }

  /** Takes Frida out, and leaves the patches in. */
  async handOver(): Promise<void> {
    await this.#ask("handOver", {});
    await this.leave();
  }

  /** Whatever the agent has not been told to release, it undoes by itself. Waits a while for Frida to be out. */
  async leave(): Promise<void> {
    const tracee = this.#tracee;
    if (!tracee.isAlive) return;
    await this.#inTime(this.engine.request({ verb: "unload" })).catch(() => undefined);
    this.engine.close();
    const deadline = performance.now() + UNLOAD_TIMEOUT_MS;
    const isIn = (): boolean => holdsFrida(tracee.pid) || listThreads(tracee.pid).some(descendsFromDoor);
    while (performance.now() < deadline && tracee.isAlive && isIn()) await sleep(UNLOAD_POLL_MS);
  }

  #command(command: number): void {
    const buffer = this.#buffer!;
    buffer.set("command", command);
    const isDone = (): boolean => buffer.get("command") === NATIVE.COMMAND_NONE;
    if (!pollFor(USUAL_COMMAND_MS, isDone))
      pollFor(ANSWER_TIMEOUT_MS, () => isDone() || hasEnded(readStatus(this.#tid)));
    if (!isDone()) throw errors.agentSilent(this.#tracee.pid);
    if (buffer.get("result") !== 0) throw errors.commandFailed(buffer.get("result"));
  }

  async #ask<V extends Verb>(verb: V, argument: Parameters<Verbs[V]>[0]): Promise<ReturnType<Verbs[V]>> {
    const reply = (await this.#inTime(this.engine.ask({ verb, argument }))) as Reply;
    if ("failure" in reply)
      throw errors.agentFailed(reply.failure.replace(/errno (\d+)/, (_, errno) => describeErrno(Number(errno))));
    return reply.result as ReturnType<Verbs[V]>;
  }

  #inTime<T>(answer: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      // If the host was busy, an answer may be waiting to be read; that comes before an immediate.
      const giveUp = (): void => void setImmediate(() => reject(errors.agentSilent(this.#tracee.pid)));
      const timer = setTimeout(giveUp, ANSWER_TIMEOUT_MS);
      answer.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}
