// Finds the very files that a process has mapped, whatever has happened to their names since.

import { fstatSync, mkdtempSync, openSync, readlinkSync, rmSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { liveAddress, PAGE_SIZE } from "../../model/address.js";
import { cached } from "../../model/memo.js";
import { type Mapping, readMappings } from "../../system/maps.js";
import { liveThreadOf, readLink } from "../../system/proc.js";
import type { DebugPlaces } from "../elf/debug-files.js";
import { ElfFile, HEADER } from "../elf/elf-file.js";
import { cannotInspect, ifReadable, noProgram } from "../errors.js";
import { ObjectFile, type OpenOptions } from "../object-file.js";
import { inLoadOrder } from "./link-maps.js";
import { LiveMemory } from "./live-memory.js";

export interface MappedModule {
  readonly module: ObjectFile;
  readonly bias: bigint;
}

/** The processes of one machine. */
export interface Processes {
  /** As `loadedIn`. */
  modulesIn(pid: number, files: ObjectFiles): MappedModule[];
  memoryOf(pid: number): LiveMemory;
}

export const LOCAL_PROCESSES: Processes = {
  modulesIn(pid, files) {
    const tid = liveThreadOf(pid);
    const memory = new LiveMemory(tid);
    try {
      return files.loadedIn(tid, memory);
    } finally {
      memory.close();
    }
  },
  memoryOf: (pid) => new LiveMemory(liveThreadOf(pid)),
};

/** No part of the program, and unloaded without notice. */
const FRIDA_AGENT = "/memfd:frida-agent";

/** A build runs thousands of programs, and each open one holds descriptors and debug information. */
const MOST_UNUSED = 128;

/** The files that processes have loaded. Each is opened once, however many processes load it and wherever they do. */
export class ObjectFiles {
  /** By device, inode and path, those that were used last at the end. An open file keeps its inode. */
  readonly #open = new Map<string, { readonly module: ObjectFile; readonly places: DebugPlaces }>();
  readonly #fresh = new Map<string, ObjectFile>();
  readonly #kept = new Set<ObjectFile>();
  /** Those of the last `loadedIn`, until any is closed. */
  #lastLoaded: readonly ObjectFile[] = [];

  constructor(
    private readonly debugDirectories: readonly string[] = [],
    private readonly whileInflating?: (module: ObjectFile, others: readonly ObjectFile[]) => void,
  ) {}

  /** The program first, and then its libraries in the order of their loading. */
  loadedIn(pid: number, memory: LiveMemory): MappedModule[] {
    let mappings: Mapping[];
    let programPath: string;
    try {
      mappings = readMappings(pid);
      programPath = mappings.length === 0 ? "" : readlinkSync(`/proc/${pid}/exe`).replace(/ \(deleted\)$/, "");
    } catch (error) {
      throw cannotInspect(pid, error);
    }
    const found: MappedModule[] = [];
    const root = foreignRootOf(pid);
    for (const mapping of mappings) {
      const { device, inode, path } = mapping;
      const mayBeModule = inode !== 0n && (mapping.executable || path === programPath);
      if (!mayBeModule || path.startsWith(FRIDA_AGENT) || found.some((it) => holds(it, mapping))) continue;
      const parts = mappings.filter((it) => it.inode === inode && it.device === device);
      const copy = found.filter(({ module }) => module.path === path).length;
      const module = this.get(`${device} ${inode} ${path} ${copy}`, root, () => {
        const onDisk = openOnDisk(pid, mapping, parts, memory);
        const file = onDisk ?? copyFromMemory(mapping, parts, memory);
        return file && { file, copy, copiedWithBias: onDisk ? 0n : biasOf(file, mapping, parts) };
      });
      const bias = module && biasOf(module.file, mapping, parts);
      if (module && bias !== undefined) found.push({ module, bias });
    }
    const executed = found.find((it) => it.module.path === programPath);
    if (!executed) throw noProgram(pid);
    // What the kernel executed may be a loader, as in `ld.so ./program`.
    const program = [executed, ...found].find(({ module }) => isProgram(module)) ?? executed;
    this.#lastLoaded = found.map(({ module }) => module);
    const libraries = found.filter((it) => it !== program);
    return [program, ...inLoadOrder(program, libraries, memory)];
  }

  /** `root` is where a process that has the file, and is alive, has its root directory. */
  get(
    identity: string,
    root: string | undefined,
    open: () => (Omit<OpenOptions, "places"> & { file: ElfFile }) | undefined,
  ): ObjectFile | undefined {
    if (this.#open.get(identity)?.module.isOverwritten) this.#forget(identity);
    let known = this.#open.get(identity);
    const opened = known ? undefined : open();
    if (opened) {
      const places = { directories: this.debugDirectories };
      const whileInflating = (module: ObjectFile): void => this.whileInflating?.(module, this.#lastLoaded);
      known = {
        module: new ObjectFile(opened.file, { ...opened, places, whileInflating }),
        places,
      };
    }
    if (!known) return undefined;
    known.places.root = root;
    this.#open.delete(identity);
    this.#open.set(identity, known);
    return known.module;
  }

  /** One that `loadedIn` has given since the last `trim`. */
  withKey(key: string): ObjectFile {
    return [...this.#open.values()].findLast(({ module }) => module.key === key)!.module;
  }

  /** The one of that file name that was used last. */
  named(name: string): ObjectFile | undefined {
    return [...this.#open.values()].findLast(({ module }) => module.name === name)?.module;
  }

  /** As `withKey`, and it stays open until `close`. */
  keep(key: string): ObjectFile {
    const module = this.withKey(key);
    this.#kept.add(module);
    return module;
  }

  /** As `keep`, with nothing read yet, so that `release` can still free what planning read of the module. */
  keepAfresh(key: string): ObjectFile {
    const module = cached(this.#fresh, key, () => this.withKey(key).reopened());
    this.#kept.add(module);
    return module;
  }

  /** Closes those that were used longest ago, and none of the last `inUse`. */
  trim(inUse: number): void {
    for (const identity of [...this.#open.keys()].slice(0, -(inUse + MOST_UNUSED))) this.#forget(identity);
  }

  /** Frees all that has been read of the modules that `isDone` chooses. Nobody may still hold one of those. */
  release(isDone: (module: ObjectFile) => boolean): void {
    this.#lastLoaded = [];
    for (const [identity, { module, places }] of this.#open) {
      if (this.#kept.has(module) || !isDone(module)) continue;
      this.#open.set(identity, { module: module.reopened(), places });
      module.close();
    }
  }

  close(): void {
    for (const identity of this.#open.keys()) this.#forget(identity);
    for (const module of this.#kept) module.close();
  }

  #forget(identity: string): void {
    const { module } = this.#open.get(identity)!;
    this.#lastLoaded = [];
    this.#open.delete(identity);
    if (!this.#kept.has(module)) module.close();
  }
}

/** Undefined where it is ours. That is the usual case, and then debug files can be found after the process has gone. */
export function foreignRootOf(pid: number): string | undefined {
  const isOurs = (["ns/mnt", "root"] as const).every((link) => readLink(pid, link) === readLink(process.pid, link));
  return isOurs ? undefined : `/proc/${pid}/root`;
}

function isProgram(module: ObjectFile): boolean {
  return module.file.isFixed || module.dynamic().isOfProgram;
}

function holds({ module, bias }: MappedModule, mapping: Mapping): boolean {
  return module.file.loads.some((it) => it.start < mapping.end - bias && mapping.start - bias < it.end);
}

/** Undefined where no loader made the mapping: V8, for one, maps a piece of its own code a second time. */
function biasOf(file: ElfFile, mapping: Mapping, parts: readonly Mapping[]): bigint | undefined {
  const loads = file.loads.filter((it) => it.end > it.start);
  const isLoadedAt = (bias: bigint): boolean => {
    const absent = loads.filter((load) => {
      const address = BigInt(load.start) + bias;
      const part = parts.find((it) => it.start <= address && address < it.end);
      return !part || part.offset + address - part.start !== BigInt(load.offset);
    });
    // A program may have moved its code to anonymous memory, for huge pages.
    return absent.every((it) => it.executable);
  };
  return loads
    .filter((it) => it.executable === mapping.executable && it.offset + it.end - it.start > mapping.offset)
    .map((it) => mapping.start - mapping.offset - BigInt(it.start - it.offset))
    .find(isLoadedAt);
}

function openOnDisk(pid: number, mapping: Mapping, parts: readonly Mapping[], memory: LiveMemory): ElfFile | undefined {
  const { path, start, end } = mapping;
  // Only a privileged user may follow this link.
  const linked = ifReadable(() =>
    ElfFile.open(path, `/proc/${pid}/map_files/${start.toString(16)}-${end.toString(16)}`),
  );
  if (linked) return linked;
  for (const candidate of [`/proc/${pid}/root${path}`, path, `/proc/${pid}/exe`]) {
    const file = ifReadable(() => ElfFile.open(path, candidate));
    if (file && isMapped(file, mapping, parts, memory)) return file;
    file?.close();
  }
  return undefined;
}

/** Devices are not compared: on overlay and btrfs mounts, `stat` and the maps name different ones. */
function isMapped(file: ElfFile, mapping: Mapping, parts: readonly Mapping[], memory: LiveMemory): boolean {
  const sameInode = fstatSync(file.descriptor, { bigint: true }).ino === mapping.inode;
  const head = parts.find((it) => it.offset === 0n);
  const size = Math.min(PAGE_SIZE, file.loads[0]?.end ?? 0, file.size);
  const mapped = head && memory.read(head.start, size);
  if (!mapped?.length) return sameInode;
  const id = file.buildId();
  if (id !== undefined && mapped.includes(Buffer.from(id, "hex"))) return true;
  return sameInode && file.read(0, HEADER.size).bytes.equals(mapped.subarray(0, HEADER.size));
}

/** The loaded part of a deleted library still gives its exports, its unwind data and its build id. */
function copyFromMemory(mapping: Mapping, parts: readonly Mapping[], memory: LiveMemory): ElfFile | undefined {
  const head = parts.find((it) => it.offset === 0n);
  const header = head && memory.read(liveAddress(head.start), HEADER.size);
  if (header?.length !== HEADER.size || !header.includes("\x7fELF")) return undefined;
  const directory = mkdtempSync(join(tmpdir(), "tracepin-"));
  const descriptor = openSync(join(directory, "image"), "w+");
  rmSync(directory, { recursive: true });
  for (const part of parts.filter((it) => it.readable)) {
    const bytes = memory.read(part.start, Number(part.end - part.start));
    writeSync(descriptor, bytes, 0, bytes.length, Number(part.offset));
  }
  // Section headers are not loaded, so the copy must claim none.
  header.writeBigUInt64LE(0n, HEADER.sectionTable);
  header.fill(0, HEADER.sectionCount);
  writeSync(descriptor, header, 0, header.length, 0);
  return ifReadable(() => new ElfFile(mapping.path, descriptor));
}
