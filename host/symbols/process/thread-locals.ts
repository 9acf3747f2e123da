// Where each module's thread-locals are. glibc describes its loader's private structures for debuggers, in symbols
// named `_thread_db_STRUCT_FIELD`, so none of their layout is assumed here.

import { roundUp } from "../../model/address.js";
import { binary, select } from "../../model/arithmetic.js";
import { cached } from "../../model/memo.js";
import { constant, load, missing, plus, register, type Term } from "../../model/term.js";
import { PT } from "../elf/elf-file.js";
import { WHY } from "../errors.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "./image.js";
import { dynamicSectionOf, linkMapsFrom } from "./link-maps.js";

const THREAD_POINTER = register("fs_base");
/** A descriptor is a size in bits, a count and an offset. */
const DESCRIPTOR_SIZE = 12;
const UNALLOCATED = constant(-1);

class UnknownLayout extends Error {}

export class ThreadLocals {
  /** Whether a block was found by the loader's records. */
  hasAskedLoader = false;
  readonly #blocks = new Map<ObjectFile, Term>();

  constructor(private readonly image: Image) {}

  /** What `blockOf` has given, by the modules' keys. */
  get blocks(): [module: string, block: Term][] {
    return Array.from(this.#blocks, ([{ key }, block]) => [key, block]);
  }

  /** The address of the calling thread's copy of a module's TLS segment. */
  blockOf(module: ObjectFile): Term {
    return cached(this.#blocks, module, () => {
      const { modules, memory } = this.image;
      if (module === modules[0] && (memory.hasProcess || module.soname === undefined)) return programBlock(module);
      if (!memory.hasProcess) return missing(WHY.needsProcess);
      this.hasAskedLoader = true;
      // Any other library may have come by `dlopen`, even before `main`, and its block then depends on what came earlier.
      this.image.isProcessSpecific ||= !module.soname?.startsWith("libc.so");
      try {
        return this.#libraryBlock(module);
      } catch (error) {
        if (error instanceof UnknownLayout) return missing(WHY.unknownThreadLayout);
        throw error;
      }
    });
  }

  #libraryBlock(module: ObjectFile): Term {
    const map = this.#linkMap(module);
    // Zero or less says that the library has no room in the block that every thread is born with.
    const offset = BigInt.asIntN(64, this.#field(map, "link_map_l_tls_offset"));
    return offset > 0n ? plus(THREAD_POINTER, -offset) : this.#dynamicBlock(this.#field(map, "link_map_l_tls_modid"));
  }

  /** A thread's vector of blocks is brought up to date, and a block allocated, only when the thread first needs it. */
  #dynamicBlock(id: bigint): Term {
    const vector = load(plus(THREAD_POINTER, this.#descriptor("pthread_dtvp").offset));
    const generation = load(plus(vector, this.#descriptor("dtv_t_counter").offset));
    const block = load(
      plus(vector, id * this.#descriptor("dtv_dtv").size + this.#descriptor("dtv_t_pointer_val").offset),
    );
    const isStale = binary("lessUnsigned", generation, constant(this.#generationOf(id)));
    const absent = missing(WHY.notAllocated);
    return select(isStale, absent, select(binary("equal", block, UNALLOCATED), absent, block));
  }

  /** The loader's count of changes at the time when it gave out this module id. */
  #generationOf(id: bigint): bigint {
    const slots = this.#descriptor("dtv_slotinfo_list_slotinfo");
    let list = this.#field(this.#exported("_rtld_global"), "rtld_global__dl_tls_dtv_slotinfo_list");
    for (let index = id; ; list = this.#field(list, "dtv_slotinfo_list_next")) {
      const length = this.#field(list, "dtv_slotinfo_list_len");
      if (index < length) return this.#field(list + slots.offset + index * slots.size, "dtv_slotinfo_gen");
      if (length === 0n) throw new UnknownLayout();
      index -= length;
    }
  }

  #linkMap(module: ObjectFile): bigint {
    const maps = linkMapsFrom(this.image.memory, this.#exported("_r_debug"));
    const map = maps.get(dynamicSectionOf({ module, bias: this.image.biasOf(module) }));
    if (map === undefined) throw new UnknownLayout();
    return map;
  }

  #field(structure: bigint, name: string): bigint {
    return this.#word(structure + this.#descriptor(name).offset);
  }

  #descriptor(name: string): { size: bigint; offset: bigint } {
    const bytes = this.image.memory.read(this.#exported(`_thread_db_${name}`), DESCRIPTOR_SIZE);
    if (bytes.length < DESCRIPTOR_SIZE) throw new UnknownLayout();
    const [bits = 0, , offset = 0] = new Uint32Array(new Uint8Array(bytes).buffer);
    return { size: BigInt(bits / 8), offset: BigInt(offset) };
  }

  /** Before glibc 2.34 the descriptors were static symbols of libpthread. */
  #exported(name: string): bigint {
    for (const module of this.image.modules.toReversed()) {
      const [own] = module.soname?.startsWith("libpthread.") ? module.symbols().data(name) : [];
      const address = module.exported(name) ?? own?.start;
      if (address !== undefined) return this.image.live(module, address);
    }
    throw new UnknownLayout();
  }

  #word(address: bigint): bigint {
    const word = this.image.memory.word(address);
    if (word === undefined) throw new UnknownLayout();
    return word;
  }
}

/** The ABI puts the program's block just under the thread pointer, at the alignment that it has in the file. */
function programBlock(program: ObjectFile): Term {
  const segment = program.file.segment(PT.tls);
  if (!segment) return missing(WHY.unknownThreadLayout);
  const misalignment = segment.start % segment.alignment;
  return plus(THREAD_POINTER, misalignment - roundUp(segment.memorySize + misalignment, segment.alignment));
}
