// `--ssh` with several hosts. The command runs again for each, in a process of its own, so no host can hold up or end
// another's run. Each writes its own file, and their lines are told apart here.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, statSync, writeSync } from "node:fs";
import { constants } from "node:os";
import { format, parse } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { Command } from "commander";
import { usage } from "../model/error.js";
import { checkHostName, openArchive } from "../remote/connect.js";
import { unlessFailed } from "../system/errno.js";
import { libc } from "../system/libc.js";
import { ENDING_SIGNALS, statusAfterSignal } from "../system/signals.js";
import { STDERR, write } from "./streams.js";

/** Holds the host, in a process that has one of several. */
const OWN_HOST = "TRACEPIN_OWN_HOST";
/** Each takes a process here, with its planner. */
const MOST_HOSTS = 64;
const PR_SET_PDEATHSIG = 1;

interface Flags {
  readonly ssh: readonly string[];
  readonly output?: string;
  readonly json?: boolean;
  readonly top?: boolean;
  readonly background?: boolean;
}

const inFileName = (host: string): string => host.replace(/^ssh:\/\//, "").replaceAll("/", "%2F");

/** `trace.tpin` becomes `trace.web1.tpin`. A device such as /dev/null stays. */
function fileOf(output: string, host: string): string {
  if (unlessFailed(() => statSync(output))?.isCharacterDevice()) return output;
  const { dir, name, ext } = parse(output);
  return format({ dir, name: `${name}.${inFileName(host)}`, ext });
}

/** The hosts that this process is to reach. Where it has one of several, the command's flags are made those for that host. */
export function ownShareOf(command: Command): readonly string[] {
  const { ssh, output, top, background } = command.opts<Flags>();
  const own = process.env[OWN_HOST];
  if (own === undefined || !ssh.includes(own)) return [...new Set(ssh)];
  const file = output ?? (command.name() === "profile" && !top ? "trace.tpin" : undefined);
  command.setOptionValue("ssh", [own]);
  if (file !== undefined) command.setOptionValue("output", fileOf(file, own));
  if (!background) libc.func("int prctl(int, long)")(PR_SET_PDEATHSIG, constants.signals.SIGTERM);
  return [own];
}

function refuseShared(command: Command, hosts: readonly string[]): void {
  hosts.forEach(checkHostName);
  if (hosts.length > MOST_HOSTS) throw usage(`${hosts.length} hosts were given, and the most is ${MOST_HOSTS}`);
  const names = hosts.map(inFileName);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated !== undefined) throw usage(`${repeated} is given in two spellings, which would write the same file`);
  if (command.name() === "gdbserver") throw usage("GDB takes one host");
  if (command.name() === "ctl" && command.args[0] === "save")
    throw usage("`save` writes one file, so it takes one host");
  if (/^(-|\/dev\/(stdout|stderr|fd\/\d+))$/.test(command.opts<Flags>().output ?? ""))
    throw usage("each host writes a file of its own, so -o must name one", "-o trace.tpin gives trace.HOST.tpin");
}

/** A line of JSON gets a member, and other text a prefix. */
function labelled(line: string, host: string, isJson: boolean): string {
  return isJson && line.startsWith('{"') ? `{"ssh":${JSON.stringify(host)},${line.slice(1)}` : `${host}: ${line}`;
}

async function passOutput(stream: Readable, host: string, isJson: boolean): Promise<void> {
  let rest = "";
  const pass = (lines: string[]): Promise<boolean> =>
    write(lines.map((line) => `${labelled(line, host, isJson)}\n`).join(""));
  for await (const text of stream.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = (rest + text).split("\n");
    rest = lines.pop()!;
    if (lines.length > 0 && !(await pass(lines))) return;
  }
  if (rest !== "") await pass([rest]);
}

/** Scripts wait for the line that starts with `tracing `, which names its host already. */
async function passMessages(stream: Readable, host: string): Promise<void> {
  for await (const line of createInterface(stream))
    unlessFailed(() => writeSync(STDERR, `${/^tracing .* on /.test(line) ? line : `${host}: ${line}`}\n`));
}

/** Gives its exit status. */
async function runOn(host: string, { json = false }: Flags): Promise<number> {
  // In a session of its own it gets each signal once, from here.
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1)], {
    env: { ...process.env, [OWN_HOST]: host },
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  for (const signal of ENDING_SIGNALS) process.on(signal, () => child.kill(signal));
  const exited = once(child, "exit") as Promise<[number | null, NodeJS.Signals]>;
  await Promise.all([passOutput(child.stdout, host, json), passMessages(child.stderr, host)]);
  const [status, signal] = await exited;
  return status ?? statusAfterSignal(constants.signals[signal]);
}

export async function runOnEach(command: Command, hosts: readonly string[]): Promise<void> {
  refuseShared(command, hosts);
  // Else each would pack it.
  closeSync((await openArchive()).descriptor);
  process.setMaxListeners(0);
  process.exitCode = Math.max(...(await Promise.all(hosts.map((host) => runOn(host, command.opts<Flags>())))));
}
