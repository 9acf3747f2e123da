// The ways in which a generated program is built.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile, scratchDirectory } from "../support/compile.js";
import type { Random } from "./program.js";

export const SOURCE = "generated.c";

interface Format {
  readonly flags: string;
  /** A shell command that is run on `program`. */
  readonly then?: string;
  /** No link-time optimiser writes this format. */
  readonly isPerUnit?: true;
  /** It tells nothing of lines, inlined calls or types. */
  readonly hasOnlySymbols?: true;
}

const FORMATS: Record<string, Format> = {
  "DWARF 4": { flags: "-gdwarf-4" },
  "DWARF 5": { flags: "-gdwarf-5" },
  zlib: { flags: "-g", then: "objcopy --compress-debug-sections=zlib program" },
  "split DWARF 4": { flags: "-gdwarf-4 -gsplit-dwarf", isPerUnit: true },
  "split DWARF 5": { flags: "-gdwarf-5 -gsplit-dwarf", isPerUnit: true },
};

const EXTRAS = {
  gcc: ["-fno-pie -no-pie", "-funroll-loops", "-fcf-protection", "-mindirect-branch=thunk -mfunction-return=thunk -fjump-tables"],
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
  return { name: `${words.join(" ")}, ${formatName}`, command: [...words, ...format.flags.split(" ")], format };
}

export function build(source: string, { command: [compiler, ...flags], format }: Build) {
  const cwd = scratchDirectory();
  const log = compile("generated/log.c", "gcc -O1 -c -fPIC", "log.o");
  writeFileSync(join(cwd, SOURCE), source);
  execFileSync(compiler, [...flags, "-w", "-c", SOURCE], { cwd });
  execFileSync(compiler, [...flags, "-w", "generated.o", log, "-o", "program"], { cwd });
  if (format.then) execFileSync("sh", ["-ec", format.then], { cwd });
  return join(cwd, "program");
}
