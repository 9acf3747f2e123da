// One run, from its first look at a process to leaving it as it was. Each step that changes something has a matching
// step at its end, which is taken however the run ends.

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { parseTracepoint, type TracepointSpec } from "../language/tracepoint.js";
import { DEFAULT_LIMITS } from "../model/collection.js";
import { layOut } from "../model/record-layout.js";
import { checkStateVariables } from "../probe/compile.js";
import { hasEnded, readLink, readStatus } from "../system/proc.js";
import type { TraceInfo } from "../trace/info.js";
import type { StopReason } from "../trace/notes.js";
import { TraceOutput } from "../trace/output.js";
import { Agent } from "./agent.js";
import { type Blueprint, makeBlueprint } from "./blueprint.js";
import { Engine } from "./engine/engine.js";
import { errors } from "./errors.js";
import type { LaunchedProgram } from "./launch.js";
import { loadCode } from "./load-code.js";
import type { Settings } from "./options.js";
import { Patcher } from "./patcher.js";
import { Recorder } from "./recorder.js";
import { type BufferLayout, layOutBuffer, SharedBuffer } from "./shared-buffer.js";
import { Tracee } from "./tracee.js";

/** Under this much a pass, the host sleeps between passes. */
const BUSY_BYTES = 256 * 1024;
/** An idle host looks again before hits at this rate could fill a quarter of the buffer. */
const FASTEST_BYTES_A_MS = 2e6;
const LONGEST_SLEEP_MS = 10;
/** Frida can notice that a process is ending before /proc shows it. */
const ENDING_MS = 200;

export function parseTracepoints(settings: Settings): TracepointSpec[] {
  const specs = settings.tracepoints.map(parseTracepoint);
  checkStateVariables(specs);
  return specs;
}

function bufferLayoutFor({ probes, stateVariables }: Blueprint, tracepoints: number, bytes: number): BufferLayout {
  const largestBody = probes.reduce((most, { program }) => Math.max(most, layOut(program.fields).maxSize), 0);
  return layOutBuffer({ bytes, largestBody, tracepoints, stateVariables: stateVariables.length });
}

export class Run {
  warnings: readonly string[] = [];
  /** Set by `arm`. */
  recorder!: Recorder;
  readonly #tracee: Tracee;
  #engine: Engine | undefined;
  #output: TraceOutput | undefined;
  #agent: Agent | undefined;
  #buffer: SharedBuffer | undefined;
  #patcher: Patcher | undefined;
  #interrupted = false;

  constructor(
    readonly pid: number,
    readonly settings: Settings,
    readonly launched?: LaunchedProgram,
  ) {
    this.#tracee = new Tracee(pid, settings, launched);
  }

  /** On failure the process is as it was, and the run is over. */
  async arm(specs: readonly TracepointSpec[]): Promise<void> {
    try {
      await this.#arm(specs);
    } catch (error) {
      const hadEnded = await this.#isEnding();
      await this.#unpatch().catch(() => undefined);
      await this.#output?.close();
      await this.#leave();
      throw hadEnded ? errors.ended(this.pid) : error;
    }
  }

  interrupt(): void {
    this.#interrupted = true;
  }

  /** Records until the run ends. The trace is closed, and the process left, whether or not it throws. */
  async record(): Promise<TraceInfo> {
    const { recorder } = this;
    let failure: unknown;
    const fail = (error: unknown): StopReason => ((failure ??= error), "failed");
    try {
      let stop = await this.#pump().catch(fail);
      const stoppedAt = recorder.now;
      await this.#unpatch().catch(async (error) => (await this.#isEnding()) || fail(error));
      try {
        recorder.takeRest();
      } catch (error) {
        stop = fail(error);
      }
      const info = await recorder.end(stop, stoppedAt);
      failure ??= this.#output?.failure;
      if (failure) throw failure as Error;
      return info;
    } finally {
      await this.#leave();
    }
  }

  async #arm(specs: readonly TracepointSpec[]): Promise<void> {
    const { settings } = this;
    const { method, kernelReads, stringSize, onFull, maxSize } = settings;
    const tracee = this.#tracee;
    // The engine loads while the debug information is read.
    const engine = (this.#engine = await Engine.start(this.pid));
    const limits = { ...DEFAULT_LIMITS, stringSize };
    const blueprint = makeBlueprint(this.pid, tracee.program, specs, { method, kernelReads, limits });
    const layout = bufferLayoutFor(blueprint, specs.length, settings.bufferSize);
    const output = (this.#output = settings.output === undefined ? undefined : new TraceOutput(settings.output));

    const agent = (this.#agent = await Agent.inject(tracee, engine));
    const buffer = (this.#buffer = new SharedBuffer(await agent.start(layout.size), layout));
    const bufferAddress = await agent.mapBuffer();
    const code = await loadCode({ agent, blueprint, buffer, bufferAddress, onFull });
    this.recorder = new Recorder({ tracee, specs, blueprint, buffer, bufferAddress, output, maxSize });
    this.#patcher = new Patcher(agent, buffer, code, blueprint.guard);
    await this.#patcher.arm();
    this.recorder.begin();
    this.warnings = blueprint.warnings;
  }

  async #pump(): Promise<StopReason> {
    const { recorder, settings } = this;
    const idleSleep = Math.min(LONGEST_SLEEP_MS, settings.bufferSize / 4 / FASTEST_BYTES_A_MS);
    // Whoever asked for the run gets a turn first, to announce it and to ask for its snapshots.
    await nextTurn();
    this.launched?.release();
    const deadline = performance.now() + settings.duration;
    for (;;) {
      const taken = recorder.step();
      const isOver = !this.#tracee.isAlive || (this.#engine!.lost !== undefined && (await this.#isEnding()));
      const stop = recorder.stopWanted;
      if (stop) return stop;
      if (isOver) return this.#howItEnded();
      if (this.#engine!.lost !== undefined && this.#tracee.isAlive) throw errors.engineFailed(this.#engine!.lost);
      if (this.#interrupted) return "interrupted";
      if (performance.now() >= deadline) return "duration";
      await (taken >= BUSY_BYTES ? nextTurn() : sleep(taken > 0 ? 0 : idleSleep));
    }
  }

  /** An exit takes the process's link to its program with its memory. An exec leaves a new one. */
  #howItEnded(): StopReason {
    return hasEnded(readStatus(this.pid)) || readLink(this.pid, "exe") === undefined ? "exited" : "exec";
  }

  async #isEnding(): Promise<boolean> {
    const deadline = performance.now() + (this.#agent ? ENDING_MS : 0);
    while (this.#tracee.isAlive && performance.now() < deadline) await sleep(1);
    return !this.#tracee.isAlive;
  }

  async #unpatch(): Promise<void> {
    if (!this.#agent || !this.#patcher || !this.#tracee.isAlive) return;
    this.#agent.runtime.closeGate();
    await this.#agent.release(await this.#patcher.disarm());
  }

  async #leave(): Promise<void> {
    this.#buffer?.close();
    await this.#agent?.leave();
    this.#engine?.close();
    this.#tracee.close();
  }
}
