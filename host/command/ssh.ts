// Runs a command whose target is on the host of `--ssh`. Most commands run here, and reach the host through their
// session and through machine.ts.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { Command } from "commander";
import { usage } from "../model/error.js";
import { connect, type RemoteHost } from "../remote/connect.js";
import { errors } from "../remote/errors.js";
import { ENDING_SIGNALS } from "../system/signals.js";
import { isInBackground } from "./background.js";
import { isFromTerminal } from "./ending-signals.js";
import type { GroupFlags } from "./group-flags.js";
import { useHost } from "./machine.js";
import { ownShareOf, runOnEach } from "./several-hosts.js";
import type { SshFlags } from "./ssh-flags.js";
import { say, STDERR, STDOUT } from "./streams.js";

/** These work on the kernel's counters or on threads at every step, so they run on the host. ui/cli/serve.ts has them. */
const RUN_ON_HOST = new Set(["stat", "gdbserver"]);

type Load = () => Promise<() => Promise<void>>;

interface Flags extends SshFlags, GroupFlags {
  process?: string | string[];
  readonly background?: boolean;
  readonly agent?: boolean;
  readonly agentScript?: unknown;
  readonly trace?: string;
  readonly debugDir?: readonly string[];
}

/** Until there is a run, a signal ends the command. ssh has those blocked, so it is told apart. */
async function reach(name: string, { sudo }: Flags): Promise<RemoteHost> {
  const giveUp = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void => {
    giveUp.abort();
    process.removeAllListeners(signal).kill(process.pid, signal);
  };
  for (const signal of ENDING_SIGNALS) process.on(signal, onSignal);
  try {
    return await connect(name, { sudo, say, signal: giveUp.signal });
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, onSignal);
  }
}

/** The run that `ctl` steers is this machine's, so only a name needs the host. A run in the background connects by itself. */
function needsHost(name: string, flags: Flags): boolean {
  if (name === "ctl") return flags.areOfGroup === true || !/^\d+$/.test(String(flags.process));
  return !flags.background || isInBackground();
}

async function runOnHost(host: RemoteHost, name: string, command: readonly string[], flags: Flags): Promise<void> {
  const { channel } = host;
  const [{ ClientPlanner }, { carryStreams }] = await Promise.all([
    import("../remote/client-planner.js"),
    import("../remote/streams.js"),
  ]);
  const planner = new ClientPlanner(host, { debugDirectories: flags.debugDir });
  const ending = channel.call("runCommand", name, command, { ...flags, host: host.name, debugDir: undefined });
  const readsInput = name === "gdbserver" || command.length > 0;
  const stopReading = carryStreams(channel, [STDOUT, STDERR], readsInput ? process.stdin : undefined);
  for (const signal of ENDING_SIGNALS)
    process.on(signal, () => channel.notify("signal", signal, isFromTerminal(signal)));
  process.exitCode = await ending.finally(() => (stopReading(), planner.close()));
}

/** Once ssh has its script, this side would only wait. So it loads its code. */
async function loadMeanwhile(name: string, load: Load): Promise<(() => Promise<void>) | undefined> {
  await nextTurn();
  if (RUN_ON_HOST.has(name)) return undefined;
  const run = await load();
  if (name !== "ctl") await import("../remote/session.js");
  return run;
}

/** `load` gives the step that runs the command on this machine. */
export async function runOverSsh(command: Command, load: Load): Promise<void> {
  const [name, flags] = [command.name(), command.opts<Flags>()];
  const hosts = ownShareOf(command);
  if (flags.trace !== undefined) throw usage("--trace names a file on this machine, so --ssh has no use");
  if (flags.agent ?? flags.agentScript) throw errors.notOverSsh("--agent", "run tracepin on the host itself");
  if (hosts.length > 1) return runOnEach(command, hosts);
  if (!needsHost(name, flags)) return (await load())();
  const reaching = reach(hosts[0]!, flags);
  const [host, run] = await Promise.all([reaching, loadMeanwhile(name, load)]);
  try {
    useHost(host);
    if (flags.areOfGroup) await (await import("./group-targets.js")).findGroupTargets(command);
    else if (name === "ctl") flags.process = String(await host.channel.call("query", "findProcess", [flags.process]));
    await (run ? run() : runOnHost(host, name, command.processedArgs[0] as string[], flags));
  } finally {
    await host.close();
  }
}
