// One file of machine code, with a one-shot breakpoint at each of its lines and functions. It outlives the modules that are loaded
// from that file, which all share its bits.

import { crc32 } from "node:zlib";
import { codeOf } from "../../compile/sites/module-code.js";
import type { OneShotBreakpoints } from "../../model/plan.js";
import { firstIndexWhere } from "../../model/search.js";
import { count } from "../../model/words.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Span } from "../../symbols/span.js";
import { isSet } from "../../tracer/install/breakpoints.js";
import { TRAP_BYTE } from "../../x86/index.js";
import { findStarts } from "./instruction-starts.js";
import type { SourceCode } from "./source-code.js";
import type { Tally } from "./tally.js";

function addressesIn(source: SourceCode): Float64Array {
  const addresses = [...source.values()].flatMap((file) =>
    file.addresses.concat(file.functions.flatMap(({ spans }) => spans.map(({ start }) => start))),
  );
  return Float64Array.from(addresses).sort();
}

export class CoveredModule {
  readonly #name: string;
  readonly #source: SourceCode;
  /** The file address that offsets count from. */
  readonly #base: number;
  readonly #offsets: Uint32Array;
  readonly #originals: Uint8Array;
  readonly #texts: OneShotBreakpoints["texts"];
  /** 1 for each that no other patch was in the way of. Of the others nothing is known. */
  readonly #hadRoom: Uint8Array;
  /** A warning, if restartable sequences keep one-shot breakpoints out of some of its code. */
  readonly omission: string | undefined;

  constructor(
    module: ObjectFile,
    source: SourceCode,
    readonly firstBit: number,
  ) {
    const { addresses, firstBytes, restartable } = findStarts(module, addressesIn(source));
    this.#name = module.name;
    this.#source = source;
    const places = count(restartable.length, "place");
    if (restartable.length > 0)
      this.omission = `code in restartable sequences (rseq) is left out, at ${places} in ${module.name}`;
    this.#base = module.span.start;
    this.#texts = codeOf(module).texts.map(({ start, bytes }) => ({
      address: start,
      size: bytes.length,
      crc32: crc32(bytes),
    }));
    this.#offsets = Uint32Array.from(addresses, (address) => address - this.#base);
    this.#originals = Uint8Array.from(firstBytes);
    this.#hadRoom = new Uint8Array(addresses.length);
  }

  get size(): number {
    return this.#offsets.length;
  }

  /** The first bit that is not its own. */
  get endBit(): number {
    return this.#droppedBit + 1;
  }

  get #laidBit(): number {
    return this.firstBit + this.size;
  }

  get #droppedBit(): number {
    return this.#laidBit + 1;
  }

  /** For one load of the file, in which other patches have `taken` some of the code. */
  breakpointsFor(module: ObjectFile, taken: readonly Span[]): OneShotBreakpoints {
    const originals = this.#originals.slice();
    for (const { start, end } of taken) originals.fill(TRAP_BYTE, this.#firstFrom(start), this.#firstFrom(end));
    originals.forEach((byte, index) => (this.#hadRoom[index]! |= Number(byte !== TRAP_BYTE)));
    const bits = { firstBit: this.firstBit, laidBit: this.#laidBit, droppedBit: this.#droppedBit };
    return { module: module.key, offsets: this.#offsets, originals, texts: this.#texts, ...bits };
  }

  /** A warning, if its bits do not tell all. */
  shortfall(tripped: Uint8Array): string | undefined {
    if (!isSet(tripped, this.#laidBit)) return `${this.#name} is left out, since its code could not be changed`;
    if (!isSet(tripped, this.#droppedBit)) return undefined;
    return `the program forbade changes to the code of ${this.#name}; what first ran after that shows as not run`;
  }

  addTo(tally: Tally, tripped: Uint8Array): void {
    if (!isSet(tripped, this.#laidBit)) return;
    for (const [path, { lines, addresses, functions }] of this.#source) {
      addresses.forEach((start, row) => {
        const hasRun = this.#hasRun([{ start, end: start + 1 }], tripped);
        if (hasRun !== undefined) tally.addLine(path, lines[row]!, hasRun);
      });
      for (const { name, line, spans } of functions) {
        const hasRun = this.#hasRun(spans, tripped);
        if (hasRun !== undefined) tally.addFunction(path, { name, line, hasRun });
      }
    }
  }

  /** Undefined where there was no one-shot breakpoint to tell. */
  #hasRun(spans: readonly Span[], tripped: Uint8Array): boolean | undefined {
    let isKnown = false;
    for (const { start, end } of spans) {
      for (let index = this.#firstFrom(start); this.#base + this.#offsets[index]! < end; index++) {
        if (isSet(tripped, this.firstBit + index)) return true;
        isKnown ||= this.#hadRoom[index] === 1;
      }
    }
    return isKnown ? false : undefined;
  }

  #firstFrom(address: number): number {
    return firstIndexWhere(this.#offsets, (offset) => this.#base + offset >= address);
  }
}
