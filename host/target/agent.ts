// The host's handle on the agent: agent/ has the other end.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Reply, Verb, Verbs } from "../../agent/protocol.js";
import { hex, liveAddress, type LiveAddress } from "../model/address.js";
import { BUILT_FILES } from "../system/built-files.js";
import { findThread } from "../system/proc.js";
import type { Engine } from "./engine/engine.js";
import { errors } from "./errors.js";
import { spentCodeInLoader } from "./libraries.js";
import { holdsFrida } from "./refusals.js";
import { Runtime } from "./runtime.js";
import type { Tracee } from "./tracee.js";

export const ANSWER_TIMEOUT_MS = 10_000;
const UNLOAD_TIMEOUT_MS = 2000;
const UNLOAD_POLL_MS = 2;

export class Agent {
  /** Our id for the thread that runs the agent's script. */
  tid = 0;

  private constructor(
    readonly tracee: Tracee,
    readonly engine: Engine,
    readonly runtime: Runtime,
  ) {}

  /** This is the first change to the process. On failure it is undone. */
  static async inject(tracee: Tracee, engine: Engine): Promise<Agent> {
    const hook = spentCodeInLoader(tracee.program, tracee.memory);
    await engine.ready;
    const agent = new Agent(tracee, engine, Runtime.load(tracee));
    try {
      await engine.request({ verb: "attach", pid: agent.runtime.awaitDoor(), hook });
      if (!agent.runtime.dismissDoor()) throw errors.agentSilent(tracee.pid);
      await engine.request({ verb: "load", source: readFileSync(BUILT_FILES.agent, "utf8") });
      return agent;
    } catch (error) {
      await agent.leave();
      agent.runtime.unload();
      throw error;
    }
  }

  /** Hands the runtime over to the agent. Gives the path at which the shared buffer's file can be opened. */
  async start(bufferSize: number): Promise<string> {
    const { runtime, tracee } = this;
    const { start, end } = runtime.range;
    const { tid, descriptor } = await this.#ask("start", {
      runtime: {
        area: { start: hex(start), size: Number(end - start) },
        systemCall: hex(tracee.libc.syscall),
        serveHost: hex(runtime.addressOf("serve_host")),
        sweepWriters: hex(runtime.addressOf("sweep_writers")),
        abandonRun: hex(runtime.addressOf("abandon_run")),
      },
      bufferSize,
    });
    const found = findThread(tracee.pid, tid);
    if (found === undefined) throw errors.ended(tracee.pid);
    this.tid = found;
    return `/proc/${found}/fd/${descriptor}`;
  }

  async mapBuffer(): Promise<LiveAddress> {
    return liveAddress(BigInt((await this.#ask("mapBuffer", {})).start));
  }

  async map(use: "code" | "data", size: number, places: readonly LiveAddress[] = []): Promise<LiveAddress> {
    return liveAddress(BigInt((await this.#ask("map", { size, use, places: places.map(hex) })).start));
  }

  async serve(): Promise<void> {
    await this.#ask("serve", {});
  }

  async release(unmap: boolean): Promise<void> {
    await this.#ask("release", { unmap });
  }

  /** Whatever the agent has not been told to release, it undoes by itself. Returns once Frida is out of the process. */
  async leave(): Promise<void> {
    const { tracee } = this;
    if (!tracee.isAlive) return;
    await this.#inTime(this.engine.request({ verb: "detach" })).catch(() => undefined);
    const deadline = performance.now() + UNLOAD_TIMEOUT_MS;
    while (performance.now() < deadline && tracee.isAlive && holdsFrida(tracee.pid)) await sleep(UNLOAD_POLL_MS);
  }

  async #ask<V extends Verb>(verb: V, argument: Parameters<Verbs[V]>[0]): Promise<ReturnType<Verbs[V]>> {
    const reply = (await this.#inTime(this.engine.ask({ verb, argument }))) as Reply;
    if ("failure" in reply) throw errors.agentFailed(reply.failure);
    return reply.result as ReturnType<Verbs[V]>;
  }

  #inTime<T>(answer: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      // If the host was busy, an answer may be waiting to be read; that comes before an immediate.
      const giveUp = (): void => void setImmediate(() => reject(errors.agentSilent(this.tracee.pid)));
      const timer = setTimeout(giveUp, ANSWER_TIMEOUT_MS);
      answer.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}
