// `tracepin serve`, which bootstrap.sh starts on the host. Its standard input and output are the connection.

import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import type { Planner } from "../compile/plan-request.js";
import { duplicate, libc } from "../system/libc.js";
import { tuneV8ForLittleMemory } from "../system/v8-flags.js";
import { Channel } from "./channel.js";
import { Inlet, Outlet } from "./pipes.js";
import { BOOTSTRAP_PREFIX, type ServerChannel, type ServerMethods } from "./protocol.js";
import { ServedRun, type StartSampler } from "./served-run.js";
import { ServerPlanner } from "./server-planner.js";
import { HostStreams } from "./streams.js";

const [STDIN, STDOUT, STDERR] = [0, 1, 2] as const;
const dup2 = libc.func("int dup2(int from, int to)");

/** What the client may need while it plans. None of these touches a run that is in the middle of a step. */
// prettier-ignore
const REENTRANT = new Set<string>([
  "modulesIn", "readModule", "readMemory", "callResolver", "chooseSites", "query",
] satisfies (keyof ServerMethods)[]);

/** What the layers above this one give the server. */
export interface Services {
  readonly queries: Readonly<Record<string, (...values: never[]) => unknown>>;
  readonly startSampler: StartSampler;
  /** Runs a command whole, on this process's standard streams. `stderr` is for a program that it launches. Gives its exit status. */
  runCommand(
    name: string,
    command: readonly string[],
    flags: object,
    planner: Planner,
    stderr: number,
  ): Promise<number>;
}

/** Nothing else may then write into the connection, or inherit it. */
function takeConnection(): [Inlet, Outlet] {
  const [input, output, nowhere] = [duplicate(STDIN), duplicate(STDOUT), openSync(devNull, "r+")];
  for (const stream of [STDIN, STDOUT]) dup2(nowhere, stream);
  closeSync(nowhere);
  return [new Inlet(input), new Outlet(output)];
}

/** Returns when the client has gone, and every process is as it was. */
export async function serve(services: Services): Promise<void> {
  tuneV8ForLittleMemory();
  const [inlet, outlet] = takeConnection();
  const isReentrant = (method: string): boolean => REENTRANT.has(method);
  const channel: ServerChannel = new Channel(inlet, outlet, { peer: "the client", isReentrant, isPeerSlow: true });
  channel.isWatching = false;
  const planner = new ServerPlanner(channel);
  const run = new ServedRun(channel, planner, services.startSampler);
  let command: Promise<number> | undefined;

  async function runCommand(...given: Parameters<ServerMethods["runCommand"]>): Promise<number> {
    const streams = new HostStreams(channel);
    for (const stream of [STDIN, STDOUT]) dup2(streams.descriptors[stream], stream);
    // This process's own is ssh's, and a write to that would kill the program once the connection is lost.
    const stderr = duplicate(streams.descriptors[STDERR]);
    streams.closeEnds();
    // A launched program is then in a group with this process alone, for Ctrl-C.
    libc.func("int setpgid(int, int)")(0, 0);
    channel.serve({
      signal: (signal, isFromTerminal) => void process.kill(isFromTerminal ? -process.pid : process.pid, signal),
    });
    channel.isWatching = true;
    try {
      return await services.runCommand(...given, planner, stderr);
    } finally {
      command = undefined;
      await streams.flush();
    }
  }

  channel.serve({
    query: (name, values) => services.queries[name]!(...(values as never[])),
    runCommand: (...given) => (command = runCommand(...given)),
  });
  outlet.write(Buffer.from(`\n${BOOTSTRAP_PREFIX} ready\n`));
  await channel.closed;
  if (command) process.kill(process.pid, "SIGHUP");
  await Promise.allSettled([command, run.close()]);
}
