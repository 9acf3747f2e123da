// What the runtime must know of a program's C library, loader and unwind data.
//
// Each thread's fs base points to its thread control block, whose layout is the C library's or Go's. A hit needs ten
// bytes there that nothing uses.

import type { CopiedFrames, ProgramFacts, ThreadScratch } from "../model/plan.js";
import { PT } from "../symbols/elf/elf-file.js";
import type { ObjectFile } from "../symbols/object-file.js";
import type { Program } from "../symbols/program.js";
import { findMuslTidOffset, isMuslCode } from "../x86/index.js";
import { codeOf } from "../symbols/module-code.js";

/** Of `r_state` in `struct r_debug`. */
const LOADER_STATE_FIELD = 24;

/** `unused_vgetcpu_cache` in `tcbhead_t`, which glibc keeps for the sake of the offsets after it. `tid` follows in `struct pthread`. */
const GLIBC: ThreadScratch = { rax: 0x38, flags: 0x40, tid: 0x2d0 };
/** The fs base is the second of the six words of `m.tls`, and Go uses only the first. The runtime stores `tid`. */
const GO: ThreadScratch = { rax: 0x08, flags: 0x10, tid: 0x18 };
/** musl uses `sysinfo` only on 32-bit x86. Five bytes of padding follow the flags after `tid`, which has moved. */
const MUSL = { sysinfo: 0x20, fromTidToPadding: 0x14, tidOffsets: [0x30, 0x38] };

function textsOf(module: ObjectFile): Buffer[] {
  return codeOf(module).texts.map(({ bytes }) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
}

/** Sanitizers define most of the C library's functions too, but not these. */
export const isCLibrary = (module: ObjectFile): boolean =>
  module.soname === "libc.so.6" || module.exported("__dls3") !== undefined;

function scratchOfLibrary(module: ObjectFile): ThreadScratch | undefined {
  if (module.soname === "libc.so.6") return GLIBC;
  const musl = textsOf(module).find(isMuslCode);
  if (!musl) return module.file.hasAbiTag ? GLIBC : undefined;
  const tid = findMuslTidOffset(musl, MUSL.tidOffsets);
  return tid === undefined ? undefined : { rax: MUSL.sysinfo, flags: tid + MUSL.fromTidToPadding, tid };
}

/** The program comes first among `modules`. */
export function threadBlocksOf(modules: readonly ObjectFile[]): Pick<ProgramFacts, "scratch" | "hasGoThreads"> {
  const main = modules[0]!;
  const isDynamic = main.dynamic().needed.length > 0;
  const library = isDynamic || !main.isGo ? modules.find(isCLibrary) : undefined;
  const scratch = scratchOfLibrary(library ?? main);
  // Go makes the blocks itself, unless it is linked with a C library.
  return main.isGo && !isDynamic && !scratch ? { hasGoThreads: true, scratch: GO } : { hasGoThreads: false, scratch };
}

/** Go's stacks are walked by frame pointers. A library's debug file is not looked for until a stack is wanted. */
function copiedFramesOf({ modules }: Program, collectsStacks: boolean): Map<string, CopiedFrames> {
  const isWorthLooking = (module: ObjectFile): boolean =>
    !module.isGo && (collectsStacks || module === modules[0] || module.file.section(".debug_frame") !== undefined);
  return new Map(
    modules.filter(isWorthLooking).flatMap((module) => {
      const frames = module.debugFrames();
      return frames?.functions.length ? [[module.key, frames]] : [];
    }),
  );
}

/** gcc links a static program without an `.eh_frame_hdr`, and musl-gcc any program. */
function unwindIndexOf({ file, unwound }: ObjectFile, hasCopiedFrames: boolean): number | number[] {
  const own = hasCopiedFrames ? undefined : file.segment(PT.ehFrame);
  return own?.start ?? unwound().flatMap(({ start, description }) => [start, description]);
}

export function factsOf(program: Program, collectsStacks: boolean): ProgramFacts {
  const copiedFrames = copiedFramesOf(program, collectsStacks);
  const loader = program.modules.find(({ soname }) => soname === "ld-linux-x86-64.so.2");
  const list = loader?.exported("_r_debug");
  return {
    ...threadBlocksOf(program.modules),
    loaderState: list === undefined ? undefined : { module: loader!.key, address: list + LOADER_STATE_FIELD },
    unwindIndexes: new Map(
      program.modules.map((module) => [module.key, unwindIndexOf(module, copiedFrames.has(module.key))]),
    ),
    copiedFrames,
  };
}
