// A run on another machine, behind the same interface as one on this.

import { setImmediate as nextTurn } from "node:timers/promises";
import { inflateRawSync } from "node:zlib";
import { parseTracepoint } from "../compile/language/tracepoint.js";
import { Tracepoints } from "../compile/tracepoints.js";
import type { StartOptions } from "../start.js";
import { duplicate } from "../system/libc.js";
import type { TraceInfo } from "../trace/info.js";
import { LiveFrames } from "../trace/live-frames.js";
import type { Row, Tables } from "../tracer/buffer/tables.js";
import { errors as runErrors } from "../tracer/errors.js";
import { settle } from "../tracer/options.js";
import { type LaunchedSession, type Session, snapshotsIn } from "../tracer/session.js";
import { ClientPlanner } from "./client-planner.js";
import { ClientTrace } from "./client-trace.js";
import type { RemoteHost } from "./connect.js";
import { ConnectionLostError, errors } from "./errors.js";
import { type Armed, type RunOrder, type Target, withoutFunctions } from "./protocol.js";
import { carryStreams } from "./streams.js";

/** With the usual size, the buffer would be nearly half of all that the host spends. */
const BUFFER_SIZE = 16 << 20;
const STDIN = 0;

/** The options that mean something only to the client. */
// prettier-ignore
const CLIENT_OPTIONS = [
  "debugDirectories", "types", "printers", "symboliser", "plans", "breakpointHooks", "sampling", "streams", "descriptors",
  "inheritance",
] as const satisfies (keyof StartOptions)[];

function orderOf(target: Target, options: StartOptions, planner: ClientPlanner): RunOrder {
  const { output, circular, specs, symboliser, sampling, tableSizes, breakpointHooks } = options;
  const plain: StartOptions = {
    ...withoutFunctions(options),
    ...Object.fromEntries(CLIENT_OPTIONS.map((name) => [name, undefined])),
    // Only messages use the name. Snapshots that cross the network are masked as those of a file are, but a script must
    // compute on true values.
    output: tableSizes ? undefined : typeof output === "string" ? output : "the trace",
    bufferSize: options.bufferSize ?? (circular ? undefined : BUFFER_SIZE),
    specs: specs?.map((spec) => planner.portable(spec)),
    namesAllCode: symboliser !== undefined,
  };
  return {
    target,
    options: plain,
    hasOutput: output !== undefined,
    hasTables: tableSizes !== undefined,
    breakpointBytes: breakpointHooks?.bytes,
    sampling: sampling && { texts: sampling.texts, plan: sampling.plan },
  };
}

/** Rows may arrive in the middle of any blocking call, so they wait for a moment when their reader is at rest. */
class ClientTables implements Pick<Tables, "onRow" | "takeRows" | "drops"> {
  drops = { variables: 0, aggregations: 0 };
  #onRow: ((row: Row) => void) | undefined;
  readonly #batches: (readonly Row[])[] = [];

  constructor(private readonly channel: RemoteHost["channel"]) {
    channel.serve({ rows: (rows) => (this.#batches.push(rows), queueMicrotask(() => this.#deliver())) });
  }

  set onRow(onRow: (row: Row) => void) {
    this.#onRow = onRow;
    this.channel.notify("sendRows");
  }

  takeRows(): void {
    this.drops = this.channel.askIfOpen(() => this.channel.callBlocking("takeRows")) ?? this.drops;
    this.#deliver();
  }

  #deliver(): void {
    for (let rows; (rows = this.#batches.shift());) for (const row of rows) this.#onRow?.(row);
  }
}

class RemoteRun {
  readonly #warnings: string[] = [];
  readonly #planner: ClientPlanner;
  readonly #trace: ClientTrace;
  readonly #tables: ClientTables;
  /** Those of one-shot breakpoints, as they last came. */
  #bits: Buffer | undefined;
  #final: TraceInfo | undefined;
  #isArmed = false;
  #isOver = false;

  constructor(
    private readonly host: RemoteHost,
    private readonly options: StartOptions,
  ) {
    const { channel } = host;
    const { output, circular = false, sampling, tableSizes } = options;
    this.#planner = new ClientPlanner(host, options);
    this.#trace = new ClientTrace(channel, output, circular);
    this.#trace.onFailure = () => channel.notify("stop");
    this.#tables = new ClientTables(channel);
    channel.serve({
      tableSizes: () => tableSizes!(),
      warned: (warnings) => void this.#warnings.push(...warnings),
      tripped: (bits) => void (this.#bits = bits),
      threadStarted: (start) => sampling?.onThreadStart?.(start),
      reached: (time, driftOfProbes) => {
        host.clock.driftOfProbes = driftOfProbes;
        this.#trace.live?.reach(time);
      },
    });
    sampling?.onRemoteStart?.({
      nameOf: (space) => channel.askIfOpen(() => channel.callBlocking("sampledName", space)),
      symbolAt: (space, address) => {
        const name = channel.askIfOpen(() => channel.callBlocking("sampledSymbol", space, address));
        return name && this.#planner.lateNames.symbolOf(name);
      },
    });
  }

  /** If this rejects, the processes are as they were. */
  start(target: Target): Promise<Session> {
    return new Promise((resolve, reject) => {
      this.host.channel.serve({
        armed: async (armed) => {
          this.host.clock.lead = armed.now - process.hrtime.bigint();
          this.#trace.begin();
          this.#isArmed = true;
          resolve(this.#sessionOf(armed, finished));
          // Whoever asked for the run gets a turn first, to announce it and to ask for its snapshots.
          await nextTurn();
          return this.#trace.live !== undefined;
        },
      });
      const finished = this.#run(target);
      finished.catch(reject);
    });
  }

  async #run(target: Target): Promise<TraceInfo> {
    const { output, breakpointHooks } = this.options;
    try {
      const { info, drops } = await this.host.channel.call("run", orderOf(target, this.options, this.#planner));
      [this.#final, this.#tables.drops] = [info, drops];
      if (await this.#trace.fetchTail(info)) this.#warnings.push(runErrors.keptEarlier(output as string));
      return info;
    } catch (error) {
      throw error instanceof ConnectionLostError && this.#isArmed ? this.#lost() : error;
    } finally {
      this.#isOver = true;
      await this.#trace.close();
      this.#planner.close();
      if (this.#isArmed && this.#bits) {
        breakpointHooks!.take(inflateRawSync(this.#bits));
        await breakpointHooks!.finish();
      }
    }
  }

  #lost(): Error {
    const { output, circular } = this.options;
    const { name } = this.host;
    const { pathOnHost } = this.#trace;
    return new ConnectionLostError(name, [
      "tracepin there takes the tracepoints out by itself",
      ...(pathOnHost ? [`it leaves the trace in ${pathOnHost} on ${name}`] : []),
      ...(typeof output === "string" && !circular ? [`${output} has the snapshots that had arrived`] : []),
    ]);
  }

  async #save(path: string): Promise<TraceInfo> {
    const { breakpointHooks } = this.options;
    if (this.#isOver) throw runErrors.runOver();
    if (!breakpointHooks) return this.#trace.save(path);
    const info = await this.host.channel.call("save", "");
    await breakpointHooks.save(inflateRawSync(this.#bits!), path);
    return info;
  }

  #sessionOf({ pids, sites, epoch }: Armed, finished: Promise<TraceInfo>): Session {
    const [trace, { channel, name }] = [this.#trace, this.host];
    const { catalogue } = trace;
    const batches: Session["batches"] = () => {
      trace.live ??= new LiveFrames();
      if (this.#isOver) trace.live.end();
      return trace.live.batches(catalogue);
    };
    const addAll: Session["addAll"] = (specs, deleted) =>
      channel.call(
        "addAll",
        specs.map((spec) => this.#planner.portable(spec)),
        deleted,
      );
    const state: Pick<Session["state"], "get" | "set"> = {
      get: (variable) => channel.callBlocking("getState", variable),
      set: (variable, value) => channel.notify("setState", variable, value),
    };
    return {
      ...{ host: name, pid: pids[0]!, pids, sites, epoch, catalogue, finished, batches, addAll },
      warnings: this.#warnings,
      snapshots: () => snapshotsIn(batches(), catalogue, finished),
      get time() {
        return trace.live?.time ?? 0;
      },
      state: state as Session["state"],
      tables: this.#tables as Pick<Tables, "drops"> as Tables,
      status: () => this.#final ?? channel.callBlocking("status"),
      nameOf: (space) => channel.askIfOpen(() => channel.callBlocking("nameOf", space)),
      memoryIn: (space) => channel.callBlocking("memoryIn", space),
      traces: (pid) => pids.includes(pid) || channel.callBlocking("traces", pid),
      add: async (given) => (await addAll([typeof given === "string" ? parseTracepoint(given) : given]))[0]!,
      enable: (number) => channel.call("change", "enable", number),
      disable: (number) => channel.call("change", "disable", number),
      delete: (number) => channel.call("change", "delete", number),
      save: (path) => this.#save(path),
      stop: () => (channel.notify("stop"), finished),
    };
  }
}

function start(host: RemoteHost, target: Target, options: StartOptions): Promise<Session> {
  const flag = options.agentScript !== undefined ? "--agent-script" : options.agent && "--agent";
  if (flag) throw errors.notOverSsh(flag, "run tracepin on the host itself");
  Tracepoints.of(settle(options));
  return new RemoteRun(host, options).start(target);
}

/** As `attach`. The files that the options name are on this machine. The caller closes the host afterwards. */
export async function attachOn(
  host: RemoteHost,
  processes: readonly (number | string)[],
  options: StartOptions,
): Promise<Session> {
  return start(host, { processes: processes.map(String) }, options);
}

/** As `launch`. The program has the environment of a login there, and pipes that lead to this side's streams. */
export async function launchOn(
  host: RemoteHost,
  command: readonly (string | Buffer)[],
  options: StartOptions,
): Promise<LaunchedSession> {
  const { channel } = host;
  const [stdin, ...outputs] = options.streams ?? [STDIN, 1, 2];
  // A run in the background closes its caller's descriptors.
  const copies = outputs.map((descriptor) => (descriptor < 0 ? descriptor : duplicate(descriptor))) as [number, number];
  const starting = start(host, { command }, options);
  const stopReading = carryStreams(channel, copies, stdin === STDIN ? process.stdin : undefined);
  void channel.closed.then(stopReading);
  const session = await starting;
  const exitStatus = async (): Promise<number> => {
    await session.finished.catch(() => undefined);
    return channel.call("exitStatus").finally(stopReading);
  };
  return Object.assign(session, { exitStatus, signal: (signal: NodeJS.Signals) => channel.notify("signal", signal) });
}
