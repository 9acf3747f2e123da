// The sites of one inlined call. Where the function opens with a loop, its first instruction runs on every turn, so the
// sites go on the ways into that loop.

import type { SourcePosition } from "../../model/location.js";
import { type Approach, indexOfInstruction, type Instruction, leaves, waysInto } from "../../x86/index.js";
import { AT } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { CodeView } from "../dwarf/line-table.js";
import { calleeNames, codeOf, NEVER_RETURNING } from "../module-code.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import { copyOf, type Site, siteAt, whereOf } from "../site.js";
import { DOUBT, foldingDoubts, loopDoubts, markDoubts } from "./doubts.js";
import { entriesOf, ownerOfRow } from "./duplicated-code.js";
import { flowOf } from "./function-flow.js";
import { siteOnWay } from "./site-on-way.js";
import { isBypassed, isHoisted, mayBeUnrolled, type Step, stepsIn, unrolledCopies } from "./unrolled-loops.js";

const NOT_YET_SET = "not computed yet: the hit comes just before the loop that the function opens with";

/** One of its own that an inlined function opens with. */
interface Loop {
  readonly head: CodeView;
  readonly ways: Approach[] | "unclear";
}

function isCodeOf(copy: FunctionCopy, address: number): boolean {
  const lines = copy.unit.lines();
  if (!copy.marksStatements) return copy.covers(address) || lines?.rowAt(address)?.line === 0;
  const statements = lines?.statementsIn({ start: address, end: address + 1 }) ?? [];
  return statements.every((it) => ownerOfRow(copy.outermost, it).isWithin(copy));
}

/** A loop's first instructions may have no line, and then lie before the inlined call's own range. */
function headBefore(module: ObjectFile, copy: FunctionCopy, point: CodeView): CodeView {
  const code = copy.marksStatements ? undefined : codeOf(module).functionAt(point.address);
  for (let index = code ? indexOfInstruction(code, point.address) : -1; code && index > 0; index--) {
    const [previous, { address }] = [code.instructions[index - 1]!, code.instructions[index]!];
    if (code.targets.has(address)) return address === point.address ? point : { address, view: 0 };
    if (previous.flow !== "next" || copy.unit.lines()?.rowAt(previous.address)?.line !== 0) break;
  }
  return point;
}

/** The ways into a loop of the inlined function's own that begins at `head`. Undefined where there is no such loop. */
function waysIntoLoop(module: ObjectFile, copy: FunctionCopy, head: number): Loop["ways"] | undefined {
  const code = codeOf(module).functionAt(head);
  const index = code?.targets.has(head) ? indexOfInstruction(code, head) : -1;
  if (!code || index < 0) return undefined;
  const previous = code.instructions[index - 1];
  const flow = flowOf(module, code);
  const isInCopy = ({ address }: Instruction): boolean => copy.covers(address);
  const isFallenInto = previous && !leaves(previous) && isInCopy(previous);
  if (!isFallenInto && !flow.branchesTo(head).some((from) => isInCopy(code.instructions[from]!))) return undefined;
  const ways = waysInto(flow, index, NOT_YET_SET);
  const isPadding = (address: number): boolean =>
    code.instructions[indexOfInstruction(code, address)]?.role === "filler";
  const isOwn = (address: number): boolean => address === head || isPadding(address) || isCodeOf(copy, address);
  const neverReturns = (address: number): boolean => {
    const { flow, target } = code.instructions[indexOfInstruction(code, address)]!;
    return flow === "call" && calleeNames(module, { target }).some((it) => NEVER_RETURNING.test(it));
  };
  const reached = flow.reachedFrom(head, (it) => isOwn(it) && !neverReturns(it));
  const turns = [...ways.keys()].filter((it) => reached.has(it) && isOwn(it) && copy.covers(it));
  // A loop that is never left for the caller's code is the caller's own `for (;;)`.
  if (turns.length === 0 || [...reached].every((it) => isOwn(it) && (flow.goesOnFrom(it) || neverReturns(it))))
    return undefined;
  const entering = [...ways].flatMap(([from, way]) => (turns.includes(from) ? [] : [way]));
  const isOnlyLoop = [...ways.keys()].every((it) => turns.includes(it) || !flow.dominates(head, it));
  const isKnown = isOnlyLoop && head !== code.start && entering.length > 0;
  return isKnown && entering.every((it) => it !== undefined) ? entering : "unclear";
}

/** Where each execution of an inlined call begins, and whether some may be missed. */
function beginningsOf(module: ObjectFile, copy: FunctionCopy): { points: CodeView[]; isUnclear: boolean } {
  const { outermost } = copy;
  const points = entriesOf(module, copy);
  if (!mayBeUnrolled(module, outermost)) return { points, isUnclear: false };
  const source = { around: copy.caller!, line: copy.calledAt.line, steps: stepsIn(module, copy) };
  const copies = unrolledCopies(
    module,
    source,
    points.map((it) => it.address),
  );
  if (!Array.isArray(copies)) return { points, isUnclear: copies === "unclear" };
  return { points: copies.map((address) => ({ address, view: 0 })), isUnclear: false };
}

function loopAt(module: ObjectFile, copy: FunctionCopy, point: CodeView): Loop | undefined {
  const head = copy.isGo ? undefined : headBefore(module, copy, point);
  const ways = head && waysIntoLoop(module, copy, head.address);
  return ways && { head, ways };
}

/** It works out again how the site was found. To keep that for each of a glob's sites would take tens of megabytes. */
function doubtsOfInlined(this: Site): string[] {
  const { module, point, entry } = whereOf(this);
  const copy = copyOf(this)!;
  const { outermost } = copy;
  const loop = loopAt(module, copy, point);
  const { points, isUnclear } = beginningsOf(module, copy);
  const sites = points.map((it) => it.address);
  const isMissed = (): boolean =>
    mayBeUnrolled(module, outermost) &&
    (isBypassed(module, outermost, stepsIn(module, copy), sites) || isHoisted(module, copy, sites));
  // Vector code further in may be that of a loop of its own.
  const isOwn = (step: Step): boolean => step.operation.address === point.address;
  return [
    ...foldingDoubts(module, entry),
    ...(copy.marksStatements && !copy.die.has(AT.entryPc, "own") ? [DOUBT.unmarkedEntry] : markDoubts(copy)),
    ...(loop
      ? [loop.ways === "unclear" ? DOUBT.loopHead : DOUBT.loopTakenAsOwn]
      : loopDoubts(module, outermost, point.address, isOwn)),
    ...(isUnclear || isMissed() ? [DOUBT.unrolled] : []),
  ];
}

export function inlinedSites(image: Image, module: ObjectFile, copy: FunctionCopy, position: SourcePosition): Site[] {
  const entry = copy.outermost.entry?.address;
  const siteOf = (point: CodeView): Site =>
    siteAt({ image, module, point, copy, entry, isInlinedEntry: true }, "inlined", position, doubtsOfInlined);
  const sites: Site[] = [];
  for (const point of beginningsOf(module, copy).points) {
    const loop = loopAt(module, copy, point);
    if (!loop || loop.ways === "unclear") sites.push(siteOf(point));
    else for (const way of loop.ways) sites.push(siteOnWay(siteOf(loop.head), way));
  }
  return sites;
}
