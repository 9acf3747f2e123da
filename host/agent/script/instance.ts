// One loading of a script: the host's end of its messages.

import { readFileSync } from "node:fs";
import { locating } from "../../compile/language/errors.js";
import { parseTracepoint, type TracepointSpec } from "../../compile/language/tracepoint.js";
import type { Tracepoints } from "../../compile/tracepoints.js";
import { hex } from "../../model/address.js";
import { TracepinError } from "../../model/error.js";
import { BUILT_FILES } from "../../system/built-files.js";
import { readStatus } from "../../system/proc.js";
import type { ScriptHost } from "../../tracer/agent-script.js";
import type { Runtime } from "../../tracer/install/runtime.js";
import type { FridaHelper, ScriptChannel } from "../helper/frida-helper.js";
import { bundleOf, type CompiledScript } from "./compile.js";
import { Delivery } from "./delivery.js";
import { errors } from "./errors.js";
// prettier-ignore
import {
  LIBRARY_MODULE, LIMITS, MESSAGE_TYPE, type Origin, pack, type Questions, type Report, RUNTIME_NAMES, type Start, type ToScript,
} from "./protocol.js";

type Change = Extract<Report, { is: "change" }>;

/** The limits in the process count the script's own work, and this catches a native call that never returns. */
const LONGEST_SILENCE_MS = LIMITS.longestMs / 2;

export interface InstanceEvents {
  readonly questions: Questions;
  log(text: string): void;
  emit(values: string, origin: Origin | undefined): void;
  warn(warning: string): void;
}

export class ScriptInstance {
  phase: "loading" | "running" | "finished" = "loading";
  failure: TracepinError | undefined;
  /** What it has asked for. It asks for no other until it has had `changed`. */
  change: Change | undefined;
  /** A change of the run may copy a tracepoint, but not its location. */
  readonly #ids = new WeakMap<TracepointSpec["location"], number>();
  #channel: ScriptChannel | undefined;
  #delivery: Delivery | undefined;
  #heardAt = performance.now();
  #longestHold = 0;

  constructor(
    readonly compiled: CompiledScript,
    private readonly runtime: Runtime,
    private readonly events: InstanceEvents,
  ) {}

  async start(helper: FridaHelper, room: Start["room"]): Promise<void> {
    const library = bundleOf("/tracepin.js", LIBRARY_MODULE, readFileSync(BUILT_FILES.scriptLibrary, "utf8"));
    this.#channel = await helper.loadScript(library, ({ type, payload, description }) => {
      if (type === "send") this.#onReports(payload as Report[]);
      else this.fail(errors.failed(description ?? "the script failed", [this.compiled.path]));
    });
    const addresses = RUNTIME_NAMES.map((name) => [name, hex(this.runtime.addressOf(name))]);
    const runtime = Object.fromEntries(addresses) as Start["runtime"];
    this.post({ is: "start", source: this.compiled.source, runtime, room });
  }

  get isIdle(): boolean {
    return this.#delivery?.isIdle ?? true;
  }

  post(message: ToScript, data?: Buffer): void {
    this.#channel?.post({ type: MESSAGE_TYPE, ...message }, data);
  }

  fail(error: TracepinError): void {
    this.failure ??= error;
  }

  /** Gives the script what has been hit since, as far as it has room. */
  deliver({ hits, tracepoints }: ScriptHost): void {
    const idOf = (tracepoint: number): number | undefined => this.idOf(tracepoints().specs[tracepoint - 1]!);
    this.#delivery ??= new Delivery(hits, idOf, (batch, data) => this.post({ is: "hits", ...batch }, data));
    if (!this.failure) this.#delivery.advance();
  }

  /** The caller has let its messages be read since anything that took long. */
  checkPulse(sinceMs: number): void {
    if (performance.now() - Math.max(this.#heardAt, sinceMs) < LONGEST_SILENCE_MS + this.#longestHold) return;
    // A launched program's own thread is held while the script loads, and the script's is not.
    const { held, pid } = this.runtime.tracee;
    if (!held && /^t/i.test(readStatus(pid)?.get("State") ?? "")) this.#heardAt = performance.now();
    else this.fail(errors.failed("the script is stuck in a native call", [this.compiled.path]));
  }

  /** The run's tracepoints after `change`. `stateVariables` are those that the run has so far. */
  applied({ added, removed }: Change, present: Tracepoints, stateVariables: Iterable<string>): Tracepoints {
    const specs = added.map(({ id, text, hasCallback, holdsFor, stack }): TracepointSpec => {
      const origin = this.compiled.placesIn(stack)[0];
      const spec = locating(origin, () => parseTracepoint(text));
      this.#ids.set(spec.location, id);
      this.#longestHold = Math.max(this.#longestHold, holdsFor ?? 0);
      return { ...spec, origin, hasCallback, holdsFor };
    });
    const kept = this.without(present, removed);
    return specs.length > 0 ? kept.adding(specs, stateVariables) : kept;
  }

  /** Without those of these `ids`, or else all of the script's. */
  without(present: Tracepoints, ids?: readonly number[]): Tracepoints {
    return present.specs.reduce((tracepoints, spec, index) => {
      const id = this.idOf(spec);
      const goes = id !== undefined && !spec.isDeleted && (ids?.includes(id) ?? true);
      return goes ? tracepoints.deleting(index + 1) : tracepoints;
    }, present);
  }

  /** The script's own number for a tracepoint, if it asked for that. */
  idOf({ location }: TracepointSpec): number | undefined {
    return this.#ids.get(location);
  }

  /** Gives how many hits it never came to. */
  abandonHits(): number {
    return this.#delivery?.abandon() ?? 0;
  }

  async unload(): Promise<void> {
    const channel = this.#channel;
    this.#channel = undefined;
    await channel?.unload();
  }

  #onReports(reports: readonly Report[]): void {
    this.#heardAt = performance.now();
    for (const report of reports) this.#onReport(report);
    this.post({ is: "received" });
  }

  #onReport(report: Report): void {
    const { events } = this;
    switch (report.is) {
      case "log":
        return events.log(report.text);
      case "emit":
        return events.emit(report.values, report.origin);
      case "change":
        return void (this.change = report);
      case "alive":
        return;
      case "loaded":
        return void (this.phase = "running");
      case "finished":
        return void (this.phase = "finished");
      case "taken":
        if (report.late.length > 0)
          events.warn("hits were lost whose threads did not wait until their callbacks had ended");
        this.#delivery!.noteTaken(report.count, report.late);
        return this.failure ? undefined : this.#delivery!.advance();
      case "ask":
        return this.#answer(report);
      case "failed":
        return this.fail(errors.failed(report.what, this.compiled.placesIn(report.stack)));
    }
  }

  #answer({ name, operands }: Extract<Report, { is: "ask" }>): void {
    const { questions } = this.events;
    try {
      this.post({ is: "answer", result: pack((questions[name] as (...given: unknown[]) => unknown)(...operands)) });
    } catch (error) {
      const { message, hints = [] } = error as Partial<TracepinError>;
      this.post({ is: "answer", failure: [message, ...hints].join("\n") });
    }
  }
}
