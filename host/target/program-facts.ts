// What the runtime must know of a program's C library, loader and unwind data.
//
// Each thread's fs base points to its thread control block, whose layout is the C library's or Go's. A hit needs ten
// bytes there that nothing uses.

import { PT } from "../debuginfo/elf/elf-file.js";
import type { ProgramFacts, ThreadScratch } from "../model/plan.js";
import type { Module } from "../debuginfo/module.js";
import type { Program } from "../debuginfo/program.js";
import { SYSCALL } from "../generated/layout.js";
import { codeOf } from "../sites/module-code.js";
import { encode } from "../x86/encode.js";
import { SYSCALL_BYTES } from "../x86/function-ranges.js";
import { eax } from "../x86/operands.js";

/** Of `r_state` in `struct r_debug`. */
const LOADER_STATE_FIELD = 24;

/** `unused_vgetcpu_cache` in `tcbhead_t`, which glibc keeps for the sake of the offsets after it. */
const GLIBC: ThreadScratch = { rax: 0x38, flags: 0x40 };
/** The fs base is the second of the six words of `m.tls`, and Go uses only the first. */
const GO: ThreadScratch = { rax: 0x08, flags: 0x10 };
/** musl uses `sysinfo` only on 32-bit x86. Five bytes of padding follow the flags after `tid`, which has moved. */
const MUSL = { sysinfo: 0x20, fromTidToPadding: 0x14, tidOffsets: [0x30, 0x38] };

/** musl's `__set_thread_area` is assembly, and so the same in every build. */
const MUSL_SET_THREAD_AREA = Buffer.from("4889febf02100000b89e0000000f05c3", "hex");
const ASKS_FOR_TID = Buffer.from(encode("Mov_r32_imm32", [eax, SYSCALL.set_tid_address]));
/** `mov [register + byte], eax`: the opcode, and the ModRM byte without its register. */
const STORE_EAX = { opcode: 0x89, modRM: 0x40, modRMMask: 0xf8, needsSib: 0x44 };
const NEARBY = 64;

function textsOf(module: Module): Buffer[] {
  return codeOf(module).texts.map(({ bytes }) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
}

/** Where the main thread stores the result of set_tid_address. */
function findMuslTidOffset(text: Buffer): number | undefined {
  for (let at = 0; (at = text.indexOf(ASKS_FOR_TID, at)) >= 0; at++) {
    const call = text.subarray(at, at + NEARBY).indexOf(SYSCALL_BYTES);
    const after = call < 0 ? [] : [...text.subarray(at + call, at + call + NEARBY)];
    const offsets = after.map((byte, index) => {
      const modRM = after[index + 1]!;
      const isStore = byte === STORE_EAX.opcode && (modRM & STORE_EAX.modRMMask) === STORE_EAX.modRM;
      return isStore ? after[index + (modRM === STORE_EAX.needsSib ? 3 : 2)] : undefined;
    });
    const found = offsets.find((offset) => MUSL.tidOffsets.includes(offset!));
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Sanitizers define most of the C library's functions too, but not these. */
export const isCLibrary = (module: Module): boolean =>
  module.soname === "libc.so.6" || module.exported("__dls3") !== undefined;

function scratchOfLibrary(module: Module): ThreadScratch | undefined {
  if (module.soname === "libc.so.6") return GLIBC;
  const musl = textsOf(module).find((text) => text.includes(MUSL_SET_THREAD_AREA));
  if (!musl) return module.file.hasAbiTag ? GLIBC : undefined;
  const tid = findMuslTidOffset(musl);
  return tid === undefined ? undefined : { rax: MUSL.sysinfo, flags: tid + MUSL.fromTidToPadding };
}

function threadBlocksOf({ modules }: Program): Pick<ProgramFacts, "scratch" | "hasGoThreads"> {
  const main = modules[0]!;
  const isDynamic = main.dynamic().needed.length > 0;
  const library = isDynamic || !main.isGo ? modules.find(isCLibrary) : undefined;
  const scratch = scratchOfLibrary(library ?? main);
  // Go makes the blocks itself, unless it is linked with a C library.
  return main.isGo && !isDynamic && !scratch ? { hasGoThreads: true, scratch: GO } : { hasGoThreads: false, scratch };
}

/** gcc links a static program without an `.eh_frame_hdr`, and musl-gcc any program. */
function unwindIndexOf({ file, unwound }: Module): number | number[] {
  return file.segment(PT.ehFrame)?.start ?? unwound().flatMap(({ start, description }) => [start, description]);
}

export function factsOf(program: Program): ProgramFacts {
  const loader = program.modules.find(({ soname }) => soname === "ld-linux-x86-64.so.2");
  const list = loader?.exported("_r_debug");
  return {
    ...threadBlocksOf(program),
    loaderState: list === undefined ? undefined : { module: loader!.key, address: list + LOADER_STATE_FIELD },
    unwindIndexes: new Map(program.modules.map((module) => [module.key, unwindIndexOf(module)])),
  };
}
