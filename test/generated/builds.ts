// The ways in which a generated program is built.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile, scratchDirectory } from "../support/compile.js";
import type { Random } from "./program.js";

export const SOURCE = "generated.c";

export interface Format {
  readonly flags: string;
  /** A shell command that is run on `program`. */
  readonly then?: string;
  /** No link-time optimiser writes this format. */
  readonly isPerUnit?: true;
  readonly lacksVariables?: true;
  /** It tells nothing of lines or inlined calls. */
  readonly hasOnlySymbols?: true;
}

const FORMATS: Record<string, Format> = {
  "DWARF 4": { flags: "-gdwarf-4" },
  "DWARF 5": { flags: "-gdwarf-5" },
  zlib: { flags: "-g", then: "objcopy --compress-debug-sections=zlib program" },
  "split DWARF 4": { flags: "-gdwarf-4 -gsplit-dwarf", isPerUnit: true },
  "split DWARF 5": { flags: "-gdwarf-5 -gsplit-dwarf", isPerUnit: true },
  zstd: { flags: "-g", then: "objcopy --compress-debug-sections=zstd program" },
  ".dwp": {
    flags: "-gdwarf-4 -gsplit-dwarf",
    then: "llvm-dwp generated.dwo -o program.dwp; rm *.dwo",
    isPerUnit: true,
  },
  "type units": { flags: "-g -fdebug-types-section" },
  "-g1": { flags: "-g1", lacksVariables: true },
  ".debug_frame only": { flags: "-g -fno-asynchronous-unwind-tables" },
  MiniDebugInfo: {
    flags: "-g0",
    then: "objcopy --only-keep-debug program mini; xz mini; strip program; objcopy --add-section .gnu_debugdata=mini.xz program",
    lacksVariables: true,
    hasOnlySymbols: true,
  },
};

/** The one that GDB reads best. */
export const PLAIN_FORMAT = FORMATS["DWARF 4"];

const EXTRAS = {
  gcc: [
    "-fno-pie -no-pie",
    "-funroll-loops",
    "-fcf-protection",
    "-mindirect-branch=thunk -mfunction-return=thunk -fjump-tables",
  ],
  clang: ["-fno-pie -no-pie", "-fbasic-block-sections=all", "-fno-omit-frame-pointer", "-mretpoline"],
};

export interface Build {
  readonly name: string;
  readonly command: string[];
  readonly format: Format;
}

/** Consecutive seeds go through the compilers, levels and formats in turn, so that a few of them cover much. */
export function chooseBuild(seed: number, random: Random): Build {
  const compiler = seed % 2 === 0 ? "gcc" : "clang";
  const level = ["-O2", "-O3", "-O1", "-O0", "-O2", "-Os", "-O3"][(seed >> 1) % 7];
  const [formatName, format] = Object.entries(FORMATS)[seed % Object.keys(FORMATS).length];
  const linker = random.pick(["bfd", "gold", "lld", "mold"]);
  // lld reads only LLVM's objects, and the others need a plugin for those.
  const isWhole = !format.isPerUnit && (linker === "lld") === (compiler === "clang") && random.below(2) === 0;
  const extra = random.below(2) === 0 ? random.pick(EXTRAS[compiler]) : "";
  const words = `${compiler} ${level} ${isWhole ? "-flto" : ""} -fuse-ld=${linker} ${extra}`.split(" ").filter(Boolean);
  return { name: `${words.join(" ")}, ${formatName}`, command: words, format };
}

export function build(source: string, { command, format }: Build) {
  const [compiler, ...flags] = [...command, ...format.flags.split(" ")];
  const cwd = scratchDirectory();
  const log = compile("generated/log.c", "gcc -O1 -c -fPIC", "log.o");
  writeFileSync(join(cwd, SOURCE), source);
  execFileSync(compiler, [...flags, "-w", "-c", SOURCE], { cwd });
  execFileSync(compiler, [...flags, "-w", "generated.o", log, "-o", "program"], { cwd });
  if (format.then) execFileSync("sh", ["-ec", format.then], { cwd });
  return join(cwd, "program");
}
