// A process may have a limit on its address space or its data. What a run maps must not come out of the program's share,
// so the limit is raised by as much for as long as the run lasts.

import { constants } from "node:os";
import { RAISED_LIMIT } from "../generated/layout.js";
import { libc, SystemError } from "../system/libc.js";
import { hasCapability, readLimit, readStatus } from "../system/proc.js";
import { packArray } from "../system/struct.js";
import { errors } from "./errors.js";

const KB = 1024;
/** In the order of the runtime's `raised_limits`. */
const RESOURCES = [
  { name: "address space", number: 9, usage: "VmSize" },
  { name: "data size", number: 2, usage: "VmData" },
] as const;
type Resource = (typeof RESOURCES)[number];

/** Where a limit cannot be raised, a run takes at most this share of what the program has left. */
const LARGEST_SHARE = 1 / 2;
const UNLIMITED = BigInt.asUintN(64, -1n);

const prlimit = libc.func("int prlimit(int pid, int resource, void *wanted, void *previous)");

interface Limit {
  readonly soft: number;
  readonly hard: number;
}

const toWord = (bytes: number): bigint => (bytes === Infinity ? UNLIMITED : BigInt(bytes));

/** Says whether it was allowed. */
function setLimit(pid: number, { number }: Resource, soft: bigint, hard: bigint): boolean {
  if (prlimit(pid, number, BigUint64Array.of(soft, hard), null) === 0) return true;
  const error = new SystemError("prlimit");
  if (error.errno === constants.errno.ESRCH) throw errors.ended(pid);
  return false;
}

function limitOf(pid: number, { name }: Resource): Limit {
  return readLimit(pid, name) ?? { soft: Infinity, hard: Infinity };
}

const freeUnder = (pid: number, resource: Resource): number =>
  limitOf(pid, resource).soft - KB * parseInt(readStatus(pid)?.get(resource.usage) ?? "0");

/** Whether `mlockall` could fail for want of room. */
export const hasLockLimit = (pid: number): boolean =>
  !hasCapability(pid, "IPC_LOCK") && (readLimit(pid, "locked memory")?.soft ?? Infinity) < Infinity;

/** How much a run may map in the process, as far as can be told without trying. */
export function roomIn(pid: number): number {
  if (hasCapability(process.pid, "SYS_RESOURCE")) return Infinity;
  const rooms = RESOURCES.map((resource) => {
    const { soft, hard } = limitOf(pid, resource);
    return hard === Infinity ? Infinity : Math.max(hard - soft, LARGEST_SHARE * freeUnder(pid, resource));
  });
  return Math.min(...rooms);
}

interface Row {
  soft: bigint;
  hard: bigint;
  raised_soft: bigint;
}

/** Threads raise the limit further as they start, and the last to ask may not have asked for the most. */
const isRaised = (row: Row, soft: number): boolean => toWord(soft) > row.soft && toWord(soft) <= row.raised_soft;

/** The limits that a process had, and what they have been raised to. The runtime keeps them, as `raised_limits`. */
export class RaisedLimits {
  readonly #rows: Row[];

  constructor(
    readonly pid: number,
    bytes: Buffer = Buffer.alloc(RaisedLimits.SIZE),
  ) {
    this.#rows = RESOURCES.map((_, index) => {
      const field = (offset: number): bigint => bytes.readBigUInt64LE(index * RAISED_LIMIT.size + offset);
      return {
        soft: field(RAISED_LIMIT.soft),
        hard: field(RAISED_LIMIT.hard),
        raised_soft: field(RAISED_LIMIT.raised_soft),
      };
    });
  }

  static readonly SIZE = RESOURCES.length * RAISED_LIMIT.size;

  get bytes(): Buffer {
    return packArray(RAISED_LIMIT, this.#rows, (row) => row);
  }

  raiseBy(size: number): void {
    const { pid } = this;
    RESOURCES.forEach((resource, index) => {
      const { soft, hard } = limitOf(pid, resource);
      if (soft === Infinity) return;
      const [row, raised] = [this.#rows[index]!, soft + size];
      if (setLimit(pid, resource, toWord(raised), toWord(Math.max(hard, raised)))) {
        // The program may have set a limit of its own since the last time.
        if (!isRaised(row, soft)) Object.assign(row, { soft: toWord(soft), hard: toWord(hard) });
        row.raised_soft = toWord(raised);
      } else if (size > LARGEST_SHARE * freeUnder(pid, resource)) {
        throw errors.atLimit(pid, resource.name);
      }
    });
  }

  restore(): void {
    RESOURCES.forEach((resource, index) => {
      const row = this.#rows[index]!;
      if (isRaised(row, limitOf(this.pid, resource).soft)) setLimit(this.pid, resource, row.soft, row.hard);
    });
  }
}
