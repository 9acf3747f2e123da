// One file of machine code, with a one-shot breakpoint at each of its lines and functions. It outlives the modules that
// are loaded from that file, which all share its bits.

import { crc32 } from "node:zlib";
import { codeOf } from "../../symbols/module-code.js";
import type { OneShotBreakpoints } from "../../model/plan.js";
import { count } from "../../model/words.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { covers, type Span } from "../../symbols/span.js";
import { isSigreturn, summarize, TRAP_BYTE } from "../../x86/index.js";
import { firstFrom, isSet, type ModuleLines } from "./module-lines.js";
import type { SourceCode } from "./source-code.js";

// A line table is not trusted to point at instructions: assembly gives a prefix and its instruction a line each.

interface Starts {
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
 * Those of `wanted`, which are sorted and may repeat, at which an instruction starts that can take a trap. A system
 * call cannot: the kernel starts an interrupted one again, and a signal just then would make it fail.
 */
function findStarts(module: ObjectFile, wanted: Float64Array): Starts {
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

function addressesIn(source: SourceCode): Float64Array {
  const addresses = [...source.values()].flatMap((file) =>
    file.addresses.concat(file.functions.flatMap(({ spans }) => spans.map(({ start }) => start))),
  );
  return Float64Array.from(addresses).sort();
}

export class CoveredModule {
  readonly #name: string;
  readonly lines: ModuleLines;
  readonly #originals: Uint8Array;
  readonly #texts: OneShotBreakpoints["texts"];
  /** A warning, if restartable sequences keep one-shot breakpoints out of some of its code. */
  readonly omission: string | undefined;
  readonly size: number;
  /** After the breakpoints' bits come one that says that they were laid, and one that they were dropped. */
  readonly #laidBit: number;
  readonly #droppedBit: number;
  /** The first bit that is not its own. */
  readonly endBit: number;

  constructor(module: ObjectFile, source: SourceCode, firstBit: number) {
    const { addresses, firstBytes, restartable } = findStarts(module, addressesIn(source));
    this.#name = module.name;
    this.size = addresses.length;
    this.#laidBit = firstBit + this.size;
    this.#droppedBit = this.#laidBit + 1;
    this.endBit = this.#droppedBit + 1;
    const places = count(restartable.length, "place");
    if (restartable.length > 0)
      this.omission = `code in restartable sequences (rseq) is left out, at ${places} in ${module.name}`;
    this.#texts = codeOf(module).texts.map(({ start, bytes }) => ({
      address: start,
      size: bytes.length,
      crc32: crc32(bytes),
    }));
    const base = module.span.start;
    const offsets = Uint32Array.from(addresses, (address) => address - base);
    this.lines = { source, base, offsets, hadRoom: new Uint8Array(this.size), firstBit, laidBit: this.#laidBit };
    this.#originals = Uint8Array.from(firstBytes);
  }

  /** For one load of the file, in which other patches have `taken` some of the code. */
  breakpointsFor(module: ObjectFile, taken: readonly Span[]): OneShotBreakpoints {
    const { lines } = this;
    const { offsets, hadRoom, firstBit, laidBit } = lines;
    const originals = this.#originals.slice();
    for (const { start, end } of taken) originals.fill(TRAP_BYTE, firstFrom(lines, start), firstFrom(lines, end));
    originals.forEach((byte, index) => (hadRoom[index]! |= Number(byte !== TRAP_BYTE)));
    const bits = { firstBit, laidBit, droppedBit: this.#droppedBit };
    return { module: module.key, offsets, originals, texts: this.#texts, ...bits };
  }

  /** A warning, if its bits do not tell all. */
  shortfall(tripped: Uint8Array): string | undefined {
    if (!isSet(tripped, this.#laidBit)) return `${this.#name} is left out, since its code could not be changed`;
    if (!isSet(tripped, this.#droppedBit)) return undefined;
    return `the program forbade changes to the code of ${this.#name}; what first ran after that shows as not run`;
  }
}
