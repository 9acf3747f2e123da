import { basename } from "node:path";
import type { Location } from "../../model/location.js";
import { type FunctionCopy, positionOf } from "../dwarf/functions.js";
import type { Row } from "../dwarf/line-table.js";
import type { Unit } from "../dwarf/unit.js";
import { lineWithoutCode, unknownFile } from "../errors.js";
import { cached } from "../memo.js";
import type { Module } from "../module.js";
import { isSplitPart } from "../names/demangle.js";
import { filePattern, isGlob } from "../names/patterns.js";
import type { Image } from "../process/image.js";
import { type Site, siteAt } from "../site.js";
import { entryAround, symbolNameAt } from "./addresses.js";
import { ownerOfRow } from "./row-owners.js";
import { adviceFor, nearFiles } from "./suggestions.js";

interface Statement {
  readonly module: Module;
  readonly unit: Unit;
  readonly row: Row;
}

function statementsIn(module: Module, file: string, line: number | undefined): Statement[] {
  if (!isGlob(basename(file)) && !module.mayNameFile(basename(file))) return [];
  const matches = filePattern(file);
  return (module.debugInfo()?.unitsWithCode() ?? []).flatMap((unit) => {
    const table = unit.lines();
    const files = new Set(table?.files.filter((it) => it && matches(it.path)));
    return table && files.size > 0 ? table.statements(files, line).map((row) => ({ module, unit, row })) : [];
  });
}

/** The split-off part of a function repeats the opening line, which the function's head has run already. */
function repeatsOpening(module: Module, copy: FunctionCopy, row: Row): boolean {
  const { entry } = copy;
  if (copy.caller) return copy.isRejoinedPart && row.line === copy.source.definedAt.line;
  const isPart =
    entry !== undefined &&
    module
      .symbols()
      .startingAt(entry.address)
      .some((it) => isSplitPart(it.name));
  return isPart && row.line === copy.source.definedAt.line;
}

/** A line has many rows, which one execution of it passes in turn. So each copy of a function gets only its first. */
function firstOfEachCopy(image: Image, statements: readonly Statement[]): Site[] {
  const seen = new Map<FunctionCopy | string, Set<string>>();
  const sites: Site[] = [];
  for (const { module, unit, row } of statements) {
    const debugInfo = module.debugInfo();
    // Several units may describe one function that the linker merged.
    if (debugInfo?.unitAt(row.address) !== unit) continue;
    const outer = debugInfo.functionAt(row.address);
    const copy = outer && ownerOfRow(outer, row);
    if (copy && repeatsOpening(module, copy, row)) continue;
    const entry = entryAround(module, row.address, outer);
    const call = copy?.isRejoinedPart ? copy.caller : copy;
    const lines = cached(seen, call ?? `${module.path} ${entry}`, () => new Set<string>());
    const line = `${row.file?.path}:${row.line}`;
    if (lines.has(line)) continue;
    lines.add(line);
    const position = positionOf(copy?.source.name || symbolNameAt(module, row.address), row);
    sites.push(siteAt({ image, module, point: row, copy, entry }, "line", position));
  }
  return sites;
}

function nearestLines(statements: readonly Statement[], wanted: number): number[] {
  const lines = [...new Set(statements.map((it) => it.row.line))].sort((a, b) => a - b);
  return [lines.findLast((it) => it < wanted), lines.find((it) => it > wanted)].filter((it) => it !== undefined);
}

export function resolveLines(
  image: Image,
  modules: readonly Module[],
  location: Extract<Location, { kind: "line" | "everyLine" }>,
): Site[] {
  const { file } = location;
  const line = location.kind === "line" ? location.line : undefined;
  // A library's debug file is downloaded only if no other module has the source file.
  const isAtHand = (module: Module): boolean => module === modules[0] || !module.needsDownload;
  for (const some of [modules.filter(isAtHand), modules.filter((it) => !isAtHand(it))]) {
    const sites = firstOfEachCopy(
      image,
      some.flatMap((it) => statementsIn(it, file, line)),
    );
    if (sites.length > 0)
      return line === undefined ? sites.sort((a, b) => (a.position.line ?? 0) - (b.position.line ?? 0)) : sites;
    const nearest =
      line === undefined
        ? []
        : nearestLines(
            some.flatMap((it) => statementsIn(it, file, undefined)),
            line,
          );
    if (line !== undefined && nearest.length > 0) throw lineWithoutCode(file, line, nearest);
  }
  throw unknownFile(
    file,
    modules.map((it) => it.name),
    nearFiles(modules, file),
    adviceFor(modules),
  );
}
