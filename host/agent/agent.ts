// The host's handle on the agent: agent/ has the other end.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Reply, Verb, Verbs } from "../../agent/protocol.js";
import { AGENT_CALL } from "../generated/layout.js";
import { hex } from "../model/address.js";
import type { TracepinError } from "../model/error.js";
import type { Tracee } from "../process/tracee.js";
import { BUILT_FILES } from "../system/built-files.js";
import { findThread } from "../system/proc.js";
import { awaitBootstrap, awaitFridaOut, type InProcessAgent } from "../tracer/install/bootstrap-thread.js";
import type { Runtime } from "../tracer/install/runtime.js";
import { errors } from "./errors.js";
import type { FridaHelper } from "./helper/frida-helper.js";

const ANSWER_TIMEOUT_MS = 15_000;
const FLAG_SIZE = Uint32Array.BYTES_PER_ELEMENT;

export class Agent implements InProcessAgent {
  readonly #tracee: Tracee;
  /** Our id for the thread that runs the agent's script. */
  #tid = 0;

  private constructor(
    readonly helper: FridaHelper,
    readonly runtime: Runtime,
  ) {
    this.#tracee = runtime.tracee;
  }

  /** The bootstrap thread has been started. `hook` is where Frida may hook the loader. On failure, Frida has left again. */
  static async load(runtime: Runtime, helper: FridaHelper, hook: number): Promise<Agent> {
    const { tracee } = runtime;
    const agent = new Agent(helper, runtime);
    try {
      await agent.#inTime(
        helper.request({ verb: "hold", lifeline: awaitBootstrap(runtime, "BOOTSTRAP_WAITING").lifeline }),
      );
      await agent.#inTime(helper.request({ verb: "attach", pid: awaitBootstrap(runtime, "BOOTSTRAP_OPEN").tid, hook }));
      await agent.#inTime(helper.request({ verb: "load", source: readFileSync(BUILT_FILES.agent, "utf8") }));
      const started = await agent.#ask("start", { routine: hex(runtime.addressOf("report_to_bootstrap")) });
      const tid = findThread(tracee.pid, started.tid);
      if (tid === undefined) throw errors.ended(tracee.pid);
      agent.#tid = tid;
      return agent;
    } catch (error) {
      await agent.leave();
      throw error;
    }
  }

  get failure(): TracepinError | undefined {
    const { lost } = this.helper;
    return lost === undefined ? undefined : errors.helperFailed(lost);
  }

  async whileServing<T>(action: (tid: number) => T): Promise<T> {
    const { runtime } = this;
    const served = this.#ask("serve", { routine: hex(runtime.addressOf("serve_guardian")) });
    const isServing = (): boolean => runtime.read("agent_call", FLAG_SIZE, AGENT_CALL.is_serving).readUInt32LE() !== 0;
    try {
      while (!isServing()) await Promise.race([served, sleep(0)]);
      return action(this.#tid);
    } finally {
      served.catch(() => undefined);
      if (this.#tracee.isAlive) runtime.write("agent_call", Buffer.alloc(FLAG_SIZE), AGENT_CALL.is_serving);
      await served;
    }
  }

  async leave(): Promise<void> {
    this.helper.close();
    await awaitFridaOut(this.#tracee);
  }

  async #ask<V extends Verb>(verb: V, argument: Parameters<Verbs[V]>[0]): Promise<ReturnType<Verbs[V]>> {
    const reply = (await this.#inTime(this.helper.ask({ verb, argument }))) as Reply;
    if ("failure" in reply) throw errors.agentFailed(reply.failure);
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
