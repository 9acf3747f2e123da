// Why a site's hits may not be one for each call, or for each execution of its line. `scope` and the run say so.

import { readFileSync, statSync } from "node:fs";
import { cached, RecentCache } from "../../model/memo.js";
import type { FunctionCopy, SourceLine } from "../dwarf/functions.js";
import { demangle, isColdPiece, isMangled } from "../names/source-name.js";
import { calleeNames } from "../module-code.js";
import type { ObjectFile } from "../object-file.js";
import { flowGraphOf } from "./duplicated-code.js";
import { type Step, stepsOf } from "./unrolled-loops.js";

export const DOUBT = {
  folded: (names: readonly string[]): string =>
    `its code is that of ${names.map((it) => `\`${it}\``).join(" and ")} alike, and a call of any of them is a hit`,
  vectorised: "it is in vectorised code, where one hit may stand for several turns of a loop",
  unrolled: "the compiler has copied its code, as in an unrolled loop, and the copies cannot be told apart: hits may be missing",
  replacedLoop: (callee: string): string =>
    `the compiler may have replaced a loop around it by a call of \`${callee}\`, which is one hit for all its turns`,
  loopTakenAsOwn:
    "it begins at the head of a loop, which is taken to be its own: if that loop is its caller's, hits are missing",
  loopHead: "it begins at the head of a loop, and may hit on every turn",
  tailRecursive: "the compiler has turned its calls of itself into a loop, and those are no hits",
} as const;

const MOST_NAMES = 4;

/** Libraries give one function several names on purpose: reserved ones, and those for large files and old versions. */
function publicName(name: string): string | undefined {
  if (isColdPiece(name) || (name.startsWith("_") && !isMangled(name))) return undefined;
  return isMangled(name) ? demangle(name) : demangle(name).replace(/64$/, "");
}

/** The linker's identical code folding and gcc's -fipa-icf both leave the symbols of all the functions at one address. */
export function foldingDoubts(module: ObjectFile, entry: number | undefined): string[] {
  const symbols = entry === undefined || module.isGoAt(entry) ? [] : module.symbols().startingAt(entry);
  const functions = symbols.filter((it) => it.kind === "function" && !it.superseded);
  const names = [...new Set(functions.flatMap((it) => publicName(it.name) ?? []))].sort();
  return names.length > 1 ? [DOUBT.folded(names.slice(0, MOST_NAMES))] : [];
}

/** Vector code that the source asks for is inlined from these files. */
const INTRINSICS = /intrin\.h$|\/(core_arch|portable-simd)\//;

const isVectorised = ({ operation, row }: Step): boolean =>
  (operation.isPacked || operation.storesVector) && !INTRINSICS.test(row?.file?.path ?? "");

const vectorSteps = new RecentCache<FunctionCopy, Step[]>(20);

/** `isOwn` selects the instructions of the line or the inlined call that begins at `address`. */
export function loopDoubts(module: ObjectFile, outer: FunctionCopy, address: number, isOwn: (step: Step) => boolean): string[] {
  if (outer.isGo) return [];
  const vectors = cached(vectorSteps, outer, () => stepsOf(module, outer).filter(isVectorised));
  const loop = vectors.length > 0 ? flowGraphOf(module, outer)?.innermostLoopAt(address) : undefined;
  const isInLoop = vectors.some((it) => loop?.has(it.operation.address) && (it.operation.isPacked || isOwn(it)));
  // gcc marks each statement of a loop that it has unrolled whole, and LLVM does not.
  const isInLine = !outer.marksStatements && vectors.some((it) => it.operation.isPacked && isOwn(it));
  return isInLoop || isInLine ? [DOUBT.vectorised] : [];
}

const LOOP_IDIOMS = /^mem(set|cpy|move|set_pattern\d+)$/;

/** Empty where the source is not at hand. */
function textOf({ file, line = 0 }: SourceLine): string {
  try {
    return file && statSync(file.path).isFile() ? (readFileSync(file.path, "utf8").split("\n")[line - 1] ?? "") : "";
  } catch {
    return "";
  }
}

/** LLVM gives such a call the line of the loop's store. Only the source tells it from a call that was written there. */
export function idiomDoubts(module: ObjectFile, own: readonly Step[], line: SourceLine): string[] {
  const callees = own.flatMap(({ operation: { callee } }) => (callee === undefined ? [] : calleeNames(module, { target: callee })));
  const idiom = callees.find((it) => LOOP_IDIOMS.test(it) && !textOf(line).includes(it));
  return idiom === undefined ? [] : [DOUBT.replacedLoop(idiom)];
}
