// The types that a Go interface may hold. Each has a descriptor in the program, to which its DWARF entry leads.

import { DESCRIPTOR, KIND_MASK } from "../../model/go-descriptor.js";
import { cached, onceEach } from "../../model/memo.js";
import { AT } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { ObjectFile } from "../object-file.js";

export { DESCRIPTOR, KIND_MASK };

/** The name begins with a `*` that is not the type's. */
export const FLAG_EXTRA_STAR = 1 << 1;
/** An interface holds the value itself, and not its address. The bit is in `kind` before Go 1.26, and then in `flags`. */
const DIRECT = 1 << 5;

/** `go:itab.*os.File,io.Reader`, with a dot for the colon before Go 1.20. */
const ITAB = /^go[:.]itab\.(.+),((?:[^,[\]{}]|\[.*\]|\{.*\})+)$/;

// prettier-ignore
const STANDARD_PACKAGES = new Set([
  "archive", "bufio", "bytes", "cmp", "compress", "container", "context", "crypto", "database", "debug", "embed",
  "encoding", "errors", "expvar", "flag", "fmt", "go", "hash", "html", "image", "index", "internal", "io", "iter", "log",
  "maps", "math", "mime", "net", "os", "path", "plugin", "reflect", "regexp", "runtime", "slices", "sort", "strconv",
  "strings", "sync", "syscall", "testing", "text", "time", "unicode", "unique", "unsafe", "vendor", "weak",
]);

/** A named type, or a pointer, slice or map of one. The compiler's own types have other names. */
const NAMED = /^(?:\*|\[\]|map\[\w+\])*([\w./~%-]+)\.[\p{L}_][\p{L}\p{N}_·]*(?:\[.*\])?$/u;

export type Author = "main" | "module" | "library";

export function authorOf(name: string): Author {
  const [, path] = NAMED.exec(name) ?? [];
  if (path === undefined || /^(noalg|map|go\.shape)\b/.test(path) || STANDARD_PACKAGES.has(path.split("/", 1)[0]!))
    return "library";
  return path === "main" ? "main" : "module";
}

export interface GoType {
  readonly name: string;
  readonly die: Die;
  /** Of its descriptor, in the file. */
  readonly address: number;
}

export class GoTypes {
  /** Where the descriptors lie. Those that `reflect` makes are elsewhere. */
  readonly span: { readonly start: number; readonly end: number };
  readonly byName = new Map<string, GoType>();
  readonly #implementers = new Map<string, string[]>();

  constructor(private readonly module: ObjectFile) {
    const symbols = module.symbols();
    const [start = 0, end = 0] = ["runtime.types", "runtime.etypes"].map((it) => symbols.data(it)[0]?.start);
    this.span = { start, end };
    for (const { name } of symbols.dataNamed((it) => ITAB.test(it))) {
      const [, concrete, held] = ITAB.exec(name)!;
      cached(this.#implementers, held!, () => []).push(concrete!);
    }
    // The linker gathers all types in a unit of the runtime.
    const units =
      module
        .debugInfo()
        ?.session.allUnits()
        .filter(({ root }) => root.name === "runtime") ?? [];
    for (const die of units.flatMap(({ root }) => root.children())) {
      const [offset, name] = [die.address(AT.goRuntimeType), die.name];
      // In older releases it is an address.
      if (offset && name && start)
        this.byName.set(name, { name, die, address: offset < start ? start + offset : offset });
    }
  }

  /** Those that the program converts to the interface. An assertion may find others. */
  implementersOf(name: string): GoType[] {
    return this.#implementers.get(name)?.flatMap((it) => this.byName.get(it) ?? []) ?? [];
  }

  hashOf({ address }: GoType): number {
    return this.module.file.readAt(address + DESCRIPTOR.hash, Uint32Array.BYTES_PER_ELEMENT).u32();
  }

  kindOf(type: GoType): number {
    return this.#byte(type, DESCRIPTOR.kind) & KIND_MASK;
  }

  isDirect(type: GoType): boolean {
    return ((this.#byte(type, DESCRIPTOR.kind) | this.#byte(type, DESCRIPTOR.flags)) & DIRECT) !== 0;
  }

  #byte({ address }: GoType, offset: number): number {
    return this.module.file.readAt(address + offset, 1).u8();
  }
}

export const goTypesOf = onceEach((module: ObjectFile) => new GoTypes(module));
