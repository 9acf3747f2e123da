// What the two sides of `--ssh` ask of each other. The client is the user's tracepin, which has the planner and the trace
// file. The server is `tracepin serve` on the host, which has the tracer. Both are of one build, so nothing has a version.

import type { TracepointSpec } from "../compile/language/tracepoint.js";
import type { PlanRequest, PlanSettings } from "../compile/plan-request.js";
import type { Tracepoints } from "../compile/tracepoints.js";
import type { LiveAddress, Range } from "../model/address.js";
import type { SourcePosition } from "../model/location.js";
import type { LoadedModule } from "../model/plan.js";
import type { CodeName } from "../symbols/symboliser.js";
import type { FlatGraph } from "../system/flat-graph.js";
import type { ChunkKind } from "../trace/chunk.js";
import type { TraceInfo } from "../trace/info.js";
import type { EndNote } from "../trace/notes.js";
import type { Row, Tables, TableSizes } from "../tracer/buffer/tables.js";
import type { LaunchOptions } from "../tracer/options.js";
import type { ThreadStart } from "../tracer/sampler.js";
import type { Session } from "../tracer/session.js";
import type { Channel } from "./channel.js";
import type { Contents } from "./kept-files.js";

/** Starts each line by which bootstrap.sh, and then the server, say how far they have come. */
export const BOOTSTRAP_PREFIX = "tracepin-bootstrap";

/** The most that one `readModule` gives, once it is inflated. */
export const MODULE_PIECE_SIZE = 1 << 20;

/** A module of a process on the host. `key` is the server's own. */
export interface HostModule extends Contents {
  readonly key: string;
  readonly path: string;
  readonly bias: bigint;
  readonly copy: number | undefined;
  readonly copiedWithBias: bigint | undefined;
}

/** Without its functions. The client finds those again by `handle`. `hasChooser` says that the server has added one. */
export type PortableSpec = TracepointSpec & { readonly handle?: number; readonly hasChooser?: boolean };

export interface PortableRequest extends Omit<PlanRequest, "tracepoints" | "callResolver"> {
  readonly tracepoints: Pick<Tracepoints, "specs">;
  readonly canCallResolver: boolean;
}

export type NamedSite = Parameters<NonNullable<TracepointSpec["chooseSites"]>>[0][number];

/** An address in a space that the symboliser has been told of, or one that the server could not name. */
export type Unnamed = { readonly space: number; readonly address: LiveAddress } | readonly SourcePosition[];

export type Target = { readonly processes: readonly string[] } | { readonly command: readonly (string | Buffer)[] };

export interface RunOrder {
  readonly target: Target;
  /** Those that are plain data. */
  readonly options: LaunchOptions;
  readonly hasOutput: boolean;
  readonly hasTables: boolean;
  readonly breakpointBytes: number | undefined;
  readonly sampling: { readonly texts: readonly string[]; readonly plan: object } | undefined;
}

export interface Armed extends Pick<Session, "pids" | "sites" | "epoch"> {
  /** The host's monotonic clock. */
  readonly now: bigint;
}

export interface SentChunk {
  readonly kind: ChunkKind;
  readonly payload: Buffer;
  readonly recordBytes: number;
  /** The probes of a run that has no output are not encoded. Those of a script have more than a file would hold. */
  readonly note: FlatGraph | undefined;
}

export interface Ended {
  readonly info: TraceInfo;
  readonly drops: Tables["drops"];
}

export interface ClientMethods {
  // The planner.
  modulesOf(pid: number, modules: readonly HostModule[]): LoadedModule[];
  plan(requests: readonly PortableRequest[], numbers: readonly number[]): FlatGraph[];
  planLate(request: PortableRequest): FlatGraph;
  release(settings: PlanSettings): Promise<void>;
  tidy(): void;
  trim(): void;
  loadModules(space: number, modules: readonly LoadedModule[], isForSymbolsOnly: boolean): LoadedModule[];
  /** `id` stands for the code in `symbolAt`. */
  codeIn(space: number): { id: number; start: number; end: number }[];
  symbolAt(id: number, address: number, mayBeWithin: boolean): string | undefined;
  name(addresses: readonly Unnamed[]): (readonly SourcePosition[])[];
  tableSizes(): TableSizes;

  // The run.
  /** Gives whether the client reads the snapshots as they come. */
  armed(run: Armed): Promise<boolean>;
  chunk(chunk: SentChunk): void;
  /** Every snapshot until `time` has been sent. */
  reached(time: number, driftOfProbes: number): void;
  warned(warnings: readonly string[]): void;
  rows(rows: readonly Row[]): void;
  threadStarted(start: ThreadStart): void;
  /** The bits of one-shot breakpoints, deflated. */
  tripped(bits: Buffer): void;
  /** A circular trace is written on the host. */
  keepsTraceAt(path: string): void;
  /** `ticket` is what the client gave to `save`. */
  saveSoFar(ticket: string, end: EndNote): Promise<void>;
  /** Gives whether the file that had the trace's name was left there. */
  finish(end: EndNote): Promise<boolean>;

  /** From a program, or a command, on the host. False where nobody reads it any more. */
  output(stream: 1 | 2, bytes: Buffer): Promise<boolean>;
}

export interface ServerMethods {
  // The host's processes and files.
  modulesIn(pid: number): HostModule[];
  /** Deflated. */
  readModule(key: string, offset: number): Buffer;
  readMemory(pid: number, address: bigint, size: number): Buffer;
  /** These two serve the plan that is being made. */
  callResolver(pid: number, resolver: LiveAddress): LiveAddress;
  chooseSites(index: number, sites: readonly NamedSite[], programName: string): number[];
  /** Calls one of the functions that `serve` was given. */
  query(name: string, values: readonly unknown[]): unknown;

  // The run.
  /** Settles when the run is over. */
  run(order: RunOrder): Promise<Ended>;
  stop(): void;
  status(): TraceInfo;
  addAll(specs: readonly PortableSpec[], deleted: readonly number[] | undefined): Promise<number[]>;
  change(verb: "enable" | "disable" | "delete", number: number): Promise<void>;
  /** A circular trace is then to be fetched with `readTrace`. */
  save(ticket: string): Promise<TraceInfo>;
  /** Of a saved trace, or without a ticket of the run's own. It is removed once its end has been read. */
  readTrace(ticket: string | undefined, offset: number): Buffer;
  /** The client has dealt with so many bytes of chunks in all. */
  taken(bytes: number): void;
  traces(pid: number): boolean;
  nameOf(space: number): string | undefined;
  memoryIn(space: number): readonly Range<LiveAddress>[];
  getState(name: string): bigint;
  setState(name: string, value: bigint): void;
  sendRows(): void;
  takeRows(): Tables["drops"];
  sampledName(space: number): string | undefined;
  sampledSymbol(space: number, address: LiveAddress): CodeName | undefined;

  // A launched program, or a command that runs whole on the host.
  /** Gives its exit status. */
  runCommand(name: string, command: readonly string[], flags: object): Promise<number>;
  exitStatus(): Promise<number>;
  signal(signal: NodeJS.Signals, isFromTerminal?: boolean): void;
  /** Without bytes, it is the end. False where nobody reads it any more. */
  input(bytes?: Buffer): Promise<boolean>;
}

export type ClientChannel = Channel<ClientMethods, ServerMethods>;
export type ServerChannel = Channel<ServerMethods, ClientMethods>;

/** Its members that are not functions. */
export function withoutFunctions<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => typeof value !== "function")) as T;
}
