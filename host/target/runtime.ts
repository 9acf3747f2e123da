// The native runtime, as it is mapped in one process.

import { readFileSync } from "node:fs";
import { GATE, SETTINGS } from "../generated/layout.js";
import { RUNTIME_SYMBOLS } from "../generated/runtime-symbols.js";
import { advance, type LiveAddress, type Range } from "../model/address.js";
import { WORD } from "../model/record-layout.js";
import { BUILT_FILES } from "../system/built-files.js";
import { MAP, PROT } from "../system/libc.js";
import type { RuntimeSymbol } from "../x86/hit-frame.js";
import { errors } from "./errors.js";
import { packWord } from "./struct.js";
import type { Caller, Tracee } from "./tracee.js";

let cachedImage: Buffer | undefined;
const image = (): Buffer => (cachedImage ??= readFileSync(BUILT_FILES.runtime));

export class Runtime {
  readonly range: Range<LiveAddress>;

  constructor(
    readonly tracee: Tracee,
    start: LiveAddress,
  ) {
    this.range = { start, end: advance(start, RUNTIME_SYMBOLS.runtime_end) };
  }

  /** On failure, nothing is left in the process. */
  static load(tracee: Tracee, caller: Caller): Runtime {
    const { runtime_end: size, runtime_data: codeSize } = RUNTIME_SYMBOLS;
    const start = caller.systemCall("mmap", 0, size, PROT.READ | PROT.WRITE, MAP.PRIVATE | MAP.ANONYMOUS, -1, 0);
    const runtime = new Runtime(tracee, start);
    try {
      tracee.memory.write(start, image());
      caller.systemCall("mprotect", start, codeSize, PROT.READ | PROT.EXEC);
    } catch (error) {
      runtime.unload(caller);
      throw error;
    }
    return runtime;
  }

  /** Those that have patches in place. A child has its parent's, and a run that was killed may have left one. */
  static findActive(tracee: Tracee): Runtime[] {
    const { runtime_data: codeSize } = RUNTIME_SYMBOLS;
    // Trampolines may lie just below, in what has become the same mapping.
    return tracee
      .mappings()
      .filter(
        ({ executable, writable, inode, start, end }) => executable && !writable && !inode && end - start >= codeSize,
      )
      .map(({ end }) => new Runtime(tracee, advance(end, -codeSize)))
      .filter((runtime) => tracee.memory.read(runtime.range.start, image().length).equals(image()))
      .filter((runtime) => runtime.token !== 0n);
  }

  /** Names what is installed. Zero before the patches are placed, and after they are undone. */
  get token(): bigint {
    return this.read("settings", WORD, SETTINGS.token).readBigUInt64LE();
  }

  get tidOffset(): number {
    return this.read("tid_offset", Uint32Array.BYTES_PER_ELEMENT).readUInt32LE();
  }

  addressOf(symbol: RuntimeSymbol): LiveAddress {
    return advance(this.range.start, RUNTIME_SYMBOLS[symbol]);
  }

  read(symbol: RuntimeSymbol, size: number, offset = 0): Buffer {
    const bytes = this.tracee.memory.read(advance(this.addressOf(symbol), offset), size);
    if (bytes.length < size) throw errors.ended(this.tracee.pid);
    return bytes;
  }

  write(symbol: RuntimeSymbol, bytes: Uint8Array, offset = 0): void {
    this.tracee.memory.write(advance(this.addressOf(symbol), offset), bytes);
  }

  /** From now on, hits record nothing. */
  closeGate(): void {
    this.write("gate", packWord(0n), GATE.writers);
  }

  unload(caller: Caller): void {
    caller.systemCall("munmap", this.range.start, RUNTIME_SYMBOLS.runtime_end);
  }
}
