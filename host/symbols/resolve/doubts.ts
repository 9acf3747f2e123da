// Why a site's hits may not be one for each call, or for each execution of its line. `scope` and the run say so.

import { readFileSync, statSync } from "node:fs";
import { cached, onceEach, RecentCache } from "../../model/memo.js";
import { unlessFailed } from "../../system/errno.js";
import { AT, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy, SourceLine } from "../dwarf/functions.js";
import type { LineRow } from "../dwarf/line-table.js";
import { demangle, isColdPiece, isMangled } from "../names/source-name.js";
import { calleeNames } from "../module-code.js";
import type { ObjectFile } from "../object-file.js";
import { prologueEnd } from "../scope/site-frame.js";
import { covers } from "../span.js";
import { flowGraphOf, ownerOfRow } from "./duplicated-code.js";
import { type Step, stepsOf, stepsOfLine } from "./unrolled-loops.js";

export const DOUBT = {
  folded: (names: readonly string[]): string =>
    `its code is that of ${names.map((it) => `\`${it}\``).join(" and ")} alike, and a call of any of them is a hit`,
  vectorised: "it is in vectorised code, where one hit may stand for several turns of a loop",
  unrolled:
    "the compiler has copied its code, as in an unrolled loop, and the copies cannot be told apart: hits may be missing",
  replacedLoop: (callee: string): string =>
    `the compiler may have replaced a loop around it by a call of \`${callee}\`, which is one hit for all its turns`,
  loopTakenAsOwn:
    "it begins at the head of a loop, which is taken to be its own: if that loop is its caller's, hits are missing",
  loopHead: "it begins at the head of a loop, and may hit on every turn",
  beforeLabel:
    "it has no instruction of its own, and jumps come to the next one without executing it: hits may be extra",
  arrayStatement: "it is a loop in itself, as an assignment of an array is, and may hit for each element",
  deletedLoop: "the compiler has worked out the result of its loop, which has no code: all the turns are one hit",
  unmarked: "gcc has not marked its statements, as under -g1 and in some clones of -flto: hits may be missing or extra",
  undescribed: "only its lines are described, as under -g1, so copies of it that an optimiser has made have no site",
  unmarkedEntry: "gcc has not marked where one of its inlined calls begins, so hits may be missing or extra",
  tailRecursive: "the compiler has turned its calls of itself into a loop, and those are no hits",
} as const;

const MOST_NAMES = 4;

/** Libraries give one function several names on purpose: reserved ones, and those for large files and old versions. */
function publicName(name: string): string | undefined {
  if (isColdPiece(name) || (name.startsWith("_") && !isMangled(name))) return undefined;
  return isMangled(name) ? demangle(name) : demangle(name).replace(/64$/, "");
}

/** gold drops the symbol of a static function that it folds, but describes the function at the other's address. */
function describedByGold(module: ObjectFile, entry: number): string[] {
  const units = module.file.section(".note.gnu.gold-version") ? (module.debugInfo()?.unitsWithCode() ?? []) : [];
  return units
    .filter((unit) => unit.linked.root.ranges().some((it) => covers(it, entry)))
    .flatMap((unit) => module.debugInfo()?.functionsOf(unit) ?? [])
    .flatMap((it) => (it.entry?.address === entry ? (it.source.die.linkageName ?? it.source.name) : []));
}

/** Identical code folding, by a linker or by gcc, leaves the symbols of all the functions at one address. */
export function foldingDoubts(module: ObjectFile, entry: number | undefined): string[] {
  if (entry === undefined || module.isGoAt(entry)) return [];
  const symbols = module
    .symbols()
    .startingAt(entry)
    .filter((it) => it.kind === "function" && !it.superseded);
  const byGold = describedByGold(module, entry);
  // A description may spell a name otherwise than its symbol does.
  const all = new Set(byGold).size > 1 ? byGold : symbols.map((it) => it.name);
  const names = [...new Set(all.flatMap((it) => publicName(it) ?? []))].sort();
  return names.length > 1 ? [DOUBT.folded(names.slice(0, MOST_NAMES))] : [];
}

/** Vector code that the source asks for is inlined from these files. */
const INTRINSICS = /intrin\.h$|\/(core_arch|portable-simd)\//;

const isVectorised = ({ operation, row }: Step): boolean =>
  (operation.isPacked || operation.storesVector) && !INTRINSICS.test(row?.file?.path ?? "");

const vectorSteps = new RecentCache<FunctionCopy, Step[]>(20);

/** `isOwn` selects the instructions of the line or the inlined call that begins at `address`. */
export function loopDoubts(
  module: ObjectFile,
  outer: FunctionCopy,
  address: number,
  isOwn: (step: Step) => boolean,
  isInSourceLoop = false,
): string[] {
  if (outer.isGo) return [];
  const vectors = cached(vectorSteps, outer, () => stepsOf(module, outer).filter(isVectorised));
  const loop = vectors.length > 0 ? flowGraphOf(module, outer)?.innermostLoopAt(address) : undefined;
  const isInLoop = vectors.some((it) => loop?.has(it.operation.address) && (it.operation.isPacked || isOwn(it)));
  // A loop may have been unrolled whole after it was vectorised.
  const isInLine = vectors.some((it) => (it.operation.isPacked || isInSourceLoop) && isOwn(it));
  return isInLoop || isInLine ? [DOUBT.vectorised] : [];
}

/** Whether a block around the row declares variables on one earlier line alone, as a `for` does. */
export function hasLoopVariable(copy: FunctionCopy, { address, line }: LineRow): boolean {
  const isIn = (scope: Die): boolean =>
    scope.childrenTagged(TAG.lexicalBlock).some((block) => {
      const [first, other] = new Set(block.childrenTagged(TAG.variable).map((it) => it.number(AT.declLine) ?? line));
      const isCounter = first !== undefined && first < line && other === undefined;
      return block.ranges().some((it) => covers(it, address)) && (isCounter || isIn(block));
    });
  return isIn(copy.die);
}

/** Without its marks, gcc's line table is too rough to count by. */
export function markDoubts({ unit, marksStatements }: FunctionCopy): string[] {
  return unit.isOptimizedByGcc() && !marksStatements ? [DOUBT.unmarked] : [];
}

const unmarkedLines = onceEach<FunctionCopy["source"], Map<number, boolean>>(() => new Map());

/** Whether such a clone of the function has been inlined somewhere, so that the line has code there and no site. */
export function hasUnmarkedCopy(module: ObjectFile, { source, unit }: FunctionCopy, row: LineRow): boolean {
  if (!unit.isLinkTimeOptimized()) return false;
  const lines = new Set([row.line]);
  const isUnmarked = (copy: FunctionCopy): boolean => {
    if (!copy.caller || !copy.entry) return false;
    const { outermost } = copy;
    const marks = outermost.ranges.flatMap((it) => copy.unit.lines()?.statementsIn(it, lines) ?? []);
    if (marks.some((it) => ownerOfRow(outermost, it) === copy)) return false;
    return stepsOfLine(module, copy, row).some((it) => it.operation.name);
  };
  return cached(unmarkedLines(source), row.line, () => source.copies.some(isUnmarked));
}

/** gcc keeps one turn's marks of a loop that it deletes: from the line they go back to the loop's head, and on past it. */
export function isInDeletedLoop(module: ObjectFile, copy: FunctionCopy, row: LineRow): boolean {
  const here = copy.unit.lines()?.statementsIn({ start: row.address, end: row.address + 1 }) ?? [];
  const own = here.filter((it) => ownerOfRow(copy.outermost, it) === copy);
  const head = own.find((it) => it.view > row.view && it.line < row.line);
  if (!head || !own.some((it) => it.view < row.view && it.line === head.line)) return false;
  // The marks of a loop that is still there may share an address too, but then they end within it.
  const last = here.at(-1)!;
  return (
    last.line > row.line || !own.includes(last) || !flowGraphOf(module, copy.outermost)?.innermostLoopAt(row.address)
  );
}

/** A `do` loop has a mark of its own line in each turn, and the loop of an array statement has none. */
export function arrayStatementDoubts(module: ObjectFile, copy: FunctionCopy, row: LineRow): string[] {
  const isFortran = copy.unit.language() === "fortran";
  const loop = isFortran ? flowGraphOf(module, copy.outermost)?.innermostLoopAt(row.address) : undefined;
  const marks = [...(loop ?? [])].flatMap((start) => copy.unit.lines()?.statementsIn({ start, end: start + 1 }) ?? []);
  const later = marks.filter((it) => it.address !== row.address || it.view > row.view);
  return loop && later.every((it) => it.line === row.line) ? [DOUBT.arrayStatement] : [];
}

const LOOP_IDIOMS = /^mem(set|cpy|move|set_pattern\d+)$/;

const sourcesOf = onceEach<ObjectFile, Map<string, readonly string[] | undefined>>(() => new Map());

/** Empty where the source is not at hand. */
function textOf(module: ObjectFile, { file, line = 0 }: SourceLine): string {
  if (!file) return "";
  const read = (path: string): string[] | undefined =>
    unlessFailed(() => (statSync(path).isFile() ? readFileSync(path, "utf8").split("\n") : []));
  return cached(sourcesOf(module), file.path, () => module.consulted.read(file.path, read))?.[line - 1] ?? "";
}

/** LLVM gives such a call the line of the loop's store. Only the source tells it from a call that was written there. */
export function idiomDoubts(module: ObjectFile, own: readonly Step[], line: SourceLine): string[] {
  const callees = own.flatMap(({ operation: { callee } }) =>
    callee === undefined ? [] : calleeNames(module, { target: callee }),
  );
  const idiom = callees.find((it) => LOOP_IDIOMS.test(it) && !textOf(module, line).includes(it));
  return idiom === undefined ? [] : [DOUBT.replacedLoop(idiom)];
}

/**
 * LLVM does not mark a tail call that it has made a loop of. But the function's first line is then in a loop, and the
 * source has a call of the function where the code has none.
 */
export function hasLostRecursion(module: ObjectFile, copy: FunctionCopy): boolean {
  const [{ file }, lines] = [copy.source.definedAt, copy.unit.lines()];
  const name = copy.source.die.name?.match(/^\w+/)?.[0];
  const first = lines?.rowAt(prologueEnd(copy))?.line;
  const last = copy.ranges
    .flatMap((it) => lines?.statementsIn(it) ?? [])
    .filter((it) => it.file?.path === file?.path && copy.innermostAt(it.address) === copy)
    .reduce((most, it) => Math.max(most, it.line), 0);
  if (!name || !first || first === copy.source.definedAt.line) return false;
  // Not a member of another object, and not in a comment or a string.
  const call = new RegExp(`^(?!\\s*\\*|.*(//|/\\*|").*${name}).*(?<![\\w.>:])${name}\\s*\\(`);
  const stepsAt = (line: number): readonly Step[] => stepsOfLine(module, copy, { file, line });
  const calls = ({ operation, copy: inner }: Step): boolean => operation.callee !== undefined || inner !== copy;
  const isLost = (line: number): boolean => call.test(textOf(module, { file, line })) && !stepsAt(line).some(calls);
  return (
    Array.from({ length: last - first + 1 }, (_, index) => first + index).some(isLost) &&
    stepsAt(first).some((it) => flowGraphOf(module, copy)?.innermostLoopAt(it.operation.address))
  );
}
