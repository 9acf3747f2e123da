// Makes the plans of a run, and reuses one for each process that has the same files.

import { TracepinError } from "../model/error.js";
import { once, RecentCache } from "../model/memo.js";
import type { LoadedModule, Plan } from "../model/plan.js";
import { type LoadedPlan, loadPlan } from "../model/relocation.js";
import { imagesUnmapped } from "../symbols/elf/inflate.js";
import { ifReadable } from "../symbols/errors.js";
import { Image } from "../symbols/process/image.js";
import { LiveMemory } from "../symbols/process/live-memory.js";
import { LOCAL_PROCESSES, ObjectFiles, type Processes } from "../symbols/process/object-files.js";
import { Program } from "../symbols/program.js";
import { MANY_SITES } from "../symbols/site.js";
import { Symboliser } from "../symbols/symboliser.js";
import { TypeFiles } from "../symbols/type-files/type-files.js";
import { collectBetweenPhases, collectGarbage, tuneV8ForLongWork, withEagerTrimming } from "../system/v8-flags.js";
import { errors } from "./errors.js";
import type { TracepointSpec } from "./language/tracepoint.js";
import { type BreakpointChooser, type Compilation, makePlan } from "./make-plan.js";
import type { Planner, PlanRequest, PlanSettings } from "./plan-request.js";
import { type Printer, readPrinters } from "./printers/printers.js";
import { isCLibrary } from "./program-facts.js";
import { recallPlan, storageKeyOf, storingOf } from "./stored-plans.js";
import { prepareCode } from "../symbols/module-code.js";

/** A plan for a wide glob takes hundreds of megabytes, but a run that has one seldom meets many programs. */
const MOST_PLANS = 256;
/** To mark the objects of more would take longer than a burst of hits takes to fill the buffer. */
const MOST_PROBES_FOR_A_COLLECTION = 1000;

export interface PlannerOptions {
  readonly debugDirectories?: readonly string[] | undefined;
  readonly types?: readonly string[] | undefined;
  readonly printers?: readonly string[] | undefined;
  /** @internal With any, no plan is stored, since it has the constants that the trace is to lose. */
  readonly redact?: readonly string[] | undefined;
  /** @internal Learns of every module of the run. Its owner closes its files. */
  readonly symboliser?: Symboliser | undefined;
  /** @internal */
  readonly chooseBreakpoints?: BreakpointChooser | undefined;
  /** @internal Plans that were made before, by what they are for. New ones are added. */
  readonly plans?: Map<string, Plan> | undefined;
  /** @internal Those of another machine. */
  readonly processes?: Processes | undefined;
}

export const newSymboliser = (debugDirectories?: readonly string[]): Symboliser =>
  new Symboliser(new ObjectFiles(debugDirectories, prepareCode));

/** Two requests with one key get the same plan, as long as the loader has bound the same symbols. */
function keyOf({ modules, tracepoints, settings, isStarting, leastGuard, libraries }: PlanRequest): string {
  const { method, stringSize, maxOverhead, pending, followForks, kernelReads, agent } = settings;
  const options = [method, stringSize, maxOverhead, pending, followForks, kernelReads, agent];
  const keys = (some: readonly LoadedModule[] = []): string[] => some.map(({ key }) => key);
  // The order of loading decides which of two definitions is used.
  return JSON.stringify([keys(modules), keys(libraries), tracepoints.identity, options, isStarting, leastGuard]);
}

/** @internal */
export class CachingPlanner implements Planner {
  readonly symboliser: Symboliser;
  readonly #files: ObjectFiles;
  readonly #processes: Processes;
  readonly #typeFiles: TypeFiles;
  readonly #printers: readonly Printer[];
  /** Those that were used last are at the end. */
  readonly #plans: Map<string, Plan>;
  /** To store a large plan would hold up the start, and to store a late one would hold up the program. */
  readonly #storedAtEnd = new Map<string, () => void>();
  #lastModuleCount = 0;
  #mayCollectGarbage = false;
  /** Otherwise the files have only been opened. */
  #hasCompiled = false;

  constructor(private readonly options: PlannerOptions) {
    this.#printers = options.printers?.flatMap(readPrinters) ?? [];
    this.#typeFiles = new TypeFiles(options.types ?? [], options.debugDirectories);
    this.symboliser = options.symboliser ?? newSymboliser(options.debugDirectories);
    this.#files = this.symboliser.files;
    this.#processes = options.processes ?? LOCAL_PROCESSES;
    this.#plans = options.plans ?? new Map<string, Plan>();
  }

  modulesOf(pid: number): LoadedModule[] {
    const { modules, image } = this.programOf(pid);
    this.#lastModuleCount = modules.length;
    return image.loaded;
  }

  /** It knows the process's files, and cannot read its memory. */
  programOf(pid: number): Program {
    return new Program(new Image(this.#processes.modulesIn(pid, this.#files), new LiveMemory(undefined)));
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

  async release(plans: readonly LoadedPlan[], { agent, followForks, maxOverhead }: PlanSettings): Promise<void> {
    const probes = plans.flatMap((it) => it.probes);
    // To open debug information as the first stack arrives would keep the host from draining the buffer.
    const named = new Set(plans.flatMap((it) => it.modulesWithStacks));
    for (const key of named) ifReadable(this.#files.withKey(key).debugInfo);
    const isWide = probes.length >= MANY_SITES;
    if (isWide) tuneV8ForLongWork();
    const { symboliser, chooseBreakpoints } = this.options;
    // These hold modules of their own, or will soon plan again.
    if (named.size > 0 || symboliser || chooseBreakpoints || agent || (maxOverhead && isWide)) return;
    if (this.#hasCompiled)
      this.#files.release((module) => !module.hasForeignRoot && !(followForks && isCLibrary(module)));
    RecentCache.forgetAll();
    this.#mayCollectGarbage = probes.length <= MOST_PROBES_FOR_A_COLLECTION;
    await imagesUnmapped();
    if (isWide && this.#hasCompiled) collectBetweenPhases();
  }

  tidy(): void {
    if (this.#mayCollectGarbage) void collectGarbage();
  }

  trim(): void {
    this.#files.trim(this.#lastModuleCount);
  }

  close(): void {
    this.#typeFiles.close();
    if (!this.options.symboliser) this.#files.close();
    for (const store of this.#storedAtEnd.values()) store();
    this.#storedAtEnd.clear();
  }

  #plan(request: PlanRequest, isLate: boolean): LoadedPlan {
    const printers = JSON.stringify([...new Set(this.#printers.map(({ file }) => file.text))]);
    const key = `${isLate} ${keyOf(request)} ${this.#typeFiles.identity} ${printers}`;
    return this.#compiling(request, isLate, (compilation) => {
      const { image } = compilation.program;
      // A change of the tracepoints is planned once, and would only hold memory here.
      const isChange = request.leastGuard && !request.libraries;
      const storageKey = once(() =>
        isChange || this.options.redact?.length ? undefined : storageKeyOf(key, compilation),
      );
      const recalled = this.#plans.has(key) ? undefined : storageKey() && recallPlan(storageKey()!, compilation);
      const known = this.#plans.get(key) ?? recalled?.plan;
      const found = known?.bindings.every((it) => image.agreesWith(it))
        ? known
        : withEagerTrimming(() => makePlan(compilation));
      this.#hasCompiled ||= found !== known;
      const [plan = found, store] =
        (found !== known && storageKey() && storingOf(storageKey()!, found, compilation)) || [];
      // libc's thread-locals lie alike in all processes that start with the same files.
      const hasOwnThreadLocals = image.threadLocals.hasAskedLoader && (!request.isStarting || request.libraries);
      this.#plans.delete(key);
      if (!image.isProcessSpecific && !hasOwnThreadLocals && !isChange) this.#remember(key, plan);
      if (store && !isLate && plan.probes.length < MANY_SITES) store();
      else if (store && this.#storedAtEnd.size < MOST_PLANS) this.#storedAtEnd.set(key, store);
      return loadPlan(plan, request.modules, plan === known ? recalled?.relocatedBy : undefined);
    });
  }

  #remember(key: string, plan: Plan): void {
    this.#plans.set(key, plan);
    if (this.#plans.size > MOST_PLANS) this.#plans.delete(this.#plans.keys().next().value!);
  }

  #compiling<T>(request: PlanRequest, isLate: boolean, use: (compilation: Compilation) => T): T {
    const { pid, modules, tracepoints, settings, isStarting, leastGuard = "none", callResolver } = request;
    const mapped = modules.map(({ key, bias }) => ({ module: this.#files.withKey(key), bias }));
    const program = new Program(new Image(mapped, this.#processes.memoryOf(pid), callResolver, this.#typeFiles));
    const libraries = request.libraries?.map(({ key }) => this.#files.withKey(key));
    const { chooseBreakpoints } = this.options;
    try {
      const asked = { specs: tracepoints.inProcess(), settings, printers: this.#printers };
      return use({ pid, program, ...asked, isStarting, isLate, leastGuard, libraries, chooseBreakpoints });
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
