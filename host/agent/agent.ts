// Gets Frida into a process that it can enter without harm, and is the host's handle on the agent there. agent/ has the
// other end.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Reply, Verb, Verbs } from "../../agent/protocol.js";
import { AGENT_CALL } from "../generated/layout.js";
import { hex } from "../model/address.js";
import type { TracepinError } from "../model/error.js";
import { holdsFrida } from "../process/refusals.js";
import type { Tracee } from "../process/tracee.js";
import type { Program } from "../symbols/program.js";
import { BUILT_FILES } from "../system/built-files.js";
import { findThread } from "../system/proc.js";
import {
  awaitBootstrap,
  awaitFridaOut,
  type Frida,
  type InProcessAgent,
  startBootstrap,
} from "../tracer/install/bootstrap-thread.js";
import type { Runtime } from "../tracer/install/runtime.js";
import { errors } from "./errors.js";
import { spentCodeIn, stopAtSafePoint } from "./glibc.js";
import { FridaHelper } from "./helper/frida-helper.js";
import type { HelperRequest } from "./helper/protocol.js";
import { refuseForAgent } from "./refusals.js";

const ANSWER_TIMEOUT_MS = 15_000;
const FLAG_SIZE = Uint32Array.BYTES_PER_ELEMENT;

export class Agent implements InProcessAgent {
  isBusy = false;
  /** Our id for the thread that runs the agent's script. */
  #tid = 0;

  private constructor(
    readonly helper: FridaHelper,
    readonly runtime: Runtime,
  ) {}

  /** The bootstrap thread is running. `hook` is where Frida may hook the loader. On failure, Frida has left again. */
  static async load(runtime: Runtime, helper: FridaHelper, hook: number): Promise<Agent> {
    const { tracee } = runtime;
    const agent = new Agent(helper, runtime);
    try {
      const request = (message: HelperRequest): Promise<void> => agent.#inTime(helper.request(message));
      await request({ verb: "hold", lifeline: awaitBootstrap(runtime, "BOOTSTRAP_WAITING").lifeline });
      await request({ verb: "attach", pid: awaitBootstrap(runtime, "BOOTSTRAP_OPEN").tid, hook });
      await request({ verb: "load", source: readFileSync(BUILT_FILES.agent, "utf8") });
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
      if (this.runtime.tracee.isAlive) runtime.write("agent_call", Buffer.alloc(FLAG_SIZE), AGENT_CALL.is_serving);
      await served;
    }
  }

  async leave(): Promise<void> {
    this.helper.close();
    await awaitFridaOut(this.runtime.tracee);
  }

  async #ask<V extends Verb>(verb: V, argument: Parameters<Verbs[V]>[0]): Promise<ReturnType<Verbs[V]>> {
    const reply = (await this.#inTime(this.helper.ask({ verb, argument }))) as Reply;
    if ("failure" in reply) throw errors.agentFailed(reply.failure);
    return reply.result as ReturnType<Verbs[V]>;
  }

  #inTime<T>(answer: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      // If the host was busy, an answer may be waiting to be read; that comes before an immediate.
      const giveUp = (): void => void setImmediate(() => reject(errors.agentSilent(this.runtime.tracee.pid)));
      const timer = setTimeout(giveUp, ANSWER_TIMEOUT_MS);
      answer.then(resolve, reject).finally(() => clearTimeout(timer));
    });
  }
}

/** Refuses a process that Frida cannot enter, and otherwise starts the Frida helper. It changes nothing. */
export async function prepareFrida(tracee: Tracee, program: Program): Promise<Frida> {
  const glibc = refuseForAgent(tracee, program);
  const helper = await FridaHelper.start(tracee.pid);
  const inject = async (runtime: Runtime): Promise<Agent> => {
    await helper.ready;
    if (holdsFrida(tracee.pid)) throw errors.hasFrida(tracee.pid);
    // Only the process itself can tell this.
    if (runtime.ask("CALL_FUNCTION", { arguments: [runtime.addressOf("try_writable_code")] }).result < 0n)
      throw errors.noAgent(tracee.pid, "it may have no writable code (MDWE, or a security policy)");
    const { held } = tracee;
    tracee.held ??= stopAtSafePoint(tracee, program);
    if (!tracee.held)
      throw errors.noAgent(tracee.pid, "its threads stay inside the C library, where they may hold its locks");
    try {
      startBootstrap(runtime, glibc);
    } finally {
      if (!held) tracee.letGo();
    }
    return Agent.load(runtime, helper, spentCodeIn(glibc.loader));
  };
  return { inject, close: () => helper.close() };
}
