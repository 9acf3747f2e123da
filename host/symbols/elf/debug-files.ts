// Finds the file that holds a module's debug information. None is accepted unless its build id or checksum matches.

import { spawnSync } from "node:child_process";
import { closeSync, existsSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { crc32 } from "node:zlib";
import { roundUp } from "../../model/address.js";
import { once } from "../../model/memo.js";
import { ifReadable } from "../errors.js";
import { loadLibrary, NULL, type Pointer } from "../native.js";
import { ElfFile } from "./elf-file.js";

const SYSTEM_DIRECTORY = "/usr/lib/debug";

export interface DebugSearch {
  readonly directories: readonly string[];
  /** The root directory as the process sees it, where that is not ours. */
  root?: string | undefined;
}

function hasDwarf(file: ElfFile): boolean {
  return file.section(".debug_info") !== undefined;
}

function inEveryRoot(paths: readonly string[], { root }: DebugSearch): string[] {
  return root === undefined ? [...paths] : paths.flatMap((it) => [it, root + it]);
}

function pathsByBuildId(id: string | undefined, search: DebugSearch): string[] {
  if (id === undefined) return [];
  const directories = [...search.directories, ...inEveryRoot([SYSTEM_DIRECTORY], search)];
  return directories.map((it) => join(it, ".build-id", id.slice(0, 2), `${id.slice(2)}.debug`));
}

function directoryOf(file: ElfFile): string {
  return dirname(existsSync(file.path) ? realpathSync(file.path) : file.path);
}

function firstAccepted(paths: readonly string[], accept: (file: ElfFile) => boolean): ElfFile | undefined {
  for (const path of new Set(paths)) {
    const file = existsSync(path) ? ifReadable(() => ElfFile.open(path)) : undefined;
    if (file && accept(file)) return file;
    file?.close();
  }
  return undefined;
}

function readDebugLink(file: ElfFile): { name: string; checksum: number } | undefined {
  const section = file.section(".gnu_debuglink");
  if (!section) return undefined;
  const link = file.contents(section);
  return { name: link.string(), checksum: link.at(roundUp(link.position, 4)).u32() };
}

/** The module's own file where that has DWARF, and otherwise a separate one on this machine. */
export function findLocalDebugFile(file: ElfFile, search: DebugSearch): ElfFile | undefined {
  if (hasDwarf(file)) return file;
  const [id, link, beside, own] = [file.buildId(), readDebugLink(file), directoryOf(file), basename(file.path)];
  const directories = [
    ...search.directories.flatMap((it) => [it, join(it, beside)]),
    ...inEveryRoot([beside, join(beside, ".debug"), join(SYSTEM_DIRECTORY, beside)], search),
  ];
  const names = [...(link ? [link.name] : []), `${own}.debug`];
  const byName = directories.flatMap((directory) => names.map((name) => join(directory, name)));
  const unstripped = search.directories.map((it) => join(it, own));
  return firstAccepted([...pathsByBuildId(id, search), ...byName, ...unstripped], (candidate) => {
    if (!hasDwarf(candidate)) return false;
    if (id !== undefined) return candidate.buildId() === id;
    return link !== undefined && crc32(candidate.read(0, candidate.size).bytes) === link.checksum;
  });
}

export function findRemoteDebugFile(id: string | undefined): ElfFile | undefined {
  const path = id === undefined ? undefined : fetchDebugFile(id);
  return path === undefined ? undefined : firstAccepted([path], (it) => it.buildId() === id);
}

/** The file to which dwz moved what `debugFile` shares with others. */
export function findSupplement(debugFile: ElfFile, search: DebugSearch): ElfFile | undefined {
  const section = debugFile.section(".gnu_debugaltlink");
  if (!section) return undefined;
  const link = debugFile.contents(section);
  const name = link.string();
  const id = link.bytes.subarray(link.position).toString("hex");
  const paths = [
    ...inEveryRoot([isAbsolute(name) ? name : join(directoryOf(debugFile), name)], search),
    ...pathsByBuildId(id, search),
    ...search.directories.flatMap((it) => [join(it, name.replace(SYSTEM_DIRECTORY, "")), join(it, basename(name))]),
  ];
  return firstAccepted(paths, (it) => it.buildId() === id) ?? findRemoteDebugFile(id);
}

// Asks the servers in DEBUGINFOD_URLS through libdebuginfod, as libdw does, so its cache and settings apply.

/** Says that the build id is given as hexadecimal text. */
const HEX_BUILD_ID = 0;

interface Client {
  begin(): Pointer;
  end(client: Pointer): void;
  find(client: Pointer, id: string, length: number, path: Pointer): number;
}

const client = once((): Client => {
  const library = loadLibrary("libdebuginfod.so.1", "libdebuginfod1");
  return {
    begin: library.func("uintptr_t debuginfod_begin()"),
    end: library.func("void debuginfod_end(uintptr_t)"),
    find: library.func("int debuginfod_find_debuginfo(uintptr_t, const char *, int, uintptr_t)"),
  };
});

export function hasDebugServers(): boolean {
  return Boolean(process.env.DEBUGINFOD_URLS?.trim());
}

/** Gives the file's path in the cache. */
function fetchDebugFile(buildId: string): string | undefined {
  if (!hasDebugServers()) return undefined;
  const session = client().begin();
  if (session === NULL) return undefined;
  const descriptor = client().find(session, buildId, HEX_BUILD_ID, NULL);
  client().end(session);
  if (descriptor < 0) return undefined;
  const path = readlinkSync(`/proc/self/fd/${descriptor}`);
  closeSync(descriptor);
  return path;
}

/** Packages whose debug files are not in the `-dbgsym` package that Debian builds by itself. */
const EXCEPTIONS: readonly [RegExp, string][] = [
  [/^libc(6|-bin)$/, "libc6-dbg"],
  [/^(?:lib)?(python3\.\d+)(-minimal|-stdlib)?$/, "$1-dbg"],
  [/^(?:lib)?(lua5\.\d)(-0)?$/, "lib$1-0-dbg"],
];

/** The Debian package with the debug files for an installed program or library. */
export function debugPackageOf(path: string): string | undefined {
  if (!/^\/(usr|lib|bin|sbin|opt)/.test(path) || /[*?[\\]/.test(path)) return undefined;
  // dpkg knows some files by their names from before /usr was merged.
  const { stdout } = spawnSync("dpkg-query", ["--search", path, path.replace(/^\/usr\//, "/")], { encoding: "utf8" });
  const owner = /^([a-z0-9][a-z0-9.+-]+)(:\w+)?: \//m.exec(stdout ?? "")?.[1];
  if (owner === undefined) return undefined;
  const exception = EXCEPTIONS.find(([pattern]) => pattern.test(owner));
  return exception ? owner.replace(...exception) : `${owner}-dbgsym (from Debian's debug archive)`;
}
