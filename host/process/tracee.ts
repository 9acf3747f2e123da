import { readFileSync } from "node:fs";
import { liveAddress, type LiveAddress } from "../model/address.js";
import { WORD } from "../model/record-layout.js";
import { describeErrno, hasCode } from "../system/errno.js";
import { libc, pollFor } from "../system/libc.js";
import { type Mapping, readMappings } from "../system/maps.js";
import { liveThreadOf } from "../system/proc.js";
import { ProcessMemory } from "../system/process-memory.js";
import { packWord } from "../system/struct.js";
import { errors } from "./errors.js";
import { askGuardian, type Order, type Reply } from "./ptrace/guardian.js";
import type { Thread } from "./ptrace/thread.js";

const AT_RANDOM = 25n;
const LOCK = { EXCLUSIVE: 2, NO_WAIT: 4 };
const flock = libc.func("int flock(int descriptor, int operation)");
/** The clean-up after a run that was killed has the lock for much less than this. */
const LOCK_PATIENCE_MS = 3000;

/** The kernel asks the same of whoever opens this as of whoever attaches. */
export function openMemory(pid: number, access: "r" | "r+"): ProcessMemory {
  try {
    return new ProcessMemory(liveThreadOf(pid), access);
  } catch (error) {
    throw hasCode(error, "EACCES", "EPERM") ? errors.noPermission(pid) : errors.ended(pid);
  }
}

function findRandomBytes(pid: number): LiveAddress {
  const vector = readFileSync(`/proc/${liveThreadOf(pid)}/auxv`);
  for (let at = 0; at < vector.length; at += 2 * WORD) {
    if (vector.readBigUInt64LE(at) === AT_RANDOM) return liveAddress(vector.readBigUInt64LE(at + WORD));
  }
  throw errors.ended(pid);
}

export interface RemoteCall {
  /** For messages: "map memory". */
  readonly purpose: string;
  readonly target: LiveAddress;
  readonly parameters?: readonly (bigint | number)[];
  /** The runtime's addresses, where the call is to run on its stack. */
  readonly runtime?: Buffer;
}

/** A process, for as long as it runs one program. Making one changes nothing in it. */
export class Tracee {
  readonly memory: ProcessMemory;
  /** Mapped for as long as the program runs. */
  readonly #vdso: Mapping;
  /** The kernel gives each new program its own. */
  readonly #randomBytes: LiveAddress;

  /** `held` is a thread that has been stopped for us, until `letGo`. */
  constructor(
    readonly pid: number,
    public held?: Thread | undefined,
  ) {
    this.memory = openMemory(pid, "r+");
    try {
      const vdso = this.mappings().find(({ path }) => path === "[vdso]");
      if (!vdso) throw errors.noVdso(pid);
      this.#vdso = vdso;
      this.#randomBytes = findRandomBytes(pid);
    } catch (error) {
      this.memory.close();
      throw error;
    }
  }

  /** False once it has ended, or has become another program. */
  get isAlive(): boolean {
    return this.memory.read(this.#vdso.start, 1).length > 0;
  }

  /** `struct identity`. Go's runtime replaces the random bytes as it starts, so they are read anew for each request. */
  get #identity(): Buffer {
    const random = this.memory.read(this.#randomBytes, WORD);
    if (random.length < WORD) throw errors.ended(this.pid);
    return Buffer.concat([packWord(this.#randomBytes), random, packWord(this.#vdso.start), packWord(this.#vdso.end)]);
  }

  /** Keeps other runs out, until `close`. It waits a while for one that is leaving, unless `isHopeless` comes to hold. */
  lock(isHopeless: () => boolean): boolean {
    const attempt = (): "locked" | "hopeless" | false =>
      flock(this.memory.descriptor, LOCK.EXCLUSIVE | LOCK.NO_WAIT) === 0 ? "locked" : isHopeless() && "hopeless";
    return pollFor(LOCK_PATIENCE_MS, attempt) === "locked";
  }

  mappings(): Mapping[] {
    const mappings = readMappings(liveThreadOf(this.pid));
    if (mappings.length === 0) throw errors.ended(this.pid);
    return mappings;
  }

  /** The guardian knows a process by its id alone, and its addresses mean nothing in the next program. */
  ask(operation: Parameters<typeof askGuardian>[0], order: Order = {}): Reply {
    try {
      if (!this.isAlive) throw errors.ended(this.pid);
      return askGuardian(operation, { pid: this.pid, tid: this.held?.tid, identity: this.#identity, ...order });
    } catch (error) {
      throw this.isAlive ? error : errors.ended(this.pid);
    }
  }

  /** On the held thread, or else on any, so the function must take no lock. A negative result is thrown as an error. */
  call({ purpose, target, parameters = [], runtime }: RemoteCall): LiveAddress {
    const { result } = this.ask("CALL_FUNCTION", { purpose, runtime, arguments: [target, ...parameters] });
    if (result < 0n) throw errors.callFailed(purpose, describeErrno(Number(result)));
    return liveAddress(result);
  }

  /** Runs the resolver of an IFUNC. */
  readonly callResolver = (target: LiveAddress): LiveAddress =>
    this.call({ purpose: "choose a function's implementation", target });

  letGo(): void {
    this.held?.release();
    this.held = undefined;
  }

  close(): void {
    this.memory.close();
  }
}
