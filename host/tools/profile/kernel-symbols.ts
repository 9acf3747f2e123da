import type { SourcePosition } from "../../model/location.js";
import { once } from "../../model/memo.js";
import { firstIndexWhere } from "../../model/search.js";
import { readSetting } from "../../system/proc.js";

const KERNEL = "[kernel]";
const ADDRESS_DIGITS = 16;
const LOWEST_KERNEL_ADDRESS = 1n << 63n;

/** Lines of `ADDRESS TYPE NAME`, in the order of their addresses. Where those are hidden, they read as zeros. */
const functionLines = once(() => (readSetting("/proc/kallsyms")?.match(/^f\w+ [tTwW] \S+/gm) ?? []).sort());

export function isKernelAddress(address: bigint): boolean {
  return address >= LOWEST_KERNEL_ADDRESS;
}

export function kernelPositionAt(address: bigint): SourcePosition {
  const [lines, digits] = [functionLines(), address.toString(16)];
  const line = lines[firstIndexWhere(lines, (it) => it.slice(0, ADDRESS_DIGITS) > digits) - 1];
  return { function: line?.split(" ")[2] ?? KERNEL, module: KERNEL };
}
