import type { Writable } from "node:stream";
import type { TracepointSpec } from "../compile/language/tracepoint.js";
import { DEFAULT_LIMITS } from "../model/collection.js";
import type { Inheritance } from "../process/held-program.js";
import type { Start } from "../process/ptrace/entry-point.js";
import type { TailSize } from "../trace/circular-tail.js";
import type { openStore } from "../trace/trace-store.js";
import { type TableSizes, USUAL_TABLES } from "./buffer/tables.js";
import { errors } from "./errors.js";
import type { BreakpointHooks } from "./install/breakpoints.js";
import type { Sampling } from "./sampler.js";

export const METHODS = ["auto", "jump", "trap"] as const;
export const ON_FULL_CHOICES = ["drop", "wait", "stop"] as const;
export type OnFull = (typeof ON_FULL_CHOICES)[number];

/** What to trace, and how. Each option is the flag of the same name. Sizes are in bytes. */
export interface TraceOptions {
  /** Each as it would be typed after `-e`. Only a run with an `agentScript` can do without. */
  readonly tracepoints?: readonly string[] | undefined;
  /** Where the trace goes. An earlier file gets `.old` added to its name, unless nothing is recorded. A stream is left open. */
  readonly output?: string | Writable | undefined;
  /** In milliseconds. */
  readonly duration?: number | undefined;
  /** How each site is patched. `auto` takes a jump where one fits, and a trap elsewhere. */
  readonly method?: (typeof METHODS)[number] | undefined;
  /** The memory that is shared with the process: 64M unless told. */
  readonly bufferSize?: number | undefined;
  /** What a hit does when that is full: it is dropped and counted, waits, or ends the run. */
  readonly onFull?: OnFull | undefined;
  /** The run ends when the trace reaches this size. */
  readonly maxSize?: number | undefined;
  /** Keeps only the newest snapshots, `maxSize` or else `bufferSize` of them, and writes them when the run ends. */
  readonly circular?: boolean | undefined;
  /** `FUNCTION if CONDITION`: keeps only what threads record inside the calls that match. */
  readonly within?: string | undefined;
  /** The share of a thread's time that its hits may take, such as 0.05. Tracepoints are sampled down to keep to it. */
  readonly maxOverhead?: number | undefined;
  /** The most bytes of one string: 256 unless told. */
  readonly stringSize?: number | undefined;
  /** Where else to look for debug files. */
  readonly debugDirectories?: readonly string[] | undefined;
  /** C headers, or files with DWARF, that give types to code that has none. */
  readonly types?: readonly string[] | undefined;
  /** Files that say how to show the program's own types. */
  readonly printers?: readonly string[] | undefined;
  /** Globs for the variables, members and keys to mask. */
  readonly redact?: readonly string[] | undefined;
  /** Globs for names that only look like those of secrets. With `*`, no value is masked for its looks. */
  readonly reveal?: readonly string[] | undefined;
  /** Traces the process's descendants too: those that it has and those to come, across exec. */
  readonly followForks?: boolean | undefined;
  /** Also places the tracepoints in libraries that are loaded later. One that matches nothing yet is no error. */
  readonly pending?: boolean | undefined;
  /** Loads the TypeScript agent with Frida, and has it place the tracepoints. */
  readonly agent?: boolean | undefined;
  /** A file of TypeScript or JavaScript to run in the first process. It implies `agent`. */
  readonly agentScript?: string | undefined;
  /** Loads the script again whenever it is saved. */
  readonly agentReload?: boolean | undefined;
  /** Takes what the script logs, and its failures that do not end the run. They go to stderr unless told. */
  readonly agentLog?: ((text: string) => void) | undefined;
  /** Reads pointers by a system call, and leaves the program's signal handling alone. No trap can be placed. */
  readonly kernelReads?: boolean | undefined;
  /** Traces a process whose seccomp filter cannot be read. */
  readonly force?: boolean | undefined;
  /** @internal The processes are pids from a container or a cgroup. The run goes on without one that ends or is refused. */
  readonly areOfGroup?: boolean | undefined;
  /** @internal Tracepoints that are parsed already. They are numbered after `tracepoints`. */
  readonly specs?: readonly TracepointSpec[] | undefined;
  /** @internal It is no mistake to give no tracepoint, since they will be added later. */
  readonly mayStartEmpty?: boolean | undefined;
  /** @internal Traces the return of each call whose entry `tracepoints` name, and the other way round. */
  readonly bothEnds?: boolean | undefined;
  /** @internal A new program is armed before its libraries' constructors run, unless it is to have the agent. */
  readonly early?: boolean | undefined;
  /** @internal The symboliser is told of every module, even where no snapshot has a stack. */
  readonly namesAllCode?: boolean | undefined;
  /** @internal Traps that go off once. */
  readonly breakpointHooks?: BreakpointHooks | undefined;
  /** @internal The first values of state variables, by their names without `$`. */
  readonly stateVariables?: ReadonlyMap<string, bigint> | undefined;
  /** @internal For the statements of probes. It is asked once the first plans have been made. */
  readonly tableSizes?: (() => TableSizes) | undefined;
  /** @internal In place of the store that `output` would lead to. */
  readonly openStore?: typeof openStore | undefined;
  /** @internal Makes it a profile. One without tracepoints puts nothing into the processes. */
  readonly sampling?: Sampling | undefined;
}

export interface LaunchOptions extends TraceOptions {
  /** Ends the program when the run ends. */
  readonly kill?: boolean | undefined;
  /** Which of this process's streams the program's standard output goes to. */
  readonly stdout?: "stdout" | "stderr" | undefined;
  /** This process's descriptors that the program is to have too, besides the standard three. */
  readonly descriptors?: readonly number[] | undefined;
  /** @internal The descriptors that stand for this process's standard streams. */
  readonly streams?: readonly [stdin: number, stdout: number, stderr: number] | undefined;
  /** @internal */
  readonly inheritance?: Inheritance | undefined;
}

// prettier-ignore
/** @internal */
type Undefaulted =
  | "openStore" | "sampling" | "output" | "within" | "breakpointHooks" | "maxOverhead" | "inheritance" | "agentScript"
  | "agentLog";
/** @internal */
export type Settings = {
  readonly [Name in Exclude<keyof LaunchOptions, Undefaulted>]-?: NonNullable<LaunchOptions[Name]>;
} & Pick<LaunchOptions, Undefaulted> & { readonly tail?: TailSize };

const KB = 1024;
const SMALLEST_PROFILE = 4 * KB;
const LEAST_OVERHEAD = 0.001;
const DEFAULTS: Omit<Settings, "tracepoints"> = {
  duration: Infinity,
  method: "auto",
  bufferSize: 64 * KB * KB,
  onFull: "drop",
  maxSize: Infinity,
  circular: false,
  stringSize: DEFAULT_LIMITS.stringSize,
  debugDirectories: [],
  types: [],
  printers: [],
  redact: [],
  reveal: [],
  followForks: false,
  pending: false,
  agent: false,
  agentReload: false,
  kernelReads: false,
  force: false,
  specs: [],
  areOfGroup: false,
  mayStartEmpty: false,
  bothEnds: false,
  early: false,
  namesAllCode: false,
  stateVariables: new Map(),
  tableSizes: () => USUAL_TABLES,
  kill: false,
  stdout: "stdout",
  descriptors: [],
  streams: [0, 1, 2],
};

/** Where the host falls behind, only what the shared buffer holds is kept. So the buffer is never made smaller. */
function withTail(settings: Settings): Settings {
  const { bufferSize, maxSize } = settings;
  const tail = { recordBytes: maxSize < Infinity ? Infinity : bufferSize, fileBytes: maxSize };
  return { ...settings, bufferSize: Math.max(bufferSize, DEFAULTS.bufferSize), tail };
}

/** @internal The agent needs a C library that has started. */
export const startOf = ({ early, agent }: Settings): Start => (early && !agent ? "constructors" : "entry");

/** @internal */
export function settle(options: LaunchOptions): Settings {
  const hasScript = options.agentScript !== undefined;
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  const settings = { ...DEFAULTS, tracepoints: [], ...given, ...(hasScript && { agent: true }) } as Settings;
  const require = (holds: boolean, name: string, expected: string): void => {
    if (!holds) throw errors.badOption(name, expected);
  };
  const isBetween = (value: number, least: number, most: number): boolean =>
    Number.isInteger(value) && value >= least && value <= most;

  if (
    settings.tracepoints.length + settings.specs.length === 0 &&
    settings.within === undefined &&
    !settings.breakpointHooks
  )
    if (!settings.sampling && !settings.mayStartEmpty && !hasScript) throw errors.noTracepoints();
  require(!hasScript || options.agent !== false, "--no-agent", "left out with --agent-script");
  require(!hasScript || settings.within === undefined, "--within", "left out with --agent-script");
  require(settings.duration > 0, "--duration", "more than zero");
  require(!settings.sampling || settings.maxSize >= SMALLEST_PROFILE, "--max-size", "4K or more for a profile");
  require(settings.maxSize > 0, "--max-size", "more than zero");
  require(isBetween(settings.bufferSize, KB, 2 * KB ** 3), "--buffer-size", "between 1K and 2G");
  require(isBetween(settings.stringSize, 1, 64 * KB), "--string-size", "between 1 and 64K");
  const { maxOverhead = 1 } = settings;
  require(maxOverhead >= LEAST_OVERHEAD && maxOverhead <= 1, "--max-overhead", "between 0.1% and 100%");
  require(METHODS.includes(settings.method), "--method", `one of ${METHODS.join(", ")}`);
  require(ON_FULL_CHOICES.includes(settings.onFull), "--on-full", `one of ${ON_FULL_CHOICES.join(", ")}`);
  return settings.circular ? withTail(settings) : settings;
}
