import { basename } from "node:path";
import type { Location } from "../../model/location.js";
import { groupBy } from "../../model/memo.js";
import { type FunctionCopy, positionOf } from "../dwarf/functions.js";
import type { SourceFile } from "../dwarf/line-program.js";
import type { LineRow } from "../dwarf/line-table.js";
import type { Unit } from "../dwarf/unit.js";
import { lineWithoutCode, unknownFile } from "../errors.js";
import { goLinesIn } from "../go/lines.js";
import { afterStackCheck } from "../go/stack-check.js";
import { isSplitPart } from "../names/source-name.js";
import { filePattern, isGlob } from "../names/patterns.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import { type Site, siteAt } from "../site.js";
import { covers } from "../span.js";
import { entryAround, symbolNameAt } from "./addresses.js";
import {
  arrayStatementDoubts,
  DOUBT,
  foldingDoubts,
  idiomDoubts,
  hasLoopVariable,
  hasUnmarkedCopy,
  isInDeletedLoop,
  loopDoubts,
  markDoubts,
} from "./doubts.js";
import { onePerExecution, ownerOfRow, withAlternatives } from "./duplicated-code.js";
import { wayBeforeLabel } from "./marks-before-labels.js";
import { siteOnWay } from "./site-on-way.js";
import { adviceFor, nearFiles } from "./suggestions.js";
import { isBypassed, mayBeOptimized, mayBeUnrolled, stepsOfLine, unrolledCopies } from "./unrolled-loops.js";

interface Statement {
  readonly module: ObjectFile;
  readonly unit: Unit;
  readonly row: LineRow;
  /** Set where the row is made up from an inlined call: the function that makes the call. */
  readonly caller?: FunctionCopy;
}

interface Attributed extends Statement {
  readonly copy: FunctionCopy | undefined;
  readonly entry: number | undefined;
  /** The line has copies that have no site. */
  readonly isUnclear?: boolean;
}

/** LLVM gives no row to a line whose only code is that of an inlined call. */
function inlinedCalls(
  module: ObjectFile,
  unit: Unit,
  files: ReadonlySet<SourceFile | undefined>,
  wanted?: number,
): Statement[] {
  const paths = new Set(Array.from(files, (it) => it?.path));
  const outOfLine = module.debugInfo()?.functionsOf(unit) ?? [];
  const copies = outOfLine.flatMap((it) => it.family().slice(1));
  return copies.flatMap((copy) => {
    const { file, line } = copy.calledAt;
    const entry = line && line === (wanted ?? line) && paths.has(file?.path) ? copy.entry : undefined;
    return entry && line ? [{ module, unit, row: { ...entry, file, line, column: 0 }, caller: copy.caller }] : [];
  });
}

function statementsIn(module: ObjectFile, file: string, line: number | undefined): Statement[] {
  if (!isGlob(basename(file)) && !module.mayNameFile(basename(file))) return [];
  const matches = filePattern(file);
  return (module.debugInfo()?.unitsWithCode() ?? []).flatMap((unit) => {
    const table = unit.lines();
    const files = new Set(table?.files.filter((it) => it && matches(it.path)));
    if (!table || files.size === 0) return [];
    const rows = table.statements(files, line).map((row) => ({ module, unit, row }));
    return unit.marksStatements() ? rows : [...rows, ...inlinedCalls(module, unit, files, line)];
  });
}

/** The `.part` that gcc splits off a function repeats its header line, which the function's head has run already. */
function repeatsHeaderLine(module: ObjectFile, copy: FunctionCopy, row: LineRow): boolean {
  const { entry } = copy;
  if (copy.caller) return copy.isRejoinedPart && row.line === copy.source.definedAt.line;
  const symbols = entry ? module.symbols().startingAt(entry.address) : [];
  return symbols.some((it) => isSplitPart(it.name)) && row.line === copy.source.definedAt.line;
}

/** Gives each statement its function. Several units may describe one function that the linker merged: one counts. */
function attribute(statements: readonly Statement[]): Attributed[] {
  return statements.flatMap((statement) => {
    const { module, unit, row } = statement;
    const debugInfo = module.debugInfo();
    if (debugInfo?.unitAt(row.address) !== unit) return [];
    const outer = debugInfo.functionAt(row.address);
    const copy = statement.caller ?? (outer && ownerOfRow(outer, row));
    if (copy && repeatsHeaderLine(module, copy, row)) return [];
    return [{ ...statement, copy, entry: entryAround(module, row.address, outer) }];
  });
}

/** The rest of a function that gcc split and joined again belongs to the same call as its head. */
function callOf(copy: FunctionCopy | undefined): FunctionCopy | undefined {
  return copy?.isRejoinedPart ? copy.caller : copy;
}

/** Of the rows of one line in one copy of a function, those where an execution of the line begins. */
function beginnings(statements: readonly Attributed[]): Attributed[] {
  const isCold = ({ row, copy }: Attributed): boolean => {
    const hot = copy?.outermost.ranges.find((it) => covers(it, copy.outermost.entry?.address ?? 0));
    return hot !== undefined && !covers(hot, row.address);
  };
  const ordered = [...statements.filter((it) => !isCold(it)), ...statements.filter(isCold)];
  const [first] = ordered;
  const copy = callOf(first?.copy);
  const isAtEntry = ({ row }: Attributed): boolean =>
    row.address === copy?.entry?.address && row.view <= copy.entry.view;
  if (!first || !copy || ordered.some(isAtEntry)) return ordered.slice(0, 1);
  if (!copy.marksStatements) {
    const rows = ordered.map((it) => it.row);
    const apart = withAlternatives(first.module, copy.outermost, rows, (a, b) => a.column === b.column);
    return ordered.filter((it) => apart.includes(it.row));
  }
  const column = ordered.reduce((least, it) => Math.min(least, it.row.column), Infinity);
  const leftmost = ordered.filter((it) => it.row.column === column);
  const endsExecution = (row: LineRow): boolean => {
    const owner = callOf(ownerOfRow(copy.outermost, row));
    // gfortran marks the header line wherever it works out the bounds of a dummy array, within a statement too.
    const isBounds = copy.unit.language() === "fortran" && row.line === copy.source.definedAt.line;
    return owner === copy ? row.line !== first.row.line && !isBounds : !owner?.isWithin(copy);
  };
  const rows = leftmost.map((it) => it.row);
  const chosen = onePerExecution(first.module, copy.outermost, rows, endsExecution);
  return leftmost.filter((it) => chosen.includes(it.row));
}

/** `chosen` are the beginnings of one line in one copy of a function. */
function withUnrolledCopies(chosen: Attributed[]): Attributed[] {
  const [first] = chosen;
  if (!first?.copy || !mayBeUnrolled(first.module, first.copy.outermost)) return chosen;
  const { module, copy, row } = first;
  const addresses = chosen.map((it) => it.row.address);
  const copies = unrolledCopies(
    module,
    { around: copy, line: row.line, steps: stepsOfLine(module, copy, row) },
    addresses,
  );
  if (copies === "unclear") return chosen.map((it) => ({ ...it, isUnclear: true }));
  return copies?.map((address) => ({ ...first, row: { ...row, address, view: 0 } })) ?? chosen;
}

function doubtsOf({ module, unit, row, copy, entry, isUnclear }: Attributed, sites: readonly number[]): string[] {
  const folded = foldingDoubts(module, entry);
  if (!copy) return unit.language() === "c" || unit.language() === "c++" ? [...folded, DOUBT.undescribed] : folded;
  if (!mayBeOptimized(module, copy.unit)) return folded;
  const own = stepsOfLine(module, copy, row).filter((it) => it.copy === copy);
  const vectorised = loopDoubts(
    module,
    copy.outermost,
    row.address,
    (it) => own.includes(it),
    hasLoopVariable(copy, row),
  );
  const replaced = mayBeUnrolled(module, copy.outermost) ? idiomDoubts(module, own, row) : [];
  const isMissed =
    isUnclear || (mayBeUnrolled(module, copy.outermost) && isBypassed(module, copy.outermost, own, sites));
  const deleted =
    sites.length === 1 && copy.marksStatements && isInDeletedLoop(module, copy, row) ? [DOUBT.deletedLoop] : [];
  return [
    ...folded,
    ...(hasUnmarkedCopy(module, copy, row) ? [DOUBT.unmarked] : markDoubts(copy)),
    ...deleted,
    ...arrayStatementDoubts(module, copy, row),
    ...vectorised,
    ...replaced,
    ...(isMissed && vectorised.length === 0 ? [DOUBT.unrolled] : []),
  ];
}

function sitesOf(image: Image, statements: readonly Statement[]): Site[] {
  const byCall = groupBy(attribute(statements), (it) => callOf(it.copy) ?? `${it.module.path} ${it.entry}`);
  const byLine = [...byCall.values()].flatMap((some) => [
    ...groupBy(some, ({ row }) => `${row.file?.path}:${row.line}`).values(),
  ]);
  return byLine
    .map(beginnings)
    .map(withUnrolledCopies)
    .flatMap((chosen) =>
      chosen.map((statement) => {
        const { module, row, copy, entry } = statement;
        const position = positionOf(copy?.source.name || symbolNameAt(module, row.address), row);
        const way = copy && wayBeforeLabel(module, copy, row);
        const doubts = (): string[] => [
          ...doubtsOf(
            statement,
            chosen.map((it) => it.row.address),
          ),
          ...(way === "unclear" ? [DOUBT.beforeLabel] : []),
        ];
        const site = siteAt(
          { image, module, point: afterStackCheck(module, row), copy, entry },
          "line",
          position,
          doubts,
        );
        return typeof way === "object" ? siteOnWay(site, way) : site;
      }),
    );
}

const UNMARKED_GO =
  "Go that was built with -w does not say where a statement begins, and this line's code is in several pieces: the first is traced";

function strippedGoSites(image: Image, module: ObjectFile, file: string, line: number | undefined): Site[] {
  if (!module.isGo || module.debugInfo()) return [];
  return goLinesIn(module, filePattern(file), line).map(({ go, position, addresses }) => {
    const point = afterStackCheck(module, { address: addresses[0]!, view: 0 });
    const doubts = addresses.length > 1 && addresses[0] !== go.start ? [UNMARKED_GO] : [];
    return siteAt({ image, module, point, copy: undefined, entry: go.start }, "line", position, () => doubts);
  });
}

function linesWithCode(image: Image, module: ObjectFile, file: string): number[] {
  const inGo = strippedGoSites(image, module, file, undefined).flatMap(({ position }) => position.line ?? []);
  return [...statementsIn(module, file, undefined).map(({ row }) => row.line), ...inGo];
}

function nearestLines(withCode: readonly number[], wanted: number): number[] {
  const lines = [...new Set(withCode)].sort((a, b) => a - b);
  return [lines.findLast((it) => it < wanted), lines.find((it) => it > wanted)].filter((it) => it !== undefined);
}

export function resolveLines(
  image: Image,
  modules: readonly ObjectFile[],
  location: Extract<Location, { kind: "line" | "everyLine" }>,
): Site[] {
  const { file } = location;
  const line = location.kind === "line" ? location.line : undefined;
  // A library's debug file is downloaded only if no other module has the source file.
  const isAtHand = (module: ObjectFile): boolean => module === modules[0] || !module.needsDownload;
  for (const some of [modules.filter(isAtHand), modules.filter((it) => !isAtHand(it))]) {
    const statements = some.flatMap((it) => statementsIn(it, file, line));
    const sites = [...sitesOf(image, statements), ...some.flatMap((it) => strippedGoSites(image, it, file, line))];
    if (sites.length > 0)
      return line === undefined ? sites.sort((a, b) => (a.position.line ?? 0) - (b.position.line ?? 0)) : sites;
    const inFile = line === undefined ? [] : some.flatMap((it) => linesWithCode(image, it, file));
    const nearest = nearestLines(inFile, line ?? 0);
    const next = nearest.at(-1) ?? 0;
    if (location.kind === "line" && location.slides && next > location.line)
      return resolveLines(image, modules, { ...location, line: next });
    if (line !== undefined && nearest.length > 0) throw lineWithoutCode(file, line, nearest);
  }
  const names = modules.map((it) => it.name);
  throw unknownFile(file, names, nearFiles(modules, file), adviceFor(modules));
}
