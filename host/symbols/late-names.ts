// Names code that had no debug information when it was traced, from a debug file with the same build id.

import { hex } from "../model/address.js";
import type { CodeOrigin, SourcePosition } from "../model/location.js";
import { cached } from "../model/memo.js";
import { findByBuildId } from "./elf/debug-files.js";
import { ifReadable } from "./errors.js";
import { ObjectFile } from "./object-file.js";
import { pointerSymbolIn, positionsIn } from "./resolve/addresses.js";
import { type CodeName, symbolIn } from "./symboliser.js";

export class LateNames {
  /** By build id. */
  readonly #modules = new Map<string, ObjectFile | null>();

  constructor(private readonly directories: readonly string[]) {}

  /** Whether it has a debug file for this build. */
  knows(buildId: string): boolean {
    return this.#moduleOf(buildId) !== null;
  }

  /** Inlined functions first. Empty where nothing is known. */
  positionsAt({ buildId, address }: CodeOrigin): SourcePosition[] {
    const module = this.#moduleOf(buildId);
    return (module && ifReadable(() => positionsIn(module, address))) ?? [];
  }

  /** The positions of one address. They come back as they are unless a debug file says more. */
  named(recorded: readonly SourcePosition[]): readonly SourcePosition[] {
    const { origin, module, offset } = recorded[0] ?? {};
    const found = origin ? this.positionsAt(origin) : [];
    if (found[0]?.function === undefined) return recorded;
    // A profile gives the module of every frame, and a stack only that of a frame without a name.
    const kept = module !== undefined && offset === undefined ? { module } : {};
    return found.map((it) => ({ ...it, ...kept, ...(it.line === undefined && { origin }) }));
  }

  /** By the symbol table alone. */
  symbolOf(name: CodeName): CodeName {
    const { buildId, module: moduleName = "", inModule } = name;
    const module = buildId !== undefined && inModule !== undefined && this.#moduleOf(buildId);
    return (module ? ifReadable(() => symbolIn(module, moduleName, inModule)) : undefined) ?? name;
  }

  /** For a pointer that went by its module and its address there. */
  pointerSymbolAt({ buildId, address }: CodeOrigin, moduleName: string): string {
    const module = this.#moduleOf(buildId);
    const symbol =
      module?.symbols().containing(address) && ifReadable(() => pointerSymbolIn(module, "", address, true));
    return symbol ?? `${moduleName}+${hex(address)}`;
  }

  close(): void {
    for (const module of this.#modules.values()) module?.close();
    this.#modules.clear();
  }

  #moduleOf(buildId: string): ObjectFile | null {
    return cached(this.#modules, buildId, () => {
      const places = { directories: this.directories };
      const file = findByBuildId(buildId, places);
      return file ? new ObjectFile(file, { places }) : null;
    });
  }
}
