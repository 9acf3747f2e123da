// Symbols that come as text: the kernel's, and those of just-in-time compilers.

import { closeSync, constants, fstatSync, openSync } from "node:fs";
import type { SourcePosition } from "../../model/location.js";
import { once } from "../../model/memo.js";
import { firstIndexWhere } from "../../model/search.js";
import { byStart, type Span, spanAt } from "../../symbols/span.js";
import { unlessFailed } from "../../system/errno.js";
import { readSetting, readStatus } from "../../system/proc.js";
import { readAt } from "../../trace/trace-file.js";

/** A just-in-time compiler names its code in /tmp/perf-PID.map, with a line of `START SIZE NAME` for each piece. */
const LINE = /^(?:0x)?([\da-f]+) +(?:0x)?([\da-f]+) +(.*?)\r?$/gim;
const MOST_BYTES = 256 << 20;
const NEWLINE = 0x0a;

export class JitSymbols {
  readonly #paths: readonly string[];
  readonly #owners: readonly number[];
  readonly #symbols: (Span & { readonly name: string })[] = [];
  #position = 0;

  constructor(pid: number) {
    const status = readStatus(pid);
    const own = `/tmp/perf-${status?.get("NSpid")?.split("\t").at(-1) ?? pid}.map`;
    // The path outside /proc serves once the process has gone.
    this.#paths = [`/proc/${pid}/root${own}`, `/tmp/perf-${pid}.map`];
    // Anyone can write to /tmp.
    this.#owners = [0, Number(status?.get("Uid")?.split("\t")[1] ?? process.getuid!())];
  }

  nameAt(address: number): string | undefined {
    this.#paths.some((path) => this.#readOn(path));
    return spanAt(this.#symbols, address)?.name;
  }

  /** False where there is no such file. */
  #readOn(path: string): boolean {
    const descriptor = unlessFailed(() =>
      openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW),
    );
    if (descriptor === undefined) return false;
    const status = fstatSync(descriptor);
    const unread = Math.min(status.size, MOST_BYTES) - this.#position;
    if (status.isFile() && this.#owners.includes(status.uid) && unread > 0) {
      const bytes = readAt(descriptor, this.#position, unread);
      this.#add(bytes.subarray(0, bytes.lastIndexOf(NEWLINE) + 1));
    }
    closeSync(descriptor);
    return true;
  }

  #add(lines: Buffer): void {
    this.#position += lines.length;
    for (const [, at = "", size = "", name = ""] of lines.toString().matchAll(LINE)) {
      const start = parseInt(at, 16);
      this.#symbols.push({ start, end: start + parseInt(size, 16), name });
    }
    // The sort is stable, so later code at the same address is the one that is found.
    this.#symbols.sort(byStart);
  }
}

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
