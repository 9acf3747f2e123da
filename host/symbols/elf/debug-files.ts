// Finds the file that holds a module's debug information. None is accepted unless its build id or checksum matches.

import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { crc32 } from "node:zlib";
import { roundUp } from "../../model/address.js";
import { fetchDebugFile } from "./debuginfod.js";
import { ElfFile, tryOpen } from "./elf-file.js";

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

function homeOf(file: ElfFile): string {
  return dirname(existsSync(file.path) ? realpathSync(file.path) : file.path);
}

function firstAccepted(paths: readonly string[], accept: (file: ElfFile) => boolean): ElfFile | undefined {
  for (const path of new Set(paths)) {
    const file = existsSync(path) ? tryOpen(() => ElfFile.open(path)) : undefined;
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
  const [id, link, home, own] = [file.buildId(), readDebugLink(file), homeOf(file), basename(file.path)];
  const directories = [
    ...search.directories.flatMap((it) => [it, join(it, home)]),
    ...inEveryRoot([home, join(home, ".debug"), join(SYSTEM_DIRECTORY, home)], search),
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
    ...inEveryRoot([isAbsolute(name) ? name : join(homeOf(debugFile), name)], search),
    ...pathsByBuildId(id, search),
    ...search.directories.flatMap((it) => [join(it, name.replace(SYSTEM_DIRECTORY, "")), join(it, basename(name))]),
  ];
  return firstAccepted(paths, (it) => it.buildId() === id) ?? findRemoteDebugFile(id);
}
