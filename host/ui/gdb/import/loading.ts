// A saved trace has the addresses of a process, and does not say where its files were loaded. It does have each location
// as it was typed, and what that means in a file gives the file's bias.

import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { gdbLocation } from "../../../command/gdb-files/locations.js";
import { orNothing } from "../../../compile/language/errors.js";
import { resolveSites } from "../../../compile/sites/resolve.js";
import { liveAddress, PAGE_SIZE } from "../../../model/address.js";
import type { TracepointLocation } from "../../../model/location.js";
import { ElfFile } from "../../../symbols/elf/elf-file.js";
import { ifReadable } from "../../../symbols/errors.js";
import { Program } from "../../../symbols/program.js";
import type { Site } from "../../../symbols/site.js";
import { errors } from "../errors.js";
import { type SavedLocation, sourcesOf } from "../format/tfile.js";

const PAGE = BigInt(PAGE_SIZE);
/** Where Linux loads a position-independent program once gdbserver has turned randomisation off. */
const USUAL_BIAS = 0x555555554000n;
const SYSTEM_DIRECTORIES = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib"];

/** Undefined where the file does not say, or only GDB can parse it. */
function typedAs(location: SavedLocation): TracepointLocation | undefined {
  const [text] = sourcesOf(location, "at");
  return text === undefined ? undefined : orNothing(() => gdbLocation(text));
}

/** GDB puts a function's tracepoint after its prologue, so less than a page past our site and in the same function. */
function biasesFrom(location: SavedLocation, program: Program): bigint[] {
  const [main] = program.modules;
  const { isFixed } = main!.file;
  const isCodeWith = (bias: bigint): boolean =>
    (!isFixed || bias === 0n) && main!.file.isCode(Number(location.address - bias));
  const stated = sourcesOf(location, "cmd").flatMap((text) => /^# bias (0x[\da-f]+)$/.exec(text)?.[1] ?? []);
  const typed = typedAs(location);
  if (!typed || typed.kind === "address") {
    if (isFixed) return [0n].filter(isCodeWith);
    if (sourcesOf(location, "cmd").includes(`# module ${main!.name}`)) return stated.map(BigInt).filter(isCodeWith);
    return main!.soname ? [] : [USUAL_BIAS].filter(isCodeWith);
  }
  const fits = (site: Site, bias: bigint): boolean =>
    isCodeWith(bias) &&
    program.positionsAt(liveAddress(location.address - bias)).at(-1)?.function ===
      program.positionsAt(liveAddress(site.address)).at(-1)?.function;
  return (orNothing(() => resolveSites(program, typed)) ?? []).flatMap((site) => {
    const below = ((location.address - site.address) / PAGE) * PAGE;
    return [below, below + PAGE].filter((bias) => bias >= 0n && fits(site, bias)).slice(0, 1);
  });
}

/** The load bias that most locations agree on. */
function biasOf(program: Program, locations: readonly SavedLocation[]): bigint | undefined {
  const votes = new Map<bigint, number>();
  for (const location of locations) {
    for (const bias of new Set(biasesFrom(location, program))) votes.set(bias, (votes.get(bias) ?? 0) + 1);
  }
  return [...votes].sort(([, a], [, b]) => b - a)[0]?.[0];
}

/** Whether the file has another function at the address than the one typed, as it does after an edit and a new build. */
function isMismatched(location: SavedLocation, program: Program, bias: bigint): boolean {
  const typed = typedAs(location);
  // From a line with no code GDB moves on, perhaps into the next function.
  if (!typed || typed.kind === "address" || typed.kind === "line") return false;
  const biases = biasesFrom(location, program);
  return !biases.includes(bias) && Boolean(orNothing(() => resolveSites(program, typed))?.length);
}

function librariesOf(path: string, program: Program): string[] {
  const { needed, searchPath } = program.modules[0]!.dynamic();
  const origin = dirname(realpathSync(path));
  const directories = [
    ...searchPath.map((directory) => directory.replace(/\$ORIGIN|\$\{ORIGIN\}/g, () => origin)),
    ...(process.env.LD_LIBRARY_PATH?.split(":") ?? []),
    origin,
    ...SYSTEM_DIRECTORIES,
  ];
  const isLoadable = (candidate: string): boolean => {
    const file = existsSync(candidate) ? ifReadable(() => ElfFile.openLoadable(candidate)) : undefined;
    file?.close();
    return file !== undefined;
  };
  return needed.flatMap(
    (name) => (name.includes("/") ? [name] : directories.map((it) => join(it, name))).find(isLoadable) ?? [],
  );
}

/** The program and those of its libraries that hold tracepoints, where they were. Undefined if none holds any. */
export function loadAsTraced(
  path: string,
  locations: readonly SavedLocation[],
  warn: (text: string) => void,
): Program | undefined {
  const files: { path: string; bias: bigint }[] = [];
  const candidates = [path];
  let unplaced = locations;
  for (const candidate of candidates) {
    if (unplaced.length === 0) break;
    const program = Program.ofFile(candidate);
    try {
      if (candidate === path) candidates.push(...librariesOf(path, program).filter((library) => library !== path));
      const bias = biasOf(program, unplaced);
      if (bias === undefined) continue;
      files.push({ path: realpathSync(candidate), bias });
      const isHere = ({ address }: SavedLocation): boolean => program.modules[0]!.file.isCode(Number(address - bias));
      const mismatched = unplaced.find((location) => isHere(location) && isMismatched(location, program, bias));
      if (mismatched) warn(errors.mayBeRebuilt(candidate, sourcesOf(mismatched, "at")[0]!));
      unplaced = unplaced.filter((location) => !isHere(location));
    } finally {
      program.close();
    }
  }
  return files.length > 0 ? Program.ofFiles(files) : undefined;
}
