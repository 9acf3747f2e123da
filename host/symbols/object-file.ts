import { type BigIntStats, fstatSync } from "node:fs";
import { basename } from "node:path";
import { liveAddress, PAGE_SIZE, roundUp } from "../model/address.js";
import type { CodeImage } from "../model/code-image.js";
import { once } from "../model/memo.js";
import type { CopiedFrames, LoadedModule } from "../model/plan.js";
import { constant, plus, type Term } from "../model/term.js";
import { remembered } from "../system/cache.js";
import { progress } from "../system/progress.js";
import { ByteReader } from "./byte-reader.js";
import { ConsultedFiles } from "./consulted-files.js";
import { CallFrames } from "./dwarf/call-frames.js";
import { copyDebugFrames } from "./dwarf/debug-frame.js";
import { DebugInfo } from "./dwarf/debug-info.js";
import { MacroTables } from "./dwarf/macro-table.js";
import { DwarfSession } from "./dwarf/session.js";
import { codeImageOf } from "./elf/code-image.js";
import {
  debugPackageOf,
  type DebugPlaces,
  type DebugSearch,
  describeMissing,
  findLocalDebugFile,
  findRemoteDebugFile,
  findSupplement,
  findSymbolFile,
  hasDebugServers,
  readSupplementLink,
  splitPathsOf,
} from "./elf/debug-files.js";
import { DynamicSection } from "./elf/dynamic.js";
import { ElfFile, PT } from "./elf/elf-file.js";
import { readUnwoundFunctions } from "./elf/exception-tables.js";
import { openMiniDebugInfo } from "./elf/mini-debug-info.js";
import {
  codeIn,
  DATA,
  type ElfSymbol,
  hasStaticSymbols,
  mayHaveStaticSymbol,
  selectSymbols,
  staticSymbolsOf,
} from "./elf/symbols.js";
import { sourceOf, SymbolTable } from "./elf/symbol-table.js";
import { debugInfoAdvice, ifReadable, standardSupplementAdvice, supplementAdvice } from "./errors.js";
import { GoFunctions, holdsGo } from "./go/function-table.js";
import { type Span, spanAt } from "./span.js";
import { TypeReader } from "./types/type-reader.js";

/** gcc writes a name in place where it is no longer than an offset to it, with its zero byte. */
const LONGEST_INLINE_NAME = 3;
/** With `-gsplit-dwarf=single`, a split unit stays in its object file. */
const SPLIT_FILE_ENDINGS = [".dwo\0", ".o\0"];

export interface OpenOptions {
  readonly places: DebugPlaces;
  /** Work on a module that will probably have sites, for the time in which other threads inflate its DWARF. */
  readonly whileInflating?: ((module: ObjectFile) => void) | undefined;
  /** A process may load one file more than once, by dlmopen. This counts the earlier times. */
  readonly copy?: number;
  /** Of a file that was copied from memory, where the loader has added this to some of its addresses. */
  readonly copiedWithBias?: bigint | undefined;
}

/** A program or a library as its files describe it. It has no load address, so it serves every process that loads it. */
export class ObjectFile {
  readonly key: string;
  readonly name: string;
  /** As the process sees it. */
  readonly path: string;
  /** The pages that it takes. */
  readonly span: Span;
  readonly frames: CallFrames;
  readonly loadBias: Term;
  readonly consulted = new ConsultedFiles();
  readonly #search: DebugSearch;
  readonly #status: BigIntStats;
  /** In the order in which they were opened. */
  readonly #resources: { close(): void }[] = [];
  #debugInfo: DebugInfo | undefined;

  constructor(
    readonly file: ElfFile,
    readonly options: OpenOptions,
    status = fstatSync(file.descriptor, { bigint: true }),
  ) {
    this.#search = { places: options.places, consulted: this.consulted };
    this.#own(file);
    this.frames = this.#own(new CallFrames(file, () => this.debugInfo()?.session));
    this.path = file.path;
    this.name = basename(file.path);
    const start = Math.min(...file.loads.map((it) => it.start));
    const end = Math.max(...file.loads.map((it) => it.start + it.memorySize));
    this.span = { start: start - (start % PAGE_SIZE), end: roundUp(end, PAGE_SIZE) };
    // A build id and an mtime can be copied, but only the kernel sets a ctime.
    const { ino, size, ctimeNs } = (this.#status = status);
    this.key = [file.path, ino, this.buildId, size, ctimeNs, options.copy ?? 0].join(" ");
    this.loadBias = file.isFixed ? constant(0) : { op: "loadBias", module: this.key };
  }

  /** The same module, under the same key, with nothing read yet. */
  reopened(): ObjectFile {
    return new ObjectFile(this.file.reopened(), this.options, this.#status);
  }

  /** Its debug files may be out of reach once its process has gone. */
  get hasForeignRoot(): boolean {
    return this.options.places.root !== undefined;
  }

  /** Whether `consulted` has every place where a debug file could appear, for any process. */
  get searchesUsualPlaces(): boolean {
    return !this.hasForeignRoot && this.options.places.directories.length === 0;
  }

  /** Whether another run would learn the same of it, while the files in `consulted` stay as they are. */
  get isRepeatable(): boolean {
    return this.consulted.isRepeatable && !this.#mayLackSections;
  }

  get #mayLackSections(): boolean {
    return this.#resources.some((it) => it instanceof ElfFile && it.inflations.hasFailed);
  }

  /** `cp` puts a new library into the old one's inode. Deleting changes the ctime too, and then ours is the last descriptor. */
  get isOverwritten(): boolean {
    const { nlink, ctimeNs, mtimeNs } = fstatSync(this.file.descriptor, { bigint: true });
    return nlink > 0 ? ctimeNs !== this.#status.ctimeNs : mtimeNs !== this.#status.mtimeNs;
  }

  loadedWith(bias: bigint): LoadedModule {
    const { key, name, path, buildId, span } = this;
    const range = { start: liveAddress(BigInt(span.start) + bias), end: liveAddress(BigInt(span.end) + bias) };
    return { key, inode: `${this.#status.dev} ${this.#status.ino}`, name, path, buildId, bias, range };
  }

  /** Where this address of the file is in a process. */
  addressTerm(address: number | bigint): Term {
    return plus(this.loadBias, address);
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

  /** A dynamic symbol that this module defines, in its default version. For an IFUNC, that is its resolver. */
  exported(name: string): number | undefined {
    const symbol = this.dynamic().exported(name);
    return symbol && symbol.kind !== "threadLocal" ? symbol.start : undefined;
  }

  readonly dynamic = once(() => new DynamicSection(this.file, Number(this.options.copiedWithBias ?? 0)));
  readonly unwound = once(() => readUnwoundFunctions(this.file));
  readonly goFunctions = once(() => new GoFunctions(this.file));
  readonly #ownCodeSymbols = once(() => selectSymbols(this.file, this.dynamic().symbols(), codeIn(this.file)));
  readonly code = once((): CodeImage =>
    codeImageOf(
      this.file,
      this.dynamic,
      this.#ownCodeSymbols,
      this.unwound,
      () => this.#otherFunctions,
      (subject, compute) => remembered([subject, ...this.#codeKey()], compute),
    ),
  );

  /** A stripped file's functions are known from its debug file too. */
  readonly #codeKey = once(() =>
    [this.file, hasStaticSymbols(this.file) ? undefined : this.#localDebugFile()].flatMap(
      (it) => it?.cacheKey("code") ?? [],
    ),
  );

  /** Functions that `.eh_frame` and the file's own symbols may not tell of. */
  get #otherFunctions(): readonly Span[] {
    if (this.isGo) return this.goFunctions().all;
    return (hasStaticSymbols(this.file) ? undefined : this.debugFrames()?.functions) ?? [];
  }

  /** Those of a separate debug file too. */
  readonly symbols = once((): SymbolTable => {
    const { file } = this;
    const separate = [this.#symbolFile()].filter((it) => it !== file);
    const statics = [file, ...separate].flatMap((it) => staticSymbolsOf(it) ?? []);
    const data = (): ElfSymbol[] =>
      selectSymbols(file, this.dynamic().symbols(), DATA).concat(...separate.map((it) => selectSymbols(it, [], DATA)));
    return new SymbolTable(
      [sourceOf(this.dynamic().symbols()), ...statics],
      codeIn(file),
      this.#symbolsKey("symbols"),
      data,
    );
  });

  /** The names of `symbols().code`, which are much sooner had from the cache. */
  symbolNames(): string[] {
    const [joined] = remembered(this.#symbolsKey("symbol names"), () => [
      this.symbols()
        .code.map((it) => it.name)
        .join("\0"),
    ]);
    return joined ? joined.split("\0") : [];
  }

  readonly #localDebugFile = once(() => this.#own(findLocalDebugFile(this.file, this.#search)));
  readonly #debugFile = once(
    () => this.#localDebugFile() ?? this.#own(findRemoteDebugFile(this.buildId, this.#search)),
  );

  /** The file that has the most of its symbols. */
  readonly #symbolFile = once(
    () =>
      this.#debugFile() ??
      this.#own(findSymbolFile(this.file, this.#search) ?? openMiniDebugInfo(this.file)) ??
      this.file,
  );

  readonly #supplement = once(() => {
    const debugFile = this.#debugFile();
    return debugFile && this.#own(findSupplement(debugFile, this.#search));
  });

  /** Why the debug file is not to be read. Any name, type or inlined function may be in dwz's file. */
  get #supplementAdvice(): string[] | undefined {
    const debugFile = this.#debugFile();
    // libdw follows DW_FORM_ref_sup4 into the file that holds the reference.
    if (debugFile?.section(".debug_sup")) return standardSupplementAdvice(this.name);
    const missing = debugFile && !this.#supplement() ? readSupplementLink(debugFile) : undefined;
    return missing && supplementAdvice(this.name, missing.name);
  }

  /** Asking for `symbols` or `debugInfo` would ask a debuginfod server. */
  get needsDownload(): boolean {
    return hasDebugServers() && this.#localDebugFile() === undefined;
  }

  readonly debugInfo = once((): DebugInfo | undefined => {
    const debugFile = this.#debugFile();
    if (!debugFile || this.#supplementAdvice) return undefined;
    const splitPaths = splitPathsOf(this.file, debugFile, this.#search);
    const session = new DwarfSession(
      debugFile,
      this.#supplement(),
      (address) => this.file.isCode(address),
      splitPaths,
      this.consulted,
    );
    const key = [debugFile, this.#supplement()].flatMap((it) => it?.cacheKey("DWARF") ?? []);
    return (this.#debugInfo = new DebugInfo(this.#own(session), this.name, this.#mayLackSections ? undefined : key));
  });

  /** What only `.debug_frame` says of its functions' frames. No debug file is downloaded for it. */
  readonly debugFrames = once((): CopiedFrames | undefined => {
    const debugFile = this.file.section(".debug_frame") ? this.file : this.#localDebugFile();
    const section = debugFile?.section(".debug_frame");
    if (!debugFile || !section) return undefined;
    const isWanted = ({ start, end }: Span): boolean =>
      end > start && this.file.isCode(start) && !spanAt(this.unwound(), start);
    return ifReadable(() =>
      copyDebugFrames(new ByteReader(debugFile.inflations.contents(section), debugFile.path), isWanted),
    );
  });

  /** Frees what has been read of the debug information. It is read again if it is asked for. */
  forgetEntries(): void {
    this.#debugInfo?.forgetEntries();
  }

  /** For one who is about to ask for `debugInfo`, and for the symbols of what it finds. */
  readonly prepareDebugInfo = once((): void => {
    const files = [this.#debugFile(), this.#supplement()];
    for (const file of files) file?.inflations.begin(file.debugSections);
    progress(`reading the debug information of ${this.name}`);
    this.symbols();
    if (files.some((file) => file?.inflations.isLong)) this.options.whileInflating?.(this);
  });

  readonly types = once(() => new TypeReader(() => this.debugInfo()?.session.allUnits() ?? []));

  readonly macros = once(() => {
    const reader = (name: string, position = 0): ByteReader =>
      new ByteReader(this.#debugSections(name)[1] ?? Buffer.alloc(0), this.path, position);
    return new MacroTables({ reader });
  });

  /** False where the debug information surely lacks a name. This is much cheaper than loading it. */
  mayName(name: string): boolean {
    // A short name is stored in its entry, and a split unit has its names in a file of its own.
    const tables = this.#debugSections(".debug_str");
    const texts = [`${name}\0`, `${name}<`, ...SPLIT_FILE_ENDINGS];
    if (name.length <= LONGEST_INLINE_NAME || tables.every((it) => it.length === 0)) return tables.length > 0;
    return tables.some((table) => texts.some((it) => table.includes(it)));
  }

  /** False where no symbol has this text in its name. This is much cheaper than reading them. */
  mayHaveSymbol(fragment: string): boolean {
    const files = new Set([this.file, this.#symbolFile()]);
    return this.dynamic().mayHaveSymbol(fragment) || [...files].some((it) => mayHaveStaticSymbol(it, fragment));
  }

  /** As `mayName`, for the name of a source file, without its directory. */
  mayNameFile(name: string): boolean {
    const holds = (section: string): boolean => this.#debugSections(section).some((it) => it.includes(`${name}\0`));
    return [".debug_line_str", ".debug_str", ".debug_line"].some(holds);
  }

  /** What would bring debug information to a module that has none. */
  readonly debugInfoAdvice = once(
    (): string[] =>
      this.#supplementAdvice ??
      debugInfoAdvice(this.name, debugPackageOf(this.path), describeMissing(this.file, this.#search)),
  );

  close(): void {
    for (const resource of this.#resources.splice(0).reverse()) resource.close();
  }

  #symbolsKey(subject: string): string[] {
    return [this.file, this.#symbolFile()].flatMap((it) => it.cacheKey(subject));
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
