// What this process was started with, and should hand on to a program that it launches.
//
// Node has changed some of it before any script runs. So the installed command, native/tools/front.c, first writes a
// record to a memory file. The record is a list of strings that each end in a zero byte: the ignored signals, the
// blocked signals, the soft limit on open files, the open descriptors with a space after each, and then the entries of
// the environment. Where Node was started directly there is no record, and the state is inferred.

import { closeSync, fstatSync, readdirSync, readFileSync, readSync, realpathSync } from "node:fs";
import { constants } from "node:os";
import { basename } from "node:path";
import { CLOSED, type Inheritance } from "../process/held-program.js";
import { BUILT_FILES } from "../system/built-files.js";
import { unlessFailed } from "../system/errno.js";
import { readLimit, readLink, readStatus } from "../system/proc.js";
import type { LaunchOptions } from "../tracer/options.js";
import { STDERR, STDIN, STDOUT } from "./streams.js";

/** Holds the record's descriptor. */
export const RECORD_VARIABLE = "TRACEPIN_INHERITANCE";
export const RECORD_NAME = "tracepin-inheritance";
const STANDARD_STREAMS = [STDIN, STDOUT, STDERR] as const;
const SHELL = /^(sh|ash|bash|dash|ksh\d*|mksh|zsh|busybox)$/;

const setOf = (...signals: NodeJS.Signals[]): bigint =>
  signals.reduce((set, name) => set | (1n << BigInt(constants.signals[name] - 1)), 0n);
const HANGUP = setOf("SIGHUP");
/** A shell ignores these for itself, and not for its commands. */
const SHELLS_OWN = setOf("SIGQUIT", "SIGTERM", "SIGTSTP", "SIGTTIN", "SIGTTOU");

interface StartingState extends Inheritance {
  /** With those of the standard streams that were open. */
  readonly descriptors: readonly number[];
}

/** Latin-1 keeps every byte, where a string need not be UTF-8. */
const splitStrings = (bytes: Buffer): string[] => bytes.toString("latin1").split("\0").slice(0, -1);
const bytesOf = (text: string): Buffer => Buffer.from(text, "latin1");

function takeRecord(descriptor: number): StartingState {
  const bytes = Buffer.alloc(fstatSync(descriptor).size);
  readSync(descriptor, bytes, 0, bytes.length, 0);
  closeSync(descriptor);
  const [ignored, blocked, openFiles, descriptors, ...environment] = splitStrings(bytes);
  return {
    ignored: BigInt(ignored!),
    blocked: BigInt(blocked!),
    openFiles: openFiles ? Number(openFiles) : undefined,
    descriptors: descriptors!.split(" ").slice(0, -1).map(Number),
    environment: environment.map(bytesOf),
  };
}

/** The record, for another Node that takes over from this one. */
export function encodeRecord(): Buffer {
  const { ignored, blocked, openFiles = "", descriptors, environment } = startingState();
  const fields = [ignored, blocked, openFiles, descriptors.map((descriptor) => `${descriptor} `).join("")];
  const strings = [...fields, ...environment.map((entry) => entry.toString("latin1"))];
  return bytesOf(strings.map((string) => `${string}\0`).join(""));
}

/** Node's own descriptors are epoll sets, rings, and the eventfds and two-ended pipes that the parent lacks. */
function inferDescriptors(): number[] {
  const open = readdirSync("/proc/self/fd")
    .map(Number)
    .map((descriptor) => ({ descriptor, link: readLink(process.pid, `fd/${descriptor}`) }))
    .filter(({ descriptor, link }) => descriptor > STDERR && link !== undefined);
  const eventfdId = (pid: number, descriptor: number): string | undefined =>
    unlessFailed(() => /^eventfd-id:.*/m.exec(readFileSync(`/proc/${pid}/fdinfo/${descriptor}`, "utf8"))?.[0]);
  const isInherited = ({ descriptor, link }: (typeof open)[number]): boolean => {
    if (link === "anon_inode:[eventpoll]" || link === "anon_inode:[io_uring]") return false;
    if (link === "anon_inode:[eventfd]") {
      const parents = eventfdId(process.ppid, descriptor);
      return parents !== undefined && parents === eventfdId(process.pid, descriptor);
    }
    const hasBothEnds = link!.startsWith("pipe:") && open.filter((other) => other.link === link).length > 1;
    return !hasBothEnds || readLink(process.ppid, `fd/${descriptor}`) === link;
  };
  return [...STANDARD_STREAMS, ...open.filter(isInherited).map(({ descriptor }) => descriptor)];
}

function inferEnvironment(): Buffer[] {
  // A Node that has file capabilities may not read this.
  const entries = unlessFailed(() => splitStrings(readFileSync("/proc/self/environ")).map(bytesOf));
  return entries ?? Object.entries(process.env).map(([name, value]) => Buffer.from(`${name}=${value}`));
}

/** A shell hands its own state on. Other parents may set anything before an exec, but seldom undo `nohup`. */
function inferState(): StartingState {
  const isShell = SHELL.test(basename(readLink(process.ppid, "exe") ?? ""));
  const parentIgnores = BigInt(`0x${unlessFailed(() => readStatus(process.ppid))?.get("SigIgn") ?? 0}`);
  const isUnderNohup = basename(process.env._ ?? "") === "nohup";
  const limit = isShell ? unlessFailed(() => readLimit(process.ppid, "open files")) : undefined;
  return {
    ignored: (parentIgnores & (isShell ? ~SHELLS_OWN : HANGUP)) | (isUnderNohup ? HANGUP : 0n),
    blocked: 0n,
    // Another hard limit shows that the limits were set after the shell had forked.
    openFiles: limit && limit.hard === readLimit("self", "open files")?.hard ? limit.soft : undefined,
    descriptors: unlessFailed(inferDescriptors) ?? STANDARD_STREAMS,
    environment: inferEnvironment(),
  };
}

let state: StartingState | undefined;

/** The first call must come before anything is opened. */
export function startingState(): StartingState {
  if (state) return state;
  const record = Number(process.env[RECORD_VARIABLE]);
  Reflect.deleteProperty(process.env, RECORD_VARIABLE);
  // A version manager's `node` may have closed the descriptor.
  const link = record ? readLink(process.pid, `fd/${record}`) : undefined;
  return (state = link?.startsWith(`/memfd:${RECORD_NAME}`) ? takeRecord(record) : inferState());
}

export function isHangupIgnored(): boolean {
  return (startingState().ignored & HANGUP) !== 0n;
}

/** The descriptors that were open at the start, besides the standard streams. */
export function inheritedDescriptors(): number[] {
  return startingState().descriptors.filter((descriptor) => descriptor > STDERR);
}

/** Bash and zsh put the path of each command that they run in `_`. */
function findCommandEntry(environment: readonly Buffer[]): number {
  const resolve = (path: string): string | undefined => unlessFailed(() => realpathSync(path));
  const ours = [BUILT_FILES.front, process.argv[1]!, process.execPath].map((path) => resolve(path) ?? path);
  const isOurs = (entry: string): boolean => entry.startsWith("_=") && ours.includes(resolve(entry.slice(2)) ?? "");
  return environment.findIndex((entry) => isOurs(entry.toString()));
}

type HandedOn = { [Name in "streams" | "descriptors" | "inheritance"]: NonNullable<LaunchOptions[Name]> };

/** The options of a launch. `streams` are the descriptors that stand for this process's standard streams. */
export function handedOn(
  streams: HandedOn["streams"] = STANDARD_STREAMS,
  descriptors: readonly number[] = inheritedDescriptors(),
): HandedOn {
  const { descriptors: open, ...inheritance } = startingState();
  const unlessClosed = (stream: (typeof STANDARD_STREAMS)[number]): number =>
    open.includes(stream) ? streams[stream] : CLOSED;
  return {
    streams: [unlessClosed(STDIN), unlessClosed(STDOUT), unlessClosed(STDERR)],
    descriptors,
    inheritance: { ...inheritance, commandEntry: findCommandEntry(inheritance.environment) },
  };
}

/**
 * At exit Node puts back the terminal modes and O_NONBLOCK of each standard stream that is still open, which would undo
 * what a launched program has set.
 */
export function leaveStreamsToProgram(): void {
  process.once("exit", () => STANDARD_STREAMS.forEach((stream) => unlessFailed(() => closeSync(stream))));
}

/** The whole command line of a process, as bytes. */
export function rawCommand(pid: number): Buffer[] {
  return splitStrings(readFileSync(`/proc/${pid}/cmdline`)).map(bytesOf);
}

/** Node has decoded the arguments as UTF-8, which a file's name need not be. Process `pid` was given them. */
export function rawArguments(words: readonly string[], pid: number = process.pid): (string | Buffer)[] {
  const all = unlessFailed(() => rawCommand(pid).slice(-words.length)) ?? [];
  return words.map((word, index) => (all[index]?.toString() === word ? all[index] : word));
}
