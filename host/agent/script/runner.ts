// Runs the user's script for the length of a run: loads it, changes the run as it asks, and replaces or removes it.

import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { TracepointSpec } from "../../compile/language/tracepoint.js";
import type { PlannerOptions } from "../../compile/planner.js";
import type { Tracepoints } from "../../compile/tracepoints.js";
import { HOLDS } from "../../generated/layout.js";
import { TracepinError } from "../../model/error.js";
import { count } from "../../model/words.js";
import { unlessFailed } from "../../system/errno.js";
import { innerIdOf } from "../../system/proc.js";
import { packStruct } from "../../system/struct.js";
import { layoutOnly } from "../../trace/values/printf-line.js";
import type { AgentScript, ScriptHost } from "../../tracer/agent-script.js";
import { RunOverError } from "../../tracer/errors.js";
import type { Runtime } from "../../tracer/install/runtime.js";
import type { Settings } from "../../tracer/options.js";
import type { Agent } from "../agent.js";
import { roomForScript } from "../refusals.js";
import { type CompiledScript, compileScript } from "./compile.js";
import { Emitter } from "./emitter.js";
import { errors } from "./errors.js";
import { Inspector } from "./inspector.js";
import { ScriptInstance } from "./instance.js";
import { SaveWatcher } from "./watch.js";

const STDERR = 2;
/** At the end of a run: for the hits that are still waiting, and then for the last call. docs/agent-scripts.md states it. */
const FINISHING_MS = 5000;
/** Whatever ends a script mostly ends the run within this time too. */
const OUTLIVING_MS = 3000;
/** A longer time between two looks was the host's own doing. */
const LONGEST_LOOK_MS = 1000;

const tooSlow = (hits: number): string =>
  `the script was too slow for ${count(hits, "hit")}: --on-full wait loses none, and a larger --buffer-size lets more wait`;

/** It is never placed, and `ctl` takes it for gone. */
// prettier-ignore
const EMITTED: TracepointSpec = {
  text: "emit", location: { kind: "function", name: "emit" },
  isEmitted: true, isDisabled: true, isDeleted: true, isOptional: true,
};

/** A script that has finished before its run. */
interface Outlived {
  readonly instance: ScriptInstance;
  readonly why: string;
  readonly at: number;
}

export class ScriptRunner implements AgentScript {
  readonly compiled: Promise<CompiledScript>;
  readonly #emitter: Emitter;
  readonly #watcher: SaveWatcher | undefined;
  #runtime!: Runtime;
  #inspector: Inspector | undefined;
  #host: ScriptHost | undefined;
  #instance: ScriptInstance | undefined;
  #emitsAs = 0;
  /** A change, an unloading or a reloading is under way. There is one at a time. */
  #task: Promise<void> | undefined;
  /** It ends the run. */
  #failure: Error | undefined;
  #isOver = false;
  #outlived: Outlived | undefined;
  #passes = 0;
  #lookedAt = 0;
  #attentiveSince = 0;

  constructor(
    private readonly path: string,
    private readonly settings: Settings & PlannerOptions,
  ) {
    this.compiled = compileScript(path).catch((error: unknown) => {
      throw error instanceof TracepinError && error.kind === "syntax" ? errors.untouched(error) : error;
    });
    this.compiled.catch(() => undefined);
    this.#emitter = new Emitter(path);
    this.#watcher = settings.agentReload ? new SaveWatcher() : undefined;
  }

  async load(runtime: Runtime, given: Tracepoints): Promise<Tracepoints> {
    this.#runtime = runtime;
    this.#inspector = new Inspector({
      pid: runtime.tracee.pid,
      options: this.settings,
      probe: (number) => this.#host!.hits.catalogue.probes[number]!,
      spec: (number) => this.#host!.tracepoints().specs[number - 1]!,
    });
    const instance = await this.#start(await this.compiled);
    if (instance.failure) throw instance.failure;
    const names = [...this.settings.stateVariables.keys()];
    const asked = instance.change ? instance.applied(instance.change, given, names) : given;
    this.#emitsAs = asked.specs.length + 1;
    this.#prepareHolds(asked.specs);
    return asked.adding([EMITTED], names);
  }

  begin(host: ScriptHost): void {
    this.#host = host;
    this.#runtime.agent!.isBusy = true;
    this.#confirmChange(this.#instance!);
  }

  tend(): void {
    if (this.#failure) throw this.#failure;
    const [host, instance] = [this.#host!, this.#instance];
    if (!host.isCongested()) this.#emitter.flush(host, this.#emitsAs);
    if (instance?.phase === "running") instance.deliver(host);
    else this.#warnOfOrphans(host.hits.dropAll());
    this.#passes++;
    if (this.#outlived && performance.now() - this.#outlived.at > OUTLIVING_MS) this.#goOnWithout(this.#outlived);
    if (this.#task || this.#isOver) return;
    if (instance) this.#checkPulse(instance);
    if (instance?.failure) this.#perform(this.#unloadFailed(instance));
    else if (instance?.change) this.#perform(this.#change(instance));
    else if (this.#watcher?.takeSave()) this.#perform(this.#reload());
  }

  async finish(why?: string): Promise<void> {
    const [host, instance] = [this.#host, this.#instance];
    if (this.#isOver || !host) return;
    this.#isOver = true;
    try {
      host.takeLastHits();
      this.#setHolds("closed");
      if (instance) await this.#seeOut(instance, host);
      if (instance?.failure) this.#report(instance.failure, instance);
      this.#emitter.flush(host, this.#emitsAs);
    } finally {
      this.#warnOfOrphans(host.hits.dropAll());
      if (host.hits.overflow > 0) host.warn(tooSlow(host.hits.overflow));
      this.#instance = undefined;
      this.#setHolds("none");
    }
    if (instance && why !== undefined) this.#outlived = { instance, why, at: performance.now() };
    if (this.#failure) throw this.#failure;
  }

  close(): void {
    this.#isOver = true;
    if (this.#runtime) this.#setHolds("none");
    this.#watcher?.close();
    this.#inspector?.close();
  }

  get #isReachable(): boolean {
    const { tracee, agent } = this.#runtime;
    return tracee.isAlive && agent !== undefined && !agent.failure;
  }

  #say(text: string): void {
    const { agentLog } = this.settings;
    if (agentLog) agentLog(text);
    else unlessFailed(() => writeSync(STDERR, `${layoutOnly(text)}\n`));
  }

  #sayError({ message, hints }: TracepinError): void {
    this.#say([`tracepin: ${message}`, ...hints].join("\n  "));
  }

  #warnOfOrphans(hits: number): void {
    if (hits > 0) this.#host!.warn("hits were lost whose script had failed, ended or been replaced");
  }

  /** With `none`, every thread that waits for the script goes on. */
  #setHolds(state: "open" | "closed" | "none"): void {
    const runtime = this.#runtime;
    if (!runtime.tracee.isAlive) return;
    unlessFailed(() => {
      const pid = state === "none" ? 0 : innerIdOf(runtime.tracee.pid);
      const holds = packStruct(HOLDS, { pid, is_closed: Number(state !== "open") });
      runtime.write("holds", holds.subarray(0, HOLDS.is_closed + Uint32Array.BYTES_PER_ELEMENT));
      if (state === "none") runtime.write("holds", holds.subarray(HOLDS.tickets), HOLDS.tickets);
    });
  }

  #prepareHolds(specs: readonly TracepointSpec[]): void {
    for (const spec of specs) if (spec.holdsFor && !spec.isDisabled) this.#inspector!.prepare(spec);
  }

  #goOnWithout({ instance, why }: Outlived): void {
    const host = this.#host!;
    this.#outlived = undefined;
    host.warn(`the run went on without the script, since ${why}`);
    host.change((present) => instance.without(present)).catch(() => undefined);
  }

  #checkPulse(instance: ScriptInstance): void {
    const now = performance.now();
    if (now - this.#lookedAt > LONGEST_LOOK_MS) this.#attentiveSince = now;
    this.#lookedAt = now;
    instance.checkPulse(this.#attentiveSince);
  }

  /** Until `isDone`, or the script has failed or gone, or the time is up. */
  async #await(instance: ScriptInstance, isDone: () => boolean, limitMs = Infinity): Promise<void> {
    const deadline = performance.now() + limitMs;
    while (!isDone() && !instance.failure && this.#isReachable && performance.now() < deadline) {
      await sleep(1);
      this.#checkPulse(instance);
    }
  }

  /** Returns once its top level has run, or failed. */
  async #start(compiled: CompiledScript): Promise<ScriptInstance> {
    const runtime = this.#runtime;
    const instance = new ScriptInstance(compiled, runtime, {
      questions: this.#inspector!,
      log: (text) => this.#say(text),
      emit: (values, origin) => this.#emitter.add(values, origin),
      warn: (warning) => this.#host?.warn(warning),
    });
    this.#instance = instance;
    this.#watcher?.add(compiled.files);
    await instance.start((runtime.agent as Agent).helper, roomForScript(runtime.tracee.pid, this.#inspector!.program));
    await this.#await(instance, () => instance.phase !== "loading");
    if (runtime.agent?.failure) throw runtime.agent.failure;
    if (!this.#isOver) this.#setHolds("open");
    return instance;
  }

  #perform(task: Promise<void>): void {
    this.#task = task
      .catch((error: Error) => {
        // The run finds out for itself that it is over, or that Frida has gone.
        if (!(error instanceof RunOverError) && !this.#isOver && this.#isReachable) this.#failure ??= error;
      })
      .finally(() => (this.#task = undefined));
  }

  #confirmChange(instance: ScriptInstance): void {
    if (instance.change) instance.post({ is: "changed" });
    instance.change = undefined;
  }

  async #change(instance: ScriptInstance): Promise<void> {
    const [host, change] = [this.#host!, instance.change!];
    try {
      await host.change((present) => {
        if (this.#isOver) return present;
        const changed = instance.applied(change, present, host.stateVariables());
        this.#prepareHolds(changed.specs.slice(present.specs.length));
        return changed;
      });
      if (!this.#isOver) this.#confirmChange(instance);
    } catch (error) {
      if (!(error instanceof TracepinError) || error instanceof RunOverError) throw error;
      instance.fail(error);
    }
  }

  /** Where the script was all that the run had, and no other can come, the run has failed. */
  #report(failure: TracepinError, instance: ScriptInstance): void {
    const error = errors.unloaded(failure);
    const hasOthers = this.#host!.tracepoints().specs.some((it) => !it.isDeleted && instance.idOf(it) === undefined);
    if (!hasOthers && !this.#watcher) this.#failure ??= error;
    else this.#sayError(error);
  }

  async #unload(instance: ScriptInstance): Promise<void> {
    this.#instance = undefined;
    this.#setHolds("none");
    this.#warnOfOrphans(instance.abandonHits());
    await this.#host!.change((present) => instance.without(present));
    await instance.unload();
  }

  async #unloadFailed(instance: ScriptInstance): Promise<void> {
    this.#report(instance.failure!, instance);
    await this.#unload(instance);
  }

  /** The script takes the hits that are waiting, and makes its last call. */
  async #seeOut(instance: ScriptInstance, host: ScriptHost): Promise<void> {
    const step = (): void => {
      host.showLife();
      // Tracepoints would come too late.
      this.#confirmChange(instance);
      this.#emitter.flush(host, this.#emitsAs);
    };
    const patience = (): number => (this.settings.onFull === "wait" && !host.isInterrupted() ? Infinity : FINISHING_MS);
    const began = performance.now();
    await this.#await(instance, () => {
      step();
      if (instance.phase === "running") instance.deliver(host);
      return (instance.phase !== "loading" && instance.isIdle) || performance.now() - began > patience();
    });
    instance.post({ is: "finish" });
    await this.#await(instance, () => (step(), instance.phase === "finished"), FINISHING_MS);
    const unseen = instance.abandonHits();
    if (instance.failure) return this.#warnOfOrphans(unseen);
    if (unseen > 0) host.warn(`the run ended with ${count(unseen, "hit")} that the script had not come to`);
    if (instance.phase !== "finished")
      host.warn(`the script's last call ${this.#isReachable ? "did not end in time" : "was not made"}`);
  }

  /** A script that does not compile leaves the one before it running. */
  async #reload(): Promise<void> {
    const compiled = await compileScript(this.path).catch((error: unknown) => {
      if (!(error instanceof TracepinError)) throw error;
      this.#sayError(error);
    });
    const old = this.#instance;
    if (!compiled || this.#isOver) return;
    if (old) {
      await this.#host!.change((present) => old.without(present));
      // Its last hits come with the next pass.
      const passes = this.#passes;
      await this.#await(old, () => this.#isOver || (this.#passes > passes && old.isIdle), FINISHING_MS);
      if (this.#isOver) return;
      old.post({ is: "finish" });
      await this.#await(old, () => old.phase === "finished", FINISHING_MS);
      if (this.#isOver) return;
      await (old.failure ? this.#unloadFailed(old) : this.#unload(old));
    }
    if (this.#isOver) return;
    const instance = await this.#start(compiled);
    if (instance.change && !instance.failure && !this.#isOver) await this.#change(instance);
    if (!instance.failure && !this.#isOver) this.#say(`reloaded ${this.path}`);
  }
}
