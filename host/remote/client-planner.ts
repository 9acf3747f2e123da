// The client's side of the planner: an ordinary one, which the server's tracer calls.

import type { TracepointSpec } from "../compile/language/tracepoint.js";
import type { PlanRequest } from "../compile/plan-request.js";
import { CachingPlanner, type PlannerOptions } from "../compile/planner.js";
import { Tracepoints } from "../compile/tracepoints.js";
import type { LoadedCode } from "../model/code-pointers.js";
import type { LoadedPlan } from "../model/relocation.js";
import { LateNames } from "../symbols/late-names.js";
import { flatten } from "../system/flat-graph.js";
import type { RemoteHost } from "./connect.js";
import { HostProcesses } from "./host-processes.js";
import { type ClientChannel, type PortableRequest, type PortableSpec, withoutFunctions } from "./protocol.js";

/** Under --max-overhead, and in `stat`, the server narrows a tracepoint's sites by a function of its own. */
function choosingThere(channel: ClientChannel, index: number, spec: TracepointSpec): TracepointSpec["chooseSites"] {
  return (given, programName) => {
    const sites = spec.chooseSites?.(given, programName) ?? given;
    const plain = sites.map(({ kind, position, address, module }) => {
      return { kind, position, address, module: { name: module.name, isGo: "isGo" in module && module.isGo } };
    });
    return channel.callBlocking("chooseSites", index, plain, programName).map((chosen) => sites[chosen]!);
  };
}

export class ClientPlanner {
  readonly lateNames: LateNames;
  readonly #channel: ClientChannel;
  readonly #planner: CachingPlanner;
  /** By handle. */
  readonly #specs: TracepointSpec[] = [];
  /** By id. */
  readonly #code: LoadedCode[] = [];
  #firstPlans: LoadedPlan[] | undefined;

  constructor(host: RemoteHost, options: PlannerOptions) {
    const processes = new HostProcesses(host);
    const planner = (this.#planner = new CachingPlanner({ ...options, processes }));
    const { symboliser } = planner;
    this.lateNames = new LateNames(options.debugDirectories ?? []);
    this.#channel = host.channel;
    host.channel.serve({
      modulesOf: (pid, modules) => (processes.tell(pid, modules), planner.modulesOf(pid)),
      plan: (requests, numbers) => {
        const plans = planner.plan(
          requests.map((request) => this.#revived(request)),
          numbers,
        );
        this.#firstPlans ??= plans;
        return plans.map(({ original }) => flatten(original));
      },
      planLate: (request) => flatten(planner.planLate(this.#revived(request)).original),
      release: (settings) => planner.release(this.#firstPlans!.splice(0), settings),
      tidy: () => planner.tidy(),
      trim: () => planner.trim(),
      loadModules: (...given) => symboliser.load(...given),
      codeIn: (space) =>
        symboliser.codeIn(space).map((code) => {
          if (!this.#code.includes(code)) this.#code.push(code);
          return { id: this.#code.indexOf(code), start: code.start, end: code.end };
        }),
      symbolAt: (id, address, mayBeWithin) => this.#code[id]!.symbolAt(address, mayBeWithin),
      name: (addresses) =>
        addresses.map((it) =>
          "space" in it ? symboliser.positionsAt(it.space, it.address) : this.lateNames.named(it),
        ),
    });
  }

  /** A tool's functions stay here, where the planner calls them. */
  portable(spec: TracepointSpec): PortableSpec {
    const location = { ...spec.location, whenAbsent: undefined };
    return { ...withoutFunctions(spec), script: undefined, location, handle: this.#specs.push(spec) - 1 };
  }

  close(): void {
    this.#planner.close();
    this.lateNames.close();
  }

  #revived({ tracepoints, canCallResolver, ...request }: PortableRequest): PlanRequest {
    const specs = tracepoints.specs.map(({ handle = -1, hasChooser, ...sent }: PortableSpec, index) => {
      const own = this.#specs[handle];
      const spec = own ? { ...own, ...sent, location: own.location, script: own.script } : sent;
      return hasChooser ? { ...spec, chooseSites: choosingThere(this.#channel, index, spec) } : spec;
    });
    return {
      ...request,
      tracepoints: Object.setPrototypeOf({ ...tracepoints, specs }, Tracepoints.prototype) as Tracepoints,
      callResolver: canCallResolver
        ? (resolver) => this.#channel.callBlocking("callResolver", request.pid, resolver)
        : undefined,
    };
  }
}
