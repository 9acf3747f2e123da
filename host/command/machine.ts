// The machine that a command's processes are on: this one, or that of `--ssh`. A tool asks here, and need not know which.

import { findProcess as findHere } from "../process/find-process.js";
import type { RemoteHost } from "../remote/connect.js";
import { readCommand as readCommandHere, readStatusText, type Status, statusIn } from "../system/proc.js";

let remote: RemoteHost | undefined;

/** For the rest of the command. */
export function useHost(host: RemoteHost): void {
  remote = host;
}

export const remoteHost = (): RemoteHost | undefined => remote;

/** Has `work` run where the processes are. It takes and gives plain data, and ui/cli/serve.ts has it by this name. */
export function onMachine<Values extends unknown[], Result>(
  name: string,
  work: (...values: Values) => Result,
): (...values: Values) => Result {
  return (...values) => (remote ? (remote.channel.callBlocking("query", name, values) as Result) : work(...values));
}

/** Without its connection, a host's processes are as good as gone. */
const unlessLost = <T>(ask: () => T): T | undefined => (remote ? remote.channel.askIfOpen(ask) : ask());

export const findProcess = onMachine("findProcess", findHere);

export const readStatus = (tid: number): Status | undefined =>
  statusIn(unlessLost(() => onMachine("readStatusText", readStatusText)(tid)));

export const readCommand = (pid: number): string[] =>
  unlessLost(() => onMachine("readCommand", readCommandHere)(pid)) ?? [];

/** Its monotonic clock, in nanoseconds. */
export const monotonicNow = (): bigint => process.hrtime.bigint() + (remote?.clock.lead ?? 0n);
