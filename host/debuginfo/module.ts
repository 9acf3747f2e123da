import { basename } from "node:path";
import { liveAddress, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../model/address.js";
import type { CodeImage } from "../model/code-image.js";
import { codeImageOf } from "./elf/code-image.js";
import { DynamicSection } from "./elf/dynamic.js";
import { type ElfFile, PT } from "./elf/elf-file.js";
import { readUnwoundFunctions } from "./elf/exception-tables.js";
import { readStaticSymbols, SymbolTable } from "./elf/symbols.js";
import { once } from "./memo.js";

/** A program or a library, at the place where it is loaded. */
export class Module {
  readonly name: string;
  /** As the process sees it. */
  readonly path: string;
  readonly range: Range<LiveAddress>;

  constructor(
    readonly file: ElfFile,
    readonly bias: bigint,
  ) {
    this.path = file.path;
    this.name = basename(file.path);
    const start = Math.min(...file.loads.map((it) => it.start));
    const end = Math.max(...file.loads.map((it) => it.start + it.memorySize));
    this.range = { start: this.live(start - (start % PAGE_SIZE)), end: this.live(roundUp(end, PAGE_SIZE)) };
  }

  get buildId(): string | undefined {
    return this.file.buildId();
  }

  get interpreter(): string | undefined {
    const segment = this.file.segment(PT.interp);
    return segment && this.file.contents(segment).string();
  }

  get soname(): string | undefined {
    return this.dynamic().soname;
  }

  /** Where `.eh_frame_hdr` is loaded. */
  get unwindIndex(): LiveAddress | undefined {
    const segment = this.file.segment(PT.ehFrame);
    return segment && this.live(segment.start);
  }

  /** A dynamic symbol that this module defines, in its default version. For an IFUNC, that is its resolver. */
  exported(name: string): LiveAddress | undefined {
    const symbol = this.dynamic().exported(name);
    return symbol && symbol.kind !== "threadLocal" ? this.live(symbol.start) : undefined;
  }

  live(address: number): LiveAddress {
    return liveAddress(BigInt(address) + this.bias);
  }

  readonly dynamic = once(() => new DynamicSection(this.file, this.file.sections().length > 0 ? 0 : Number(this.bias)));
  readonly unwound = once(() => readUnwoundFunctions(this.file));
  readonly #ownSymbols = once(() => [...this.dynamic().symbols(), ...readStaticSymbols(this.file)]);
  readonly code = once((): CodeImage => codeImageOf(this.file, this.#ownSymbols, this.unwound));
  readonly symbols = once(() => new SymbolTable(this.#ownSymbols(), this.file));

  close(): void {
    this.file.close();
  }
}
