import type { LiveAddress } from "../model/address.js";
import type { Location, SourcePosition } from "../model/location.js";
import { ElfFile } from "./elf/elf-file.js";
import { unknownModule } from "./errors.js";
import { matchesModule, NamePattern } from "./names/patterns.js";
import { ObjectFile } from "./object-file.js";
import { Image } from "./process/image.js";
import { LiveMemory } from "./process/live-memory.js";
import { LOCAL_PROCESSES, ObjectFiles } from "./process/object-files.js";
import { positionsIn, resolveAddress } from "./resolve/addresses.js";
import { findStarts } from "./resolve/function-search.js";
import { positionOfStart, resolveFunction, sizeOfStart } from "./resolve/function-sites.js";
import { resolveLines } from "./resolve/lines.js";
import type { Site } from "./site.js";
import { TypeFiles } from "./type-files/type-files.js";

export interface ProgramOptions {
  readonly debugDirectories?: readonly string[];
  readonly types?: readonly string[] | undefined;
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
  readonly modules: readonly ObjectFile[];

  /** `files` are closed with it. */
  constructor(
    readonly image: Image,
    private readonly files: readonly { close(): void }[] = [],
  ) {
    this.modules = image.modules;
  }

  static ofProcess(
    pid: number,
    { debugDirectories, types = [] }: ProgramOptions = {},
    processes = LOCAL_PROCESSES,
  ): Program {
    const typeFiles = new TypeFiles(types, debugDirectories);
    const [files, memory] = [new ObjectFiles(debugDirectories), processes.memoryOf(pid)];
    try {
      return new Program(new Image(processes.modulesIn(pid, files), memory, undefined, typeFiles), [files, typeFiles]);
    } catch (error) {
      typeFiles.close();
      files.close();
      memory.close();
      throw error;
    }
  }

  static ofFile(path: string, options: ProgramOptions = {}): Program {
    return Program.ofFiles([{ path, bias: 0n }], options);
  }

  /** As a process had them loaded, the program first. */
  static ofFiles(files: readonly { path: string; bias: bigint }[], options: ProgramOptions = {}): Program {
    const places = { directories: options.debugDirectories ?? [] };
    const typeFiles = new TypeFiles(options.types ?? [], places.directories);
    const mapped = files.map(({ path, bias }) => ({
      module: new ObjectFile(ElfFile.openLoadable(path), { places }),
      bias,
    }));
    const image = new Image(mapped, new LiveMemory(undefined), undefined, typeFiles);
    return new Program(image, [...image.modules, typeFiles]);
  }

  moduleAt(address: LiveAddress): ObjectFile | undefined {
    return this.image.locate(address)?.module;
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
        return [resolveAddress(this.image, modules, location.address, location.isBare)];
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
      address: this.image.live(start.module, start.point.address),
      size: sizeOfStart(start),
      ...(file !== undefined && { file, line }),
    }));
  }

  /** Inlined functions first, each outer one at the line of its call. Empty where nothing is known. */
  positionsAt(address: LiveAddress): SourcePosition[] {
    const found = this.image.locate(address);
    return found ? positionsIn(found.module, found.address) : [];
  }

  close(): void {
    for (const file of this.files) file.close();
    this.image.memory.close();
  }

  /** What GDB means by a line without a file. */
  #fileOfMain(): string {
    return this.resolve({ kind: "function", name: "main" })[0]?.position.file ?? "main's file";
  }

  modulesMatching(pattern: string | undefined, among = this.modules): readonly ObjectFile[] {
    if (pattern === undefined) return among;
    const matching = among.filter((it) => matchesModule(pattern, it.path, it.soname));
    if (matching.length > 0) return matching;
    const names = among.map((it) => it.name);
    throw unknownModule(pattern, names);
  }
}
