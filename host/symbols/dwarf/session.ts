import { cached, once } from "../../model/memo.js";
import { ByteReader } from "../byte-reader.js";
import type { ConsultedFiles } from "../consulted-files.js";
import type { ElfFile } from "../elf/elf-file.js";
import { borrowContents, readSections, type Section } from "../elf/libelf.js";
import { damaged, ifReadable } from "../errors.js";
import { NULL, type Pointer } from "../native.js";
import type { Die } from "./die.js";
import { DIE, DWARF_C_READ, lastError, libdw, type DwarfScratch } from "./libdw.js";
import { SplitFile } from "./split-file.js";
import { Unit } from "./unit.js";

/** The sections of one file that libdw has open: a debug file, its dwz supplement, or what is left of a `.dwo`. */
export class DwarfSections {
  readonly #sections: readonly Section[];
  readonly #contents = new Map<string, Buffer>();

  constructor(
    readonly session: DwarfSession,
    readonly handle: Pointer,
  ) {
    this.#sections = readSections(libdw().dwarf_getelf(handle));
  }

  /** Reads libdw's own memory, so what is kept must be copied. An absent section is empty. */
  reader(name: string, position = 0): ByteReader {
    this.session.assertOpen();
    const bytes = cached(this.#contents, name, () => borrowContents(this.#sections.find((it) => it.name === name)));
    return new ByteReader(bytes, this.session.path, position);
  }
}

/** The DWARF of one module, as libdw has it open. */
export class DwarfSession {
  readonly path: string;
  readonly handle: Pointer;
  readonly #supplement: Pointer;
  readonly openUnits = new Map<Pointer, Unit>();
  readonly #sections = new Map<Pointer, DwarfSections>();
  readonly #splitFiles = new Map<string, SplitFile | undefined>();
  /** Those of them that have had a skeleton's unit. */
  readonly #usedSplitFiles = new Set<SplitFile>();
  readonly #unitsById = new Map<Pointer, Map<bigint, Unit>>();
  #open = true;

  /**
   * `isCode` tells real addresses from those that a linker leaves behind for discarded code. `splitPaths` gives the
   * files that may hold a skeleton's unit.
   */
  constructor(
    file: ElfFile,
    supplement: ElfFile | undefined,
    readonly isCode: (address: number) => boolean,
    private readonly splitPaths: (name: string, builtAs: string) => Iterable<string>,
    private readonly consulted: ConsultedFiles,
  ) {
    const api = libdw();
    this.path = file.path;
    for (const it of [file, supplement]) it?.inflations.begin(it.debugSections);
    this.handle = api.dwarf_begin_elf(file.inflations.elf(), DWARF_C_READ, NULL);
    if (this.handle === NULL) throw damaged(file.path, `its debug information cannot be read (${lastError()})`);
    this.#supplement = supplement ? api.dwarf_begin_elf(supplement.inflations.elf(), DWARF_C_READ, NULL) : NULL;
    if (this.#supplement !== NULL) api.dwarf_setalt(this.handle, this.#supplement);
  }

  /** The units of the file itself. A skeleton is replaced by its split unit, where that can be found. */
  readonly units = once((): Unit[] => this.#unitsOf(this.handle).map((it) => this.#splitUnitOf(it) ?? it));

  /** Adds the units that hold no code, and are in other files: what dwz shares, and the type units of split DWARF. */
  readonly allUnits = once((): Unit[] => {
    const splitFiles = this.units().flatMap((it) => (it.isSplit ? [it.sections().handle] : []));
    const others = [...splitFiles, this.#supplement].flatMap((it) => (it === NULL ? [] : this.#unitsOf(it)));
    return [...new Set([...this.units(), ...others])];
  });

  /** Its units depend on other files than its own and dwz's. Known once `units` has been called. */
  get hasSkeletons(): boolean {
    return this.#splitFiles.size > 0;
  }

  /** The type with this signature, from whichever part of a package has it. */
  packagedType(signature: bigint): Die | undefined {
    for (const file of this.#usedSplitFiles) {
      const type = this.#unitIn(file, signature)?.signedType;
      if (type) return type;
    }
    return undefined;
  }

  unit(handle: Pointer): Unit {
    return this.openUnits.get(handle) ?? cached(this.openUnits, handle, () => new Unit(this, handle));
  }

  sectionsOf(dwarf: Pointer): DwarfSections {
    return cached(this.#sections, dwarf, () => new DwarfSections(this, dwarf));
  }

  /** `likely` is the unit that the entry is most often in. */
  dieIn(scratch: DwarfScratch, likely: Unit): Die {
    // Opening a unit uses the scratch.
    const pointer = scratch.word(DIE.address);
    const handle = scratch.word(DIE.unit);
    return (handle === likely.handle ? likely : this.unit(handle)).die(pointer);
  }

  assertOpen(): void {
    if (!this.#open) throw new Error(`${this.path} was read after it was closed`);
  }

  close(): void {
    if (!this.#open) return;
    this.#open = false;
    libdw().dwarf_end(this.handle);
    libdw().dwarf_end(this.#supplement);
    for (const file of this.#splitFiles.values()) file?.close();
  }

  #splitUnitOf(skeleton: Unit): Unit | undefined {
    const { splitName } = skeleton;
    if (splitName === undefined) return undefined;
    for (const path of this.splitPaths(splitName, skeleton.splitFile!)) {
      const open = (): SplitFile | undefined => this.consulted.read(path, () => ifReadable(() => SplitFile.open(path)));
      const file = cached(this.#splitFiles, path, open);
      const unit = file && this.#unitIn(file, skeleton.id);
      if (!unit) continue;
      this.#usedSplitFiles.add(file);
      return unit.joinTo(skeleton);
    }
    return undefined;
  }

  #unitIn(file: SplitFile, id: bigint): Unit | undefined {
    const dwarf = file.dwarfFor(id);
    if (dwarf === NULL) return undefined;
    const units = (): Unit[] => ifReadable(() => this.#unitsOf(dwarf)) ?? [];
    return cached(this.#unitsById, dwarf, () => new Map(units().map((it) => [it.id, it]))).get(id);
  }

  #unitsOf(dwarf: Pointer): Unit[] {
    this.assertOpen();
    const { results, dwarf_get_units } = libdw();
    const units: Unit[] = [];
    for (;;) {
      const status = dwarf_get_units(dwarf, units.at(-1)?.handle ?? NULL, results[0].pointer, NULL, NULL, NULL, NULL);
      if (status < 0) throw damaged(this.path, `a unit of its debug information cannot be read (${lastError()})`);
      if (status > 0) return units;
      units.push(this.unit(results[0].word()));
    }
  }
}
