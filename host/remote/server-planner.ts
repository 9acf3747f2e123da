// The server's side of the planner. It finds which files a process has loaded, and leaves all reading of them to the client.

import { deflateRawSync } from "node:zlib";
import type { Planner, PlanRequest, PlanSettings } from "../compile/plan-request.js";
import type { LiveAddress } from "../model/address.js";
import type { LoadedCode } from "../model/code-pointers.js";
import type { SourcePosition } from "../model/location.js";
import { cached, onceEach } from "../model/memo.js";
import type { LoadedModule, Plan } from "../model/plan.js";
import { type LoadedPlan, loadPlan } from "../model/relocation.js";
import { READ_WHEN_NEEDED } from "../compile/stored-plans.js";
import { refuseOtherMachines } from "../process/refusals.js";
import type { ObjectFile } from "../symbols/object-file.js";
import { LOCAL_PROCESSES, ObjectFiles } from "../symbols/process/object-files.js";
import { type FlatGraph, unflatten } from "../system/flat-graph.js";
import { collectGarbageNow, collectYoungGarbage } from "../system/v8-flags.js";
import { readAt } from "../trace/trace-file.js";
import { contentsOf } from "./kept-files.js";
import { type HostModule, type PortableRequest, type ServerChannel, type Unnamed } from "./protocol.js";
import { MODULE_PIECE_SIZE, withoutFunctions } from "./protocol.js";

const FASTEST = { level: 1 };

function readMemory(pid: number, address: bigint, size: number): Buffer {
  const memory = LOCAL_PROCESSES.memoryOf(pid);
  try {
    return memory.read(address, size);
  } finally {
    memory.close();
  }
}

/** A request is given all of a run's settings, and some of those are functions or streams. */
function planSettingsOf(settings: PlanSettings): PlanSettings {
  const isPlain = (value: unknown): boolean => Array.isArray(value) || !["object", "function"].includes(typeof value);
  return Object.fromEntries(
    Object.entries(settings).filter(([name, value]) => name !== "specs" && isPlain(value)),
  ) as unknown as PlanSettings;
}

function portable({ tracepoints, callResolver, settings, ...request }: PlanRequest): PortableRequest {
  const specs = tracepoints.specs.map((spec) => ({ ...withoutFunctions(spec), hasChooser: "chooseSites" in spec }));
  const plain = Object.assign({}, tracepoints, { specs });
  return { ...request, settings: planSettingsOf(settings), tracepoints: plain, canCallResolver: !!callResolver };
}

function loaded(graph: FlatGraph, modules: readonly LoadedModule[]): LoadedPlan {
  const lazy = READ_WHEN_NEEDED;
  return loadPlan(unflatten<Plan>(graph, { lazy }), modules, (revive) => unflatten(graph, { lazy, revive }));
}

export class ServerPlanner implements Planner {
  readonly #files = new ObjectFiles();
  readonly #contentsOf = onceEach(({ file }: ObjectFile) => contentsOf(file.descriptor, () => this.channel.beat()));
  /** By id. */
  readonly #code = new Map<number, LoadedCode>();
  /** Addresses whose names are asked for together, when the first of them is needed. */
  #unnamed: { readonly asked: Unnamed; positions?: readonly SourcePosition[] }[] = [];
  /** Those that the client is working on. */
  #requests: readonly PlanRequest[] = [];
  #lastModuleCount = 0;
  #hasPlanned = false;

  constructor(private readonly channel: ServerChannel) {
    channel.serve({
      modulesIn: (pid) => (refuseOtherMachines(pid), this.#modulesIn(pid)),
      readModule: (key, offset) => {
        collectYoungGarbage();
        return deflateRawSync(readAt(this.#files.withKey(key).file.descriptor, offset, MODULE_PIECE_SIZE), FASTEST);
      },
      readMemory,
      callResolver: (pid, resolver) => this.#requests.find((it) => it.pid === pid)!.callResolver!(resolver),
      chooseSites: (index, sites, programName) => {
        const chosen = new Set(this.#requests[0]!.tracepoints.specs[index]!.chooseSites!(sites, programName));
        return sites.flatMap((site, at) => (chosen.has(site) ? at : []));
      },
    });
  }

  readonly symboliser: Planner["symboliser"] = {
    load: (space, modules, isForSymbolsOnly) => {
      // They are in the code that was there until now.
      this.#nameAll();
      return this.channel.callBlocking("loadModules", space, [...modules], isForSymbolsOnly);
    },
    codeIn: (space) =>
      this.channel.callBlocking("codeIn", space).map(({ id, ...span }) => {
        const symbolAt: LoadedCode["symbolAt"] = (address, mayBeWithin) =>
          this.channel.askIfOpen(() => this.channel.callBlocking("symbolAt", id, address, mayBeWithin));
        return cached(this.#code, id, () => ({ ...span, symbolAt }));
      }),
    positionsAt: (space: number, address: LiveAddress) => this.nameLater({ space, address }),
    isCompiledFrom: () => undefined,
  };

  nameLater(asked: Unnamed): () => readonly SourcePosition[] {
    const entry: { asked: Unnamed; positions?: readonly SourcePosition[] } = { asked };
    this.#unnamed.push(entry);
    return () => {
      if (!entry.positions) this.#nameAll();
      return entry.positions!;
    };
  }

  modulesOf(pid: number): LoadedModule[] {
    return this.channel.callBlocking("modulesOf", pid, this.#modulesIn(pid));
  }

  plan(requests: readonly PlanRequest[], numbers: readonly number[]): LoadedPlan[] {
    this.#requests = requests;
    // While the client makes the first plans, this side frees what its own start took.
    if (!this.#hasPlanned) this.channel.meanwhile = collectGarbageNow;
    this.#hasPlanned = true;
    const graphs = this.channel.callBlocking("plan", requests.map(portable), numbers);
    return graphs.map((graph, index) => loaded(graph, requests[index]!.modules));
  }

  planLate(request: PlanRequest): LoadedPlan {
    this.#requests = [request];
    return loaded(this.channel.callBlocking("planLate", portable(request)), request.modules);
  }

  /** The client frees its memory while the plans are installed. */
  release(_: readonly LoadedPlan[], settings: PlanSettings): Promise<void> {
    this.channel.notify("release", planSettingsOf(settings));
    return Promise.resolve();
  }

  tidy(): void {
    this.channel.notify("tidy");
  }

  trim(): void {
    this.#files.trim(this.#lastModuleCount);
    this.channel.notify("trim");
  }

  close(): void {
    this.#files.close();
  }

  #modulesIn(pid: number): HostModule[] {
    const mapped = LOCAL_PROCESSES.modulesIn(pid, this.#files);
    this.#lastModuleCount = mapped.length;
    return mapped.map(({ module, bias }) => {
      const { key, path, options } = module;
      return {
        key,
        path,
        bias,
        copy: options.copy,
        copiedWithBias: options.copiedWithBias,
        ...this.#contentsOf(module),
      };
    });
  }

  #nameAll(): void {
    const entries = this.#unnamed;
    if (entries.length === 0) return;
    this.#unnamed = [];
    const asked = entries.map((entry) => entry.asked);
    const names = this.channel.askIfOpen(() => this.channel.callBlocking("name", asked));
    entries.forEach(
      (entry, index) => (entry.positions = names?.[index] ?? ("space" in entry.asked ? [] : entry.asked)),
    );
  }
}
