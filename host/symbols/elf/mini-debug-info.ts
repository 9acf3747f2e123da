// MiniDebugInfo: an ELF file with the symbols that stripping removed, packed by xz into `.gnu_debugdata`.

import { writeFileSync } from "node:fs";
import { once } from "../../model/memo.js";
import { libc, SystemError } from "../../system/libc.js";
import { ifReadable } from "../errors.js";
import { loadLibrary } from "../native.js";
import { ElfFile } from "./elf-file.js";

const LZMA = { ok: 0, bufferError: 10 } as const;
const MOST_BYTES = 2 ** 30;
/** Tables of symbols shrink by less than this, as a rule. */
const USUAL_RATIO = 16;
const MFD_CLOEXEC = 1;

const native = once(() => ({
  createFile: libc.func("int memfd_create(str name, unsigned int flags)"),
  decode: loadLibrary("liblzma.so.5", "liblzma5").func(
    "int lzma_stream_buffer_decode(_Inout_ uint64_t *memory_limit, uint32_t flags, void *allocator, " +
      "void *in, _Inout_ size_t *in_position, size_t in_size, void *out, _Inout_ size_t *out_position, size_t out_size)",
  ),
}));

function unpack(packed: Buffer): Buffer | undefined {
  for (let size = USUAL_RATIO * packed.length + 1; size <= MOST_BYTES; size *= 2) {
    const [bytes, written] = [Buffer.allocUnsafe(size), [0]];
    const status = native().decode([MOST_BYTES], 0, null, packed, [0], packed.length, bytes, written, size) as number;
    if (status !== LZMA.bufferError) return status === LZMA.ok ? bytes.subarray(0, written[0]) : undefined;
  }
  return undefined;
}

/** Undefined where the file has none, or a damaged one. */
export function openMiniDebugInfo(file: ElfFile): ElfFile | undefined {
  const section = file.section(".gnu_debugdata");
  const bytes = section && ifReadable(() => unpack(file.contents(section).bytes));
  if (!bytes) return undefined;
  const descriptor = native().createFile("symbols", MFD_CLOEXEC) as number;
  if (descriptor < 0) throw new SystemError("memfd_create");
  writeFileSync(descriptor, bytes);
  const unpacked = ifReadable(() => new ElfFile(file.path, descriptor));
  // The memory file is another in each run.
  if (unpacked) unpacked.identity = `${file.identity} ${section.name}`;
  return unpacked;
}
