// Finds the file that holds a module's debug information. None is accepted unless its build id or checksum matches.

import { spawnSync } from "node:child_process";
import { closeSync, existsSync, fstatSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { crc32 } from "node:zlib";
import { roundUp } from "../../model/address.js";
import { once } from "../../model/memo.js";
import { identityOf } from "../../system/cache.js";
import { ConsultedFiles } from "../consulted-files.js";
import { ifReadable, type MissingDebugFile } from "../errors.js";
import { loadLibrary, NULL, type Pointer } from "../native.js";
import { contentsOf } from "./debug-directories.js";
import { ElfFile } from "./elf-file.js";
import { hasStaticSymbols } from "./symbols.js";

const SYSTEM_DIRECTORY = "/usr/lib/debug";

export interface DebugPlaces {
  /** Directories, or debug files themselves. */
  readonly directories: readonly string[];
  /** The root directory as the process sees it, where that is not ours. */
  root?: string | undefined;
}

/** The search for one module's files. */
export interface DebugSearch {
  readonly places: DebugPlaces;
  readonly consulted: ConsultedFiles;
}

function hasDwarf(file: ElfFile): boolean {
  return file.section(".debug_info") !== undefined;
}

function inEveryRoot(paths: readonly string[], { places: { root } }: DebugSearch): string[] {
  return root === undefined ? [...paths] : paths.flatMap((it) => [it, root + resolve(it)]);
}

function pathsByBuildId(id: string | undefined, search: DebugSearch): string[] {
  if (id === undefined) return [];
  const directories = [...search.places.directories, ...inEveryRoot([SYSTEM_DIRECTORY], search)];
  return directories.map((it) => join(it, ".build-id", id.slice(0, 2), `${id.slice(2)}.debug`));
}

function realPathOf(file: ElfFile): string {
  return existsSync(file.path) ? realpathSync(file.path) : file.path;
}

function directoryOf(file: ElfFile): string {
  return dirname(realPathOf(file));
}

function firstAccepted(
  paths: Iterable<string>,
  search: DebugSearch,
  accept: (file: ElfFile) => boolean,
): ElfFile | undefined {
  for (const path of paths) {
    const file = search.consulted.read(path, () => ifReadable(() => ElfFile.open(path)));
    if (file && ifReadable(() => accept(file))) return file;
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

/** Where a module's debug file would be, by its name or its build id. */
function expectedPaths(file: ElfFile, search: DebugSearch): string[] {
  const [link, beside, own] = [readDebugLink(file), directoryOf(file), basename(file.path)];
  const directories = [
    ...search.places.directories.flatMap((it) => [it, join(it, beside)]),
    ...inEveryRoot([beside, join(beside, ".debug"), join(SYSTEM_DIRECTORY, beside)], search),
  ];
  const names = [...(link ? [link.name] : []), `${own}.debug`];
  const byName = directories.flatMap((directory) => names.map((name) => join(directory, name)));
  const unstripped = search.places.directories.map((it) => join(it, own));
  const { given } = contentsOf(search.places.directories);
  return [...new Set([...given, ...pathsByBuildId(file.buildId(), search), ...byName, ...unstripped])];
}

function isOfSameBuild(file: ElfFile, candidate: ElfFile): boolean {
  if (file.buildId() !== undefined) return candidate.buildId() === file.buildId();
  const link = readDebugLink(file);
  return link !== undefined && crc32(candidate.read(0, candidate.size).bytes) === link.checksum;
}

function findSeparate(file: ElfFile, search: DebugSearch, serves: (file: ElfFile) => boolean): ElfFile | undefined {
  const accept = (candidate: ElfFile): boolean => serves(candidate) && isOfSameBuild(file, candidate);
  return (
    firstAccepted(expectedPaths(file, search), search, accept) ??
    firstAccepted(contentsOf(search.places.directories).withBuildId(file.buildId()), search, accept)
  );
}

/** The module's own file where that has DWARF, and otherwise a separate one on this machine. */
export function findLocalDebugFile(file: ElfFile, search: DebugSearch): ElfFile | undefined {
  return hasDwarf(file) ? file : findSeparate(file, search, hasDwarf);
}

/** For a stripped module that was built without DWARF, whose debug file has symbols alone. */
export function findSymbolFile(file: ElfFile, search: DebugSearch): ElfFile | undefined {
  return hasStaticSymbols(file) ? undefined : findSeparate(file, search, hasStaticSymbols);
}

/** For a module whose debug file was not found. */
export function describeMissing(file: ElfFile, search: DebugSearch): MissingDebugFile {
  const isOfOtherBuild = (path: string): boolean => {
    const found = firstAccepted([path], search, (it) => hasDwarf(it) && !isOfSameBuild(file, it));
    found?.close();
    return found !== undefined;
  };
  return {
    link: readDebugLink(file)?.name,
    buildId: file.buildId(),
    searched: search.places.directories,
    ofOtherBuilds: expectedPaths(file, search).filter(isOfOtherBuild),
  };
}

/** The packages and `.dwo` files that may hold a split unit, the likeliest first. The unit's id tells which does. */
export function splitPathsOf(
  file: ElfFile,
  debugFile: ElfFile,
  search: DebugSearch,
): (name: string, builtAs: string) => Iterable<string> {
  const listing = contentsOf(search.places.directories);
  const homes = once(() => [...new Set([file, debugFile].map(directoryOf))]);
  const packages = once(() => {
    const beside = [file, debugFile].flatMap(({ path }) => [path, path.replace(/\.debug$/, "")]);
    const installed = join(SYSTEM_DIRECTORY, file.path);
    const paths = inEveryRoot([...beside, realPathOf(file), installed], search).map((it) => `${it}.dwp`);
    return [...new Set([...listing.given, ...paths])];
  });
  const listedPackages = once(() => listing.files().filter((it) => it.endsWith(".dwp")));
  return function* (name, builtAs) {
    yield* packages();
    yield* inEveryRoot([builtAs, ...homes().flatMap((it) => [join(it, name), join(it, basename(name))])], search);
    yield* listing.named(basename(name));
    yield* listedPackages();
  };
}

export function findRemoteDebugFile(id: string | undefined, search: DebugSearch): ElfFile | undefined {
  if (id === undefined || !hasDebugServers()) return undefined;
  search.consulted.isRepeatable = false;
  const path = fetchDebugFile(id);
  const file = path === undefined ? undefined : firstAccepted([path], search, (it) => it.buildId() === id);
  if (!file) return undefined;
  // libdebuginfod sets a file's atime at each use, which changes its ctime.
  const status = fstatSync(file.descriptor, { bigint: true });
  file.identity = identityOf({ ...status, ctimeNs: status.mtimeNs });
  return file;
}

/** For a module whose own file is not at hand. A file with DWARF is preferred to one with symbols alone. */
export function findByBuildId(id: string, places: DebugPlaces): ElfFile | undefined {
  if (!/^[0-9a-f]{4,}$/.test(id)) return undefined;
  const search = { places, consulted: new ConsultedFiles() };
  const listing = contentsOf(places.directories);
  const find = (serves: (file: ElfFile) => boolean): ElfFile | undefined => {
    const accept = (file: ElfFile): boolean => file.buildId() === id && serves(file);
    const expected = firstAccepted([...listing.given, ...pathsByBuildId(id, search)], search, accept);
    return expected ?? firstAccepted(listing.withBuildId(id), search, accept);
  };
  return find(hasDwarf) ?? findRemoteDebugFile(id, search) ?? find(hasStaticSymbols);
}

/** How a file names the one to which dwz moved what it shares with others. */
export function readSupplementLink(file: ElfFile): { name: string; id: string } | undefined {
  const section = file.section(".gnu_debugaltlink");
  if (!section) return undefined;
  const link = file.contents(section);
  return { name: link.string(), id: link.bytes.subarray(link.position).toString("hex") };
}

export function findSupplement(debugFile: ElfFile, search: DebugSearch): ElfFile | undefined {
  const link = readSupplementLink(debugFile);
  if (!link) return undefined;
  const { name, id } = link;
  const listing = contentsOf(search.places.directories);
  const paths = [
    ...listing.given,
    ...inEveryRoot([isAbsolute(name) ? name : join(directoryOf(debugFile), name)], search),
    ...pathsByBuildId(id, search),
    ...search.places.directories.flatMap((it) => [
      join(it, name.replace(SYSTEM_DIRECTORY, "")),
      join(it, basename(name)),
    ]),
  ];
  const isIt = (file: ElfFile): boolean => file.buildId() === id;
  return (
    firstAccepted(paths, search, isIt) ??
    firstAccepted([...listing.named(basename(name)), ...listing.withBuildId(id)], search, isIt) ??
    findRemoteDebugFile(id, search)
  );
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
