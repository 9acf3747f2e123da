import { basename } from "node:path";
import { liveAddress, type LiveAddress, PAGE_SIZE, type Range, roundUp } from "../model/address.js";
import type { CodeImage } from "../model/code-image.js";
import { once } from "../model/memo.js";
import { debugPackageOf } from "./debug-package.js";
import { CallFrames } from "./dwarf/call-frames.js";
import { DebugInfo } from "./dwarf/debug-info.js";
import { DwarfSession } from "./dwarf/session.js";
import { codeImageOf } from "./elf/code-image.js";
import { type DebugSearch, findLocalDebugFile, findRemoteDebugFile, findSupplement } from "./elf/debug-files.js";
import { hasDebugServers } from "./elf/debuginfod.js";
import { DynamicSection } from "./elf/dynamic.js";
import { type ElfFile, PT } from "./elf/elf-file.js";
import { readUnwoundFunctions } from "./elf/exception-tables.js";
import { codeIn, DATA, type ElfSymbol, mayHaveStaticSymbol, selectSymbols, SymbolTable } from "./elf/symbols.js";
import { debugInfoAdvice } from "./errors.js";
import { GoFunctions } from "./go/function-table.js";
import { holdsGo } from "./go/recognition.js";
import { TypeReader } from "./types/type-reader.js";

/** gcc writes a name in place where it is no longer than an offset to it, with its zero byte. */
const LONGEST_INLINE_NAME = 3;

/** A program or a library, at the place where it is loaded. */
export class Module {
  readonly name: string;
  /** As the process sees it. */
  readonly path: string;
  readonly range: Range<LiveAddress>;
  readonly frames: CallFrames;
  /** In the order in which they were opened. */
  readonly #resources: { close(): void }[] = [];

  constructor(
    readonly file: ElfFile,
    readonly bias: bigint,
    private readonly search: DebugSearch,
    private readonly whileInflating?: (module: Module) => void,
  ) {
    this.#own(file);
    this.frames = this.#own(new CallFrames(file, () => this.debugInfo()?.session));
    this.path = file.path;
    this.name = basename(file.path);
    const start = Math.min(...file.loads.map((it) => it.start));
    const end = Math.max(...file.loads.map((it) => it.start + it.memorySize));
    this.range = { start: this.live(start - (start % PAGE_SIZE)), end: this.live(roundUp(end, PAGE_SIZE)) };
  }

  get buildId(): string | undefined {
    return this.file.buildId();
  }

  get interpreter(): string | undefined {
    const segment = this.file.segment(PT.interp);
    return segment && this.file.contents(segment).string();
  }

  get soname(): string | undefined {
    return this.dynamic().soname;
  }

  /** Whether it holds Go code, stripped or not. It may hold C as well. */
  get isGo(): boolean {
    return this.#isGo();
  }

  /** Whether the code at a file address is Go's, and not the C of cgo. Without Go's table, any of it may be. */
  isGoAt(address: number | bigint): boolean {
    if (!this.isGo) return false;
    const functions = this.goFunctions();
    return functions.all.length === 0 || functions.at(Number(address)) !== undefined;
  }

  readonly #isGo = once(() => holdsGo(this.file));

  /** Where `.eh_frame_hdr` is loaded. */
  get unwindIndex(): LiveAddress | undefined {
    const segment = this.file.segment(PT.ehFrame);
    return segment && this.live(segment.start);
  }

  /** A dynamic symbol that this module defines, in its default version. For an IFUNC, that is its resolver. */
  exported(name: string): LiveAddress | undefined {
    const symbol = this.dynamic().exported(name);
    return symbol && symbol.kind !== "threadLocal" ? this.live(symbol.start) : undefined;
  }

  live(address: number): LiveAddress {
    return liveAddress(BigInt(address) + this.bias);
  }

  readonly dynamic = once(() => new DynamicSection(this.file, this.file.sections().length > 0 ? 0 : Number(this.bias)));
  readonly unwound = once(() => readUnwoundFunctions(this.file));
  readonly goFunctions = once(() => new GoFunctions(this.file));
  readonly #ownCodeSymbols = once(() => selectSymbols(this.file, this.dynamic().symbols(), codeIn(this.file)));
  readonly code = once((): CodeImage =>
    codeImageOf(this.file, this.dynamic, this.#ownCodeSymbols, this.unwound, () => this.goFunctions().all),
  );
  /** Those of a separate debug file too. */
  readonly symbols = once((): SymbolTable => {
    const { file } = this;
    const separate = [this.#debugFile() ?? file].filter((it) => it !== file);
    const code = this.#ownCodeSymbols().concat(...separate.map((it) => selectSymbols(it, [], codeIn(file))));
    const data = (): ElfSymbol[] =>
      selectSymbols(file, this.dynamic().symbols(), DATA).concat(...separate.map((it) => selectSymbols(it, [], DATA)));
    return new SymbolTable(code, data);
  });

  readonly #localDebugFile = once(() => this.#own(findLocalDebugFile(this.file, this.search)));
  readonly #debugFile = once(() => this.#localDebugFile() ?? this.#own(findRemoteDebugFile(this.buildId)));

  readonly #supplement = once(() => {
    const debugFile = this.#debugFile();
    return debugFile && this.#own(findSupplement(debugFile, this.search));
  });

  /** Asking for `symbols` or `debugInfo` would ask a debuginfod server. */
  get needsDownload(): boolean {
    return hasDebugServers() && this.#localDebugFile() === undefined;
  }

  readonly debugInfo = once((): DebugInfo | undefined => {
    const debugFile = this.#debugFile();
    if (!debugFile) return undefined;
    const session = new DwarfSession(debugFile, this.#supplement(), (address) => this.file.isCode(address));
    return new DebugInfo(this.#own(session));
  });

  /** For one who is about to ask for `debugInfo`, and for the symbols of what it finds. */
  readonly prepareDebugInfo = once((): void => {
    const files = [this.#debugFile(), this.#supplement()];
    for (const file of files) file?.inflations.begin(file.debugSections);
    this.symbols();
    if (files.some((file) => file?.inflations.isLong)) this.whileInflating?.(this);
  });

  readonly types = once(() => new TypeReader(() => this.debugInfo()?.session.allUnits() ?? []));

  /** False where the debug information surely lacks a name. This is much cheaper than loading it. */
  mayName(name: string): boolean {
    // A short name is stored in its entry, and a split unit has its names in a file of its own.
    const tables = this.#debugSections(".debug_str");
    const texts = [`${name}\0`, `${name}<`, ".dwo\0"];
    if (name.length <= LONGEST_INLINE_NAME || tables.every((it) => it.length === 0)) return tables.length > 0;
    return tables.some((table) => texts.some((it) => table.includes(it)));
  }

  /** False where no symbol has this text in its name. This is much cheaper than reading them. */
  mayHaveSymbol(fragment: string): boolean {
    const files = new Set([this.file, this.#debugFile() ?? this.file]);
    return this.dynamic().mayHaveSymbol(fragment) || [...files].some((it) => mayHaveStaticSymbol(it, fragment));
  }

  /** As `mayName`, for the name of a source file, without its directory. */
  mayNameFile(name: string): boolean {
    const holds = (section: string): boolean => this.#debugSections(section).some((it) => it.includes(`${name}\0`));
    return [".debug_line_str", ".debug_str", ".debug_line"].some(holds);
  }

  /** What would bring debug information to a module that has none. */
  readonly debugInfoAdvice = once(() => debugInfoAdvice(this.name, debugPackageOf(this.path)));

  close(): void {
    for (const resource of this.#resources.splice(0).reverse()) resource.close();
  }

  #debugSections(name: string): Buffer[] {
    this.file.assertOpen();
    return [this.#debugFile(), this.#supplement()].flatMap((file) =>
      file ? [file.inflations.contents(file.section(name))] : [],
    );
  }

  #own<T extends { close(): void } | undefined>(resource: T): T {
    if (resource && !this.#resources.includes(resource)) this.#resources.push(resource);
    return resource;
  }
}
