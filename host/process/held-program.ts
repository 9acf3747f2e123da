// Starts a process that waits at a gate, and then becomes the program. It keeps our terminal and streams.
// It is spawned behind libuv's back, which would take its ptrace stops for exits and lose some exit statuses.

import { closeSync, writeSync } from "node:fs";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import which from "which";
import { BUILT_FILES } from "../system/built-files.js";
import { cStrings, libc, openPipe, pollFor, SystemError } from "../system/libc.js";
import { errors } from "./errors.js";
import { wouldLosePrivileges } from "./privileges.js";
import { STOP_TIMEOUT_MS } from "./ptrace/thread.js";

/** Stands for a standard stream that is closed. */
export const CLOSED = -1;

/** What a launched program starts with, in place of what Node has made of this process. */
export interface Inheritance {
  /** Sets of signals, as the kernel has them. */
  readonly ignored: bigint;
  readonly blocked: bigint;
  /** The soft limit, where it is known. */
  readonly openFiles: number | undefined;
  readonly environment: readonly Buffer[];
  /** The index of the entry `_`, where that is to name the program. */
  readonly commandEntry?: number;
}

export interface Streams {
  readonly stdout: "stdout" | "stderr";
  readonly descriptors: readonly number[];
  readonly streams: readonly [stdin: number, stdout: number, stderr: number];
  readonly inheritance?: Inheritance | undefined;
}

const WNOHANG = 1;
/** Of a wait status: the signal that ended the process, and where its exit code is. */
const STATUS = { signalMask: 0x7f, codeShift: 8 };
const POSIX_SPAWN_SETSIGMASK = 8;
/** More than glibc's spawn structures and signal sets take. */
const OPAQUE_SIZE = 512;
const STREAM = { stdin: 0, stdout: 1, stderr: 2 } as const;
const SIGNALLED_STATUS = 128;
const EXIT_POLL_MS = 10;
const GRACE_BEFORE_SIGKILL_MS = 2000;

const waitpid = libc.func("int waitpid(int pid, void *status, int options)");
const initActions = libc.func("int posix_spawn_file_actions_init(void *actions)");
const addDup2 = libc.func("int posix_spawn_file_actions_adddup2(void *actions, int from, int to)");
const addClose = libc.func("int posix_spawn_file_actions_addclose(void *actions, int descriptor)");
const destroyActions = libc.func("int posix_spawn_file_actions_destroy(void *actions)");
const initAttributes = libc.func("int posix_spawnattr_init(void *attributes)");
const setFlags = libc.func("int posix_spawnattr_setflags(void *attributes, short flags)");
const setMask = libc.func("int posix_spawnattr_setsigmask(void *attributes, const void *signals)");
const posixSpawn = libc.func(
  "int posix_spawn(void *pid, str path, void *actions, void *attributes, void **argv, void **environment)",
);

/** For the library, which starts a program as Node's own `spawn` would. */
function plainInheritance(): Inheritance {
  const environment = Object.entries(process.env).map(([name, value]) => Buffer.from(`${name}=${value}`));
  return { ignored: 0n, blocked: 0n, openFiles: undefined, environment };
}

function spawnLauncher(
  path: string | Buffer,
  command: readonly (string | Buffer)[],
  [gate, tracer]: readonly [gate: number, tracer: number],
  given: Streams,
): number {
  const { stdout, descriptors, streams, inheritance = plainInheritance() } = given;
  const { ignored, blocked, openFiles = "", commandEntry } = inheritance;
  const actions = Buffer.alloc(OPAQUE_SIZE);
  const attributes = Buffer.alloc(OPAQUE_SIZE);
  const pid = new Int32Array(1);
  initActions(actions);
  // Node has marked its own streams close-on-exec. Duplicating a descriptor onto itself clears that.
  for (const [stream, source] of [streams[STREAM.stdin], streams[STREAM[stdout]], streams[STREAM.stderr]].entries()) {
    if (source === CLOSED) addClose(actions, stream);
    else addDup2(actions, source, stream);
  }
  for (const descriptor of [...descriptors, gate]) addDup2(actions, descriptor, descriptor);
  // Signals wait until the launcher has set the program's actions.
  initAttributes(attributes);
  setMask(attributes, Buffer.alloc(OPAQUE_SIZE, 0xff));
  setFlags(attributes, POSIX_SPAWN_SETSIGMASK);
  const argv = cStrings([
    BUILT_FILES.launcher,
    ...[gate, tracer, ignored, blocked, openFiles].map(String),
    path,
    ...command,
  ]);
  const environment = inheritance.environment.map((entry, index) =>
    index === commandEntry ? Buffer.concat([Buffer.from("_="), Buffer.from(path)]) : entry,
  );
  const errno = posixSpawn(pid, BUILT_FILES.launcher, actions, attributes, argv, cStrings(environment)) as number;
  destroyActions(actions);
  if (errno !== 0) throw errors.cannotLaunch(BUILT_FILES.launcher, errno);
  return pid[0]!;
}

export class GatedProgram {
  readonly pid: number;
  /** As it was typed. */
  readonly name: string;
  /** The end of the pipe that opens it. */
  #gate: number | undefined;
  #status: number | undefined;
  /** The number of the signal that ended it, once `exitStatus` has settled. */
  fatalSignal: number | undefined;

  /** Under Yama, `tracer` and its descendants may trace it. */
  constructor(command: readonly (string | Buffer)[], settings: Streams, tracer = process.pid) {
    const name = (this.name = String(command[0] ?? ""));
    const path = name.includes("/") ? command[0] : which.sync(name, { nothrow: true });
    if (!path) throw errors.cannotLaunch(name, constants.errno.ENOENT);
    if (wouldLosePrivileges(String(path))) throw errors.privileged(name);
    const [readEnd, writeEnd] = openPipe();
    this.#gate = writeEnd;
    try {
      this.pid = spawnLauncher(path, command, [readEnd, tracer], settings);
    } catch (error) {
      this.#closeGate();
      throw error;
    } finally {
      closeSync(readEnd);
    }
  }

  openGate(): void {
    writeSync(this.#gate!, "\n");
    this.#closeGate();
  }

  /** For one that has ended without becoming the program. The launcher exits with the error of its exec. */
  launchFailure(): Error {
    this.discard();
    return errors.cannotLaunch(this.name, this.#status ?? 0);
  }

  /** For a program that has not been released, and so has done nothing yet. */
  discard(): void {
    this.signal("SIGKILL");
    pollFor(STOP_TIMEOUT_MS, () => this.#reap());
    this.#closeGate();
  }

  signal(signal: NodeJS.Signals): void {
    if (this.#status === undefined) process.kill(this.pid, signal);
  }

  async end(): Promise<void> {
    this.signal("SIGTERM");
    const timer = setTimeout(() => this.signal("SIGKILL"), GRACE_BEFORE_SIGKILL_MS);
    await this.exitStatus();
    clearTimeout(timer);
  }

  /** As a shell gives it. */
  async exitStatus(): Promise<number> {
    while (this.#reap() === undefined) await sleep(EXIT_POLL_MS);
    return this.#status!;
  }

  #reap(): number | undefined {
    if (this.#status !== undefined) return this.#status;
    const status = new Int32Array(1);
    const reaped = waitpid(this.pid, status, WNOHANG) as number;
    if (reaped < 0) throw new SystemError("waitpid");
    const signal = status[0]! & STATUS.signalMask;
    // Where the host itself traces it, a stop is reported too.
    if (reaped === 0 || signal === STATUS.signalMask) return undefined;
    if (signal) this.fatalSignal = signal;
    this.#status = signal ? SIGNALLED_STATUS + signal : status[0]! >> STATUS.codeShift;
    return this.#status;
  }

  #closeGate(): void {
    if (this.#gate !== undefined) closeSync(this.#gate);
    this.#gate = undefined;
  }
}
