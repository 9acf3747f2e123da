// A line table is not trusted to point at instructions: assembly gives a prefix and its instruction a line each.

import { codeOf } from "../../compile/sites/module-code.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { covers, type Span } from "../../symbols/span.js";
import { isSigreturn, summarize } from "../../x86/index.js";

export interface Starts {
  readonly addresses: number[];
  readonly firstBytes: number[];
  /** Those that are left out since they are in restartable sequences. */
  readonly restartable: number[];
}

/** `syscall`, `int` and `int3` start with these, and few other instructions do. */
const MAY_ENTER_KERNEL = new Set([0x0f, 0xcc, 0xcd]);

function functionAround(module: ObjectFile, address: number): Span | undefined {
  const range = codeOf(module).rangeAt(address);
  if (range) return { start: Number(range.start), end: Number(range.end) };
  const ranges = module.debugInfo()?.functionAt(address)?.ranges;
  return ranges?.find((it) => covers(it, address));
}

/**
 * Those of `wanted`, which are sorted and may repeat, at which an instruction starts that can take a trap. A system call
 * cannot: the kernel starts an interrupted one again, and a signal just then would make it fail.
 */
export function findStarts(module: ObjectFile, wanted: Float64Array): Starts {
  const starts: Starts = { addresses: [], firstBytes: [], restartable: [] };
  const code = codeOf(module);
  for (let next = 0; next < wanted.length;) {
    const { start, end } = functionAround(module, wanted[next]!) ?? { start: 0, end: 0 };
    const bytes = code.bytes(start, end);
    const first = next;
    code.visit(start, isSigreturn(bytes) ? start : end, (instruction, address) => {
      while (wanted[next]! < address) next++;
      const byte = bytes[address - start]!;
      if (wanted[next] !== address) return wanted[next]! < end;
      if (MAY_ENTER_KERNEL.has(byte) && summarize(instruction, address).flow === "system-call") return true;
      if (code.isRestartable({ address, length: 1 })) {
        starts.restartable.push(address);
        return true;
      }
      starts.addresses.push(address);
      starts.firstBytes.push(byte);
      return true;
    });
    while (next === first || wanted[next]! < end) next++;
  }
  return starts;
}
