import { contains, fileAddress, type LiveAddress } from "../model/address.js";
import type { Location, SiteKind, SourcePosition } from "../model/location.js";
import { missing, plus, register } from "../model/term.js";
import { ElfFile } from "./elf/elf-file.js";
import { damaged, debugInfoAdvice, notCode, unknownFile, unknownFunction, unknownModule, WHY } from "./errors.js";
import { Module } from "./module.js";
import { demangle, isColdPiece } from "./names/demangle.js";
import { matchesModule, NamePattern } from "./names/patterns.js";
import { parseName } from "./names/source-name.js";
import { LiveMemory } from "./process/live-memory.js";
import { openMappedFiles } from "./process/mapped-files.js";
import type { Site } from "./site.js";

export interface ProgramOptions {
  readonly debugDirectories?: readonly string[];
  /** Runs an IFUNC resolver in the process. Used only where no relocated slot gives the answer. */
  readonly callResolver?: (resolver: LiveAddress) => LiveAddress;
}

export interface ListedFunction {
  readonly name: string;
  readonly module: string;
  readonly address: LiveAddress;
  readonly size: number;
  readonly file?: string;
  readonly line?: number;
}

/** A program and the libraries that it has loaded. */
export class Program {
  private constructor(
    readonly modules: readonly Module[],
    readonly memory: LiveMemory,
    readonly options: ProgramOptions,
  ) {}

  static ofProcess(pid: number, options: ProgramOptions = {}): Program {
    const memory = new LiveMemory(pid);
    const modules = openMappedFiles(pid, memory).map(({ file, bias }) => new Module(file, bias));
    return new Program(modules, memory, options);
  }

  static ofFile(path: string, options: ProgramOptions = {}): Program {
    const file = ElfFile.open(path);
    if (file.loads.length === 0) throw damaged(path, "it has nothing to load");
    return new Program([new Module(file, 0n)], new LiveMemory(undefined), options);
  }

  moduleAt(address: LiveAddress): Module | undefined {
    return this.modules.find((it) => contains(it.range, address));
  }

  resolve(location: Location): Site[] {
    const modules = this.#modulesMatching(location.module);
    const names = modules.map((it) => it.name);
    if (location.kind === "line" || location.kind === "everyLine") throw unknownFile(location.file, names, [], []);
    if (location.kind === "address") {
      const live = modules.find((it) => it.file.isCode(Number(location.address - it.bias)));
      if (live) return [this.#site(live, Number(location.address - live.bias), "address")];
      if (modules[0]?.file.isCode(Number(location.address))) {
        return [this.#site(modules[0], Number(location.address), "address")];
      }
      throw notCode(location.address, names);
    }
    const offset = location.kind === "offset" ? Number(location.offset) : 0;
    const sites = modules.flatMap((module) =>
      this.#starts(module, location.name).map((it) => this.#site(module, it + offset, offset ? "address" : "call")),
    );
    if (sites.length === 0) throw unknownFunction(location.name, location.file, names, [], []);
    return sites;
  }

  functions(pattern = "*"): ListedFunction[] {
    return this.modules.flatMap((module) =>
      this.#starts(module, pattern).map((start) => ({
        name: this.positionsAt(module.live(start))[0]?.function ?? "",
        module: module.name,
        address: module.live(start),
        size: (module.symbols().containing(start)?.end ?? start) - start,
      })),
    );
  }

  positionsAt(address: LiveAddress): SourcePosition[] {
    const module = this.moduleAt(address);
    const symbol = module?.symbols().containing(Number(address - module.bias));
    return symbol ? [{ function: parseName(demangle(symbol.name)).qualified }] : [];
  }

  close(): void {
    for (const module of this.modules) module.close();
    this.memory.close();
  }

  #modulesMatching(pattern: string | undefined): readonly Module[] {
    if (pattern === undefined) return this.modules;
    const matching = this.modules.filter((it) => matchesModule(pattern, it.path, it.soname));
    if (matching.length > 0) return matching;
    throw unknownModule(
      pattern,
      this.modules.map((it) => it.name),
    );
  }

  #starts(module: Module, name: string): number[] {
    const pattern = new NamePattern(name);
    const symbols = module
      .symbols()
      .code.filter((it) => it.kind !== "indirect" && !isColdPiece(it.name) && pattern.matchesSymbol(it.name));
    return [...new Set(symbols.map((it) => it.start))];
  }

  #site(module: Module, address: number, kind: SiteKind): Site {
    const entry = module.symbols().containing(address)?.start;
    return {
      module,
      address: fileAddress(address),
      kind,
      position: this.positionsAt(module.live(address))[0] ?? {},
      functionEntry: () => (entry === undefined ? undefined : fileAddress(entry)),
      scope: () => ({
        pc: module.live(address),
        language: "other",
        atCall: entry === address,
        frameAddress: entry === address ? plus(register("rsp"), 8) : missing(WHY.noUnwindData),
        parameters: [],
        locals: [],
        debugInfoAdvice: debugInfoAdvice(module.name, undefined),
        global: () => undefined,
        type: () => undefined,
        errno: () => ({
          type: { kind: "integer", name: "int", size: 4, signed: true, role: "number" },
          place: { kind: "missing", why: WHY.noErrno },
        }),
      }),
    };
  }
}
