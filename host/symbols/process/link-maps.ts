// The dynamic loader's list of what it has loaded, which it keeps for debuggers. It looks symbols up in the same order.

import { WORD } from "../../model/record-layout.js";
import { PT } from "../elf/elf-file.js";
import type { LiveMemory } from "./live-memory.js";
import type { MappedModule } from "./object-files.js";

/** The public fields of `struct r_debug` and `struct link_map`, from link.h. */
const R_DEBUG_MAP = 8n;
const LINK_MAP = { dynamic: 16n, next: 24n } as const;
const DT_DEBUG = 21n;
const MOST_MODULES = 1 << 16;

/** The address of each `struct link_map`, by that of its module's dynamic section. `debug` is the `struct r_debug`. */
export function linkMapsFrom(memory: LiveMemory, debug: bigint): Map<bigint, bigint> {
  const maps = new Map<bigint, bigint>();
  let map = memory.word(debug + R_DEBUG_MAP);
  for (; map && maps.size < MOST_MODULES; map = memory.word(map + LINK_MAP.next)) {
    const dynamic = memory.word(map + LINK_MAP.dynamic);
    // Another thread may be changing the list.
    if (dynamic === undefined || maps.has(dynamic)) break;
    maps.set(dynamic, map);
  }
  return maps;
}

export const dynamicSectionOf = ({ module, bias }: MappedModule): bigint =>
  bias + BigInt(module.file.segment(PT.dynamic)?.start ?? 0);

/** The loader writes its address into the program's dynamic section. */
function debugStructureOf(program: MappedModule, memory: LiveMemory): bigint | undefined {
  const segment = program.module.file.segment(PT.dynamic);
  const entries = memory.read(dynamicSectionOf(program), segment ? segment.end - segment.start : 0);
  for (let at = 0; at + 2 * WORD <= entries.length; at += 2 * WORD)
    if (entries.readBigUInt64LE(at) === DT_DEBUG) return entries.readBigUInt64LE(at + WORD);
  return undefined;
}

/** Those that the list lacks come last, as another namespace's do. */
export function inLoadOrder(
  program: MappedModule,
  libraries: readonly MappedModule[],
  memory: LiveMemory,
): MappedModule[] {
  const debug = debugStructureOf(program, memory);
  const ranks = new Map(
    Array.from(debug ? linkMapsFrom(memory, debug).keys() : [], (dynamic, rank) => [dynamic, rank]),
  );
  const rankOf = (library: MappedModule): number => ranks.get(dynamicSectionOf(library)) ?? ranks.size;
  return libraries.toSorted((a, b) => rankOf(a) - rankOf(b));
}
