import { readFileSync } from "node:fs";
import { contains, liveAddress, type LiveAddress, type Range } from "../model/address.js";
import { firstIndexWhere } from "../model/search.js";

/** A line of /proc/PID/maps. */
export interface Mapping extends Range<LiveAddress> {
  readonly readable: boolean;
  readonly writable: boolean;
  readonly executable: boolean;
  readonly offset: bigint;
  readonly device: string;
  readonly inode: bigint;
  /** As the process sees it. Empty for anonymous memory; in brackets for the kernel's own. */
  readonly path: string;
}

const LINE = /^(\w+)-(\w+) (\S+) (\w+) (\S+) (\d+) *(.*?)(?: \(deleted\))?$/gm;

/** `pid` may be any thread of the process. */
export function readMappings(pid: number): Mapping[] {
  return Array.from(readFileSync(`/proc/${pid}/maps`, "utf8").matchAll(LINE), (match) => {
    const [, start, end, access = "", offset, device = "", inode = "", path = ""] = match;
    return {
      start: liveAddress(BigInt(`0x${start}`)),
      end: liveAddress(BigInt(`0x${end}`)),
      readable: access.includes("r"),
      writable: access.includes("w"),
      executable: access.includes("x"),
      offset: BigInt(`0x${offset}`),
      device,
      inode: BigInt(inode),
      path,
    };
  });
}

export function mappingAt(mappings: readonly Mapping[], address: LiveAddress): Mapping | undefined {
  const mapping = mappings[firstIndexWhere(mappings, ({ end }) => end > address)];
  return mapping && contains(mapping, address) ? mapping : undefined;
}

/** An inaccessible mapping that is larger than this is room for a heap to grow into, and no stack's guard. */
const LARGEST_GUARD = 1n << 20n;

/** Whether both addresses lie in the main thread's stack, or in one mapping over a guard page. False if the process is gone. */
export function areOnOneStack(pid: number, one: LiveAddress, other: LiveAddress): boolean {
  let mappings: Mapping[];
  try {
    mappings = readMappings(pid);
  } catch {
    return false;
  }
  const stack = mappingAt(mappings, one);
  if (!stack || !contains(stack, other)) return false;
  const guard = mappings.find(({ end }) => end === stack.start);
  const isGuarded = guard !== undefined && !guard.readable && guard.end - guard.start <= LARGEST_GUARD;
  return stack.path === "[stack]" || (stack.inode === 0n && isGuarded);
}
