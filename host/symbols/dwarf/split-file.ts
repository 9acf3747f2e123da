// A `.dwo` file, or a `.dwp` package of them. libdw is not left to open these: 0.188 reads no package, looks
// only where the compiler left a file or beside the program, and reads only the first of the sections that gcc
// writes for type units.

import { cached, groupBy } from "../../model/memo.js";
import { ByteReader } from "../byte-reader.js";
import { ElfFile } from "../elf/elf-file.js";
import { SectionImages, type Sections } from "../elf/section-images.js";
import { NULL, type Pointer } from "../native.js";
import { DWARF_C_READ, libdw } from "./libdw.js";
import { CONTRIBUTED, readMembers } from "./package-index.js";

const STRINGS = ".debug_str";

export class SplitFile {
  readonly #images: SectionImages;
  /** For a package: which image has the unit of each id. */
  readonly #imageOf: ReadonlyMap<bigint, number> | undefined;
  readonly #opened = new Map<number, Pointer>();

  /** Keeps no descriptor, since a program may have thousands of these files. */
  static open(path: string): SplitFile {
    const file = ElfFile.open(path);
    try {
      return new SplitFile(file);
    } finally {
      file.close();
    }
  }

  private constructor(file: ElfFile) {
    file.inflations.begin(file.debugSections);
    const byName = groupBy(file.debugSections, ({ name }) => name);
    const contents = (name: string): Buffer[] => byName.get(name)?.map((it) => file.inflations.contents(it)) ?? [];
    const whole: Sections = new Map(CONTRIBUTED.map((name) => [name, contents(`${name}.dwo`)]));
    const reader = ([bytes = Buffer.alloc(0)]: readonly Buffer[]): ByteReader => new ByteReader(bytes, file.path);
    const members = readMembers(reader(contents(".debug_cu_index")), reader(contents(".debug_tu_index")));
    const parts = members.map((member): Sections => {
      const piecesOf = (name: string): Buffer[] =>
        member.piecesOf(name).map(({ start, end }) =>
          reader(whole.get(name)!)
            .at(start)
            .take(end - start),
        );
      return new Map(CONTRIBUTED.map((name) => [name, piecesOf(name)]));
    });
    const isPackage = byName.has(".debug_cu_index");
    if (isPackage) this.#imageOf = new Map(members.flatMap(({ ids }, image) => ids.map((id) => [id, image])));
    this.#images = new SectionImages(isPackage ? parts : [whole], new Map([[STRINGS, contents(`${STRINGS}.dwo`)]]));
  }

  /** The `Dwarf` in which to look for a unit by its id, or for a type unit by its signature. May be NULL. */
  dwarfFor(id: bigint): Pointer {
    const image = this.#imageOf ? this.#imageOf.get(id) : 0;
    if (image === undefined) return NULL;
    return cached(this.#opened, image, () => libdw().dwarf_begin_elf(this.#images.handles[image]!, DWARF_C_READ, NULL));
  }

  close(): void {
    for (const dwarf of this.#opened.values()) libdw().dwarf_end(dwarf);
    this.#images.close();
  }
}
