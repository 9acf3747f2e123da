// The host's handle on the guardian, the process that makes every ptrace call for it. native/guardian/protocol.h
// describes the requests. Each is answered before the next is made, so they block.

import { spawn } from "node:child_process";
import { closeSync, readSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import koffi from "koffi";
import { GUARDIAN, OPERATION, ORDER, REPLY } from "../../generated/layout.js";
import type { TracepinError } from "../../model/error.js";
import { once } from "../../model/memo.js";
import { BUILT_FILES } from "../../system/built-files.js";
import { describeErrno, hasCode } from "../../system/errno.js";
import { openPipe } from "../../system/libc.js";
import { readStatus } from "../../system/proc.js";
import { packStruct, packWord } from "../../system/struct.js";
import { errors } from "../errors.js";

export interface Order {
  readonly pid?: number;
  /** A thread that is held already, where the request is to use that one. */
  readonly tid?: number | undefined;
  readonly followsExec?: boolean | undefined;
  readonly isPatient?: boolean | undefined;
  readonly arguments?: readonly (bigint | number)[];
  /** A `struct identity`. */
  readonly identity?: Buffer;
  readonly registers?: Buffer;
  readonly runtime?: Buffer | undefined;
  readonly payload?: Uint8Array;
  /** For messages: "map memory". */
  readonly purpose?: string;
}

export interface Reply {
  readonly tid: number;
  readonly result: bigint;
  readonly registers: Buffer;
  readonly payload: Buffer;
}

type Operation = keyof typeof OPERATION;
type Exchange = (order: Buffer, payload: Uint8Array) => [reply: Buffer, payload: Buffer];

const NOTHING = Buffer.alloc(0);

class GuardianProcess {
  readonly pid: number;
  readonly #requests: number;
  readonly #replies: number;

  /** It has a session of its own, so that neither Ctrl-C nor Ctrl-Z reaches it. */
  constructor() {
    const [theirRequests, requests] = openPipe();
    const [replies, theirReplies] = openPipe();
    // The command that cleans up is Node, and is not to load what the user's options would have it load.
    const env = { ...process.env, NODE_OPTIONS: "", NODE_EXTRA_CA_CERTS: "" };
    const child = spawn(BUILT_FILES.guardian, {
      stdio: [theirRequests, theirReplies, "ignore"],
      detached: true,
      cwd: "/",
      env,
    });
    child.on("error", () => undefined).unref();
    for (const descriptor of [theirRequests, theirReplies]) closeSync(descriptor);
    [this.#requests, this.#replies] = [requests, replies];
    if (child.pid === undefined) {
      this.close();
      throw errors.noGuardian();
    }
    this.pid = child.pid;
  }

  /** False where it had gone before it was asked. */
  send(order: Buffer, payload: Uint8Array): boolean {
    try {
      writeFileSync(this.#requests, Buffer.concat([order, payload]));
      return true;
    } catch (error) {
      if (hasCode(error, "EPIPE")) return false;
      throw error;
    }
  }

  /** Undefined where it has died. */
  receive(size: number): Buffer | undefined {
    const bytes = Buffer.alloc(size);
    for (let done = 0, count; done < size; done += count) {
      if ((count = readSync(this.#replies, bytes, done, size - done, null)) === 0) return undefined;
    }
    return bytes;
  }

  close(): void {
    closeSync(this.#requests);
    closeSync(this.#replies);
  }
}

let running: GuardianProcess | undefined;
/** What a new guardian must be told, if the first is killed. */
const watchedBuffers = new Set<number>();
let cleanUpCommand = NOTHING;
let keptFiles = NOTHING;
/** Under Yama, or where only Node has the capability, the host may trace a process that the guardian may not. */
const tracedByHost = new Set<number>();

function guardian(): GuardianProcess {
  if (running) return running;
  running = new GuardianProcess();
  for (const descriptor of watchedBuffers) askGuardian("WATCH_BUFFER", { arguments: [descriptor] });
  if (keptFiles.length > 0) askGuardian("KEEP_FILES", { payload: keptFiles });
  if (cleanUpCommand.length > 0) askGuardian("SET_CLEAN_UP", { payload: cleanUpCommand });
  return running;
}

const throughGuardian: Exchange = (order, payload) => {
  const forget = (): void => void (running = void running?.close());
  if (!guardian().send(order, payload)) {
    forget();
    guardian().send(order, payload);
  }
  const reply = running!.receive(REPLY.size);
  const rest = reply && running!.receive(reply.readUInt32LE(REPLY.payload_size));
  if (reply && rest) return [reply, rest];
  forget();
  throw errors.guardianKilled();
};

const library = once(() => {
  const loaded = koffi.load(BUILT_FILES.guardianLibrary);
  const serve = loaded.func("void serve_in_host(void *order, void *payload, void *reply)");
  return { serve, takePayload: loaded.func("void take_reply_payload(void *to)") };
});

const inHost: Exchange = (order, payload) => {
  const reply = Buffer.alloc(REPLY.size);
  library().serve(order, payload, reply);
  const rest = Buffer.alloc(reply.readUInt32LE(REPLY.payload_size));
  library().takePayload(rest);
  return [reply, rest];
};

function errorFor(failure: number, { tid, result }: Reply, { pid = 0, purpose = "be traced" }: Order): TracepinError {
  const errno = -Number(result);
  switch (failure) {
    case GUARDIAN.FAILURE_ENDED:
      return errors.ended(pid);
    case GUARDIAN.FAILURE_NO_PERMISSION: {
      const tracer = readStatus(tid)?.get("TracerPid") ?? "0";
      return tracer === "0" ? errors.noPermission(pid) : errors.debugged(pid, tracer);
    }
    case GUARDIAN.FAILURE_WOULD_NOT_STOP:
      return errors.wouldNotStop(tid);
    case GUARDIAN.FAILURE_NOT_HELD:
      return errors.wasLetGo(tid);
    case GUARDIAN.FAILURE_NO_VDSO:
      return errors.noVdso(pid);
    case GUARDIAN.FAILURE_CALL_FAULTED:
      return errors.callFailed(purpose, "the call faulted");
    case GUARDIAN.FAILURE_CALL_TIMED_OUT:
      return errors.callFailed(purpose, "the call did not return in time");
    case GUARDIAN.FAILURE_MAPPING:
      if (errno === constants.errno.EAGAIN) return errors.atLimit(pid, "locked memory");
      return errors.callFailed("map memory for tracing", describeErrno(errno));
    case GUARDIAN.FAILURE_BUFFER:
      return errors.noBuffer(describeErrno(errno));
    case GUARDIAN.FAILURE_CODE:
      return errno === constants.errno.ESTALE
        ? errors.codeChanged()
        : errors.callFailed("have its code changed", describeErrno(errno));
    case GUARDIAN.FAILURE_BUSY:
      return errors.busyInTrap(tid);
    case GUARDIAN.FAILURE_SHARED_THREAD_BLOCK:
      return errors.sharedThreadBlock(tid);
    case GUARDIAN.FAILURE_GENERATED_CALL:
      return errors.generatedCall(pid, result);
    default:
      return errors.tablesOverwritten(pid);
  }
}

export function askGuardian(operation: Operation, order: Order = {}): Reply {
  const { pid = 0, tid = 0, registers = NOTHING, runtime = NOTHING, payload = NOTHING } = order;
  const packed = packStruct(ORDER, {
    operation: OPERATION[operation],
    pid,
    tid,
    follows_exec: Number(order.followsExec ?? false),
    is_patient: Number(order.isPatient ?? false),
    payload_size: payload.length,
    arguments: Buffer.concat((order.arguments ?? []).map((value) => packWord(BigInt(value)))),
    identity: order.identity ?? NOTHING,
    registers,
    runtime,
  });
  const [bytes, rest] = (tracedByHost.has(pid) ? inHost : throughGuardian)(packed, payload);
  const failure = bytes.readUInt32LE(REPLY.failure);
  const reply = {
    tid: bytes.readInt32LE(REPLY.tid),
    result: bytes.readBigInt64LE(REPLY.result),
    registers: bytes.subarray(REPLY.registers),
    payload: rest,
  };
  if (failure === 0) return reply;
  if (failure !== GUARDIAN.FAILURE_NO_PERMISSION) throw errorFor(failure, reply, order);
  if (tracedByHost.delete(pid)) throw errorFor(failure, reply, order);
  tracedByHost.add(pid);
  return askGuardian(operation, order);
}

/** Starts it if need be. */
export const guardianPid = (): number => guardian().pid;

/** The guardian tells the threads that wait for the host, through this buffer, when the host has stalled. */
export function watchBuffer(descriptor: number): void {
  askGuardian("WATCH_BUFFER", { arguments: [descriptor] });
  watchedBuffers.add(descriptor);
}

export function forgetBuffer(descriptor: number): void {
  if (watchedBuffers.delete(descriptor)) askGuardian("FORGET_BUFFER", { arguments: [descriptor] });
}

/** The command that cleans up inherits these files, under other descriptors. */
export function keepFiles(descriptors: readonly number[]): void {
  keptFiles = Buffer.from(Int32Array.from(descriptors).buffer);
  askGuardian("KEEP_FILES", { payload: keptFiles });
}

/** What the guardian becomes if this process dies. With no words, it just exits. */
export function setCleanUpCommand(words: readonly string[]): void {
  cleanUpCommand = Buffer.from(words.map((word) => `${word}\0`).join(""));
  askGuardian("SET_CLEAN_UP", { payload: cleanUpCommand });
}
