import { contains, type LiveAddress } from "../model/address.js";
import type { Location, SourcePosition } from "../model/location.js";
import { ElfFile } from "./elf/elf-file.js";
import { unknownModule } from "./errors.js";
import { Module } from "./module.js";
import { matchesModule, NamePattern } from "./names/patterns.js";
import type { Image } from "./process/image.js";
import { LiveMemory } from "./process/live-memory.js";
import { type MappedFile, openMappedFiles } from "./process/mapped-files.js";
import { ThreadLocals } from "./process/thread-locals.js";
import { positionsIn, resolveAddress } from "./resolve/addresses.js";
import { findStarts } from "./resolve/function-search.js";
import { positionOfStart, resolveFunction, sizeOfStart } from "./resolve/functions.js";
import { resolveLines } from "./resolve/lines.js";
import type { Site } from "./site.js";

export interface ProgramOptions {
  readonly debugDirectories?: readonly string[];
  /** Runs an IFUNC resolver in the process. Used only where no relocated slot gives the answer. */
  readonly callResolver?: (resolver: LiveAddress) => LiveAddress;
  /** Work on a module that will probably have sites, for the time in which other threads inflate its DWARF. */
  readonly whileInflating?: (module: Module) => void;
}

export interface ListedFunction {
  readonly name: string;
  readonly module: string;
  readonly address: LiveAddress;
  readonly size: number;
  readonly file?: string;
  readonly line?: number;
}

/** A program and the libraries that it has loaded. Scopes and types load lazily, so they need it to be open. */
export class Program {
  /** The program first. */
  readonly modules: readonly Module[];
  readonly image: Image;

  private constructor(files: readonly MappedFile[], memory: LiveMemory, options: ProgramOptions, pid?: number) {
    const search = {
      directories: options.debugDirectories ?? [],
      root: pid === undefined ? undefined : `/proc/${pid}/root`,
    };
    this.modules = files.map(({ file, bias }) => new Module(file, bias, search, options.whileInflating));
    const threadLocals = new ThreadLocals(this.modules, memory, pid !== undefined);
    this.image = { modules: this.modules, memory, threadLocals, callResolver: options.callResolver };
  }

  static ofProcess(pid: number, options: ProgramOptions = {}): Program {
    const memory = new LiveMemory(pid);
    try {
      return new Program(openMappedFiles(pid, memory), memory, options, pid);
    } catch (error) {
      memory.close();
      throw error;
    }
  }

  static ofFile(path: string, options: ProgramOptions = {}): Program {
    return new Program([{ file: ElfFile.openLoadable(path), bias: 0n }], new LiveMemory(undefined), options);
  }

  /** As a process had them loaded, the program first. */
  static ofFiles(files: readonly { readonly path: string; readonly bias: bigint }[]): Program {
    const opened = files.map(({ path, bias }) => ({ file: ElfFile.openLoadable(path), bias }));
    return new Program(opened, new LiveMemory(undefined), {});
  }

  moduleAt(address: LiveAddress): Module | undefined {
    return this.modules.find((it) => contains(it.range, address));
  }

  /** Never empty: a location that matches nothing is an error. */
  resolve(location: Location, among = this.modules): Site[] {
    const modules = this.modulesMatching(location.module, among);
    switch (location.kind) {
      case "function":
      case "offset":
        return resolveFunction(this.image, modules, location);
      case "line":
      case "everyLine":
        return resolveLines(this.image, modules, { ...location, file: location.file || this.#fileOfMain() });
      case "address":
        return [resolveAddress(this.image, modules, location.address)];
    }
  }

  /** Each out-of-line copy, and the first copy of a function that is inlined everywhere. An IFUNC is its resolver. */
  functions(pattern = "*"): ListedFunction[] {
    const [, module, name = pattern] = /^(.+?)(?<!operator|\[)!(.*)$/.exec(pattern) ?? [];
    const starts = this.modulesMatching(module).flatMap((it) =>
      findStarts(this.image, it, new NamePattern(name || "*")),
    );
    const listed = starts
      .filter((it) => !it.copy?.caller)
      .map((start) => ({ start, position: positionOfStart(start) }));
    const keyOf = (it: SourcePosition): string => `${it.function} ${it.file} ${it.line}`;
    const seen = new Set(listed.map((it) => keyOf(it.position)));
    for (const start of starts.filter((it) => it.copy?.caller)) {
      const position = positionOfStart(start);
      if (!seen.has(keyOf(position))) listed.push({ start, position });
      seen.add(keyOf(position));
    }
    return listed.map(({ start, position: { function: name = "", file, line } }) => ({
      name,
      module: start.module.name,
      address: start.module.live(start.point.address),
      size: sizeOfStart(start),
      ...(file !== undefined && { file, line }),
    }));
  }

  /** Inlined functions first, each outer one at the line of its call. Empty where nothing is known. */
  positionsAt(address: LiveAddress): SourcePosition[] {
    const module = this.moduleAt(address);
    return module ? positionsIn(module, Number(address - module.bias)) : [];
  }

  close(): void {
    for (const module of this.modules) module.close();
    this.image.memory.close();
  }

  /** What GDB means by a line without a file. */
  #fileOfMain(): string {
    return this.resolve({ kind: "function", name: "main" })[0]?.position.file ?? "main's file";
  }

  modulesMatching(pattern: string | undefined, among = this.modules): readonly Module[] {
    if (pattern === undefined) return among;
    const matching = among.filter((it) => matchesModule(pattern, it.path, it.soname));
    if (matching.length > 0) return matching;
    const names = among.map((it) => it.name);
    throw unknownModule(pattern, names);
  }
}
