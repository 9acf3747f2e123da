// Makes the plans of a run, and reuses one for each process that has the same files.

import { TracepinError } from "../model/error.js";
import type { LoadedModule, Plan } from "../model/plan.js";
import { type LoadedPlan, loadPlan } from "../model/relocation.js";
import { Image } from "../symbols/process/image.js";
import { LiveMemory } from "../symbols/process/live-memory.js";
import { ObjectFiles } from "../symbols/process/object-files.js";
import { Program } from "../symbols/program.js";
import { Symboliser } from "../symbols/symboliser.js";
import { liveThreadOf } from "../system/proc.js";
import { errors } from "./errors.js";
import type { TracepointSpec } from "./language/tracepoint.js";
import { type BreakpointChooser, type Compilation, makePlan } from "./make-plan.js";
import type { Planner, PlanRequest } from "./plan-request.js";
import { prepareCode } from "../symbols/module-code.js";

/** A plan for a wide glob takes hundreds of megabytes, but a run that has one seldom meets many programs. */
const MOST_PLANS = 256;

export interface PlannerOptions {
  readonly debugDirectories?: readonly string[] | undefined;
  /** @internal Learns of every module of the run. Its owner closes its files. */
  readonly symboliser?: Symboliser | undefined;
  /** @internal */
  readonly chooseBreakpoints?: BreakpointChooser | undefined;
  /** @internal Plans that were made before, by what they are for. New ones are added. */
  readonly plans?: Map<string, Plan> | undefined;
}

export const newSymboliser = (debugDirectories?: readonly string[]): Symboliser =>
  new Symboliser(new ObjectFiles(debugDirectories, prepareCode));

/** Two requests with one key get the same plan, as long as the loader has bound the same symbols. */
function keyOf({ modules, tracepoints, settings, isStarting, leastGuard, libraries }: PlanRequest): string {
  const { method, stringSize, maxOverhead, pending, followForks, kernelReads, agent } = settings;
  const options = [method, stringSize, maxOverhead, pending, followForks, kernelReads, agent];
  const keys = (some: readonly LoadedModule[] = []): string[] => some.map(({ key }) => key);
  // The order of loading decides which of two definitions is used, but the kernel gives a late library any free place.
  const files = libraries ? keys(modules).sort() : keys(modules);
  return JSON.stringify([files, keys(libraries), tracepoints.identity, options, isStarting, leastGuard]);
}

/** @internal */
export class CachingPlanner implements Planner {
  readonly symboliser: Symboliser;
  readonly #files: ObjectFiles;
  /** Those that were used last are at the end. */
  readonly #plans: Map<string, Plan>;
  #lastModuleCount = 0;

  constructor(private readonly options: PlannerOptions) {
    this.symboliser = options.symboliser ?? newSymboliser(options.debugDirectories);
    this.#files = this.symboliser.files;
    this.#plans = options.plans ?? new Map<string, Plan>();
  }

  modulesOf(pid: number): LoadedModule[] {
    const { modules, image } = this.programOf(pid);
    this.#lastModuleCount = modules.length;
    return image.loaded;
  }

  /** It knows the process's files, and cannot read its memory. */
  programOf(pid: number): Program {
    const tid = liveThreadOf(pid);
    const memory = new LiveMemory(tid);
    try {
      return new Program(new Image(this.#files.loadedIn(tid, memory), memory));
    } finally {
      memory.close();
    }
  }

  plan(requests: readonly PlanRequest[], numbers: readonly number[]): LoadedPlan[] {
    const [only, other] = requests;
    if (only && !other && numbers.length === only.tracepoints.specs.length && !only.leastGuard)
      return [this.#plan(only, false)];
    const plans = requests.map((request) => this.planLate(request));
    const placed = new Set(plans.flatMap(({ probes }) => probes.map(({ tracepoint }) => tracepoint)));
    const failures = numbers
      .filter((number) => !placed.has(number))
      .flatMap((number) => requests.flatMap((request) => this.#whyNotPlaced(number, request) ?? []));
    // Where the location matched, the mistake is in the rest.
    const failure = failures.find(({ kind }) => kind !== "location" && kind !== "debug-info") ?? failures[0];
    if (failure) throw failure;
    return plans;
  }

  planLate(request: PlanRequest): LoadedPlan {
    return this.#plan(request, true);
  }

  trim(): void {
    this.#files.trim(this.#lastModuleCount);
  }

  close(): void {
    if (!this.options.symboliser) this.#files.close();
  }

  #plan(request: PlanRequest, isLate: boolean): LoadedPlan {
    const key = `${isLate} ${keyOf(request)}`;
    return this.#compiling(request, isLate, (compilation) => {
      const { image } = compilation.program;
      const known = this.#plans.get(key);
      const plan = known?.bindings.every((it) => image.agreesWith(it)) ? known : makePlan(compilation);
      // libc's thread-locals lie alike in all processes that start with the same files.
      const hasOwnThreadLocals = image.threadLocals.hasAskedLoader && (!request.isStarting || request.libraries);
      this.#plans.delete(key);
      // A change of the tracepoints is planned once, and would only hold memory here.
      const isChange = request.leastGuard && !request.libraries;
      if (!image.isProcessSpecific && !hasOwnThreadLocals && !isChange) this.#plans.set(key, plan);
      if (this.#plans.size > MOST_PLANS) this.#plans.delete(this.#plans.keys().next().value!);
      return loadPlan(plan, request.modules);
    });
  }

  #compiling<T>(request: PlanRequest, isLate: boolean, use: (compilation: Compilation) => T): T {
    const { pid, modules, tracepoints, settings, isStarting, leastGuard = "none", callResolver } = request;
    const mapped = modules.map(({ key, bias }) => ({ module: this.#files.withKey(key), bias }));
    const program = new Program(new Image(mapped, new LiveMemory(liveThreadOf(pid)), callResolver));
    const libraries = request.libraries?.map(({ key }) => this.#files.withKey(key));
    const { chooseBreakpoints } = this.options;
    try {
      const specs = tracepoints.inProcess();
      return use({ pid, program, specs, settings, isStarting, isLate, leastGuard, libraries, chooseBreakpoints });
    } finally {
      program.close();
    }
  }

  /** Undefined where it is no mistake that the tracepoint has no site. */
  #whyNotPlaced(number: number, request: PlanRequest): TracepinError | undefined {
    const spec = request.tracepoints.specs[number - 1]!;
    try {
      const { probes } = this.#compiling(request, false, (compilation) => {
        const others = [...compilation.specs].map(([key, other]) => [key, { ...other, isDisabled: true }] as const);
        return makePlan({ ...compilation, specs: new Map<number, TracepointSpec>(others).set(number, spec) });
      });
      return probes.length > 0 ? errors.noRoomBesideOthers(number) : undefined;
    } catch (error) {
      if (error instanceof TracepinError) return error;
      throw error;
    }
  }
}
