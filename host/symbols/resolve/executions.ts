// An optimiser duplicates code when it unrolls a loop or threads a jump, and each duplicate needs a site. But the
// statements of one macro look just the same in the line table, and one site must do for them all. Only the flow of
// control tells the two apart.

import { fileAddress } from "../../model/address.js";
import { cached, RecentCache } from "../../model/memo.js";
import { FlowGraph, instructionAt, instructionsIn, successorsOf } from "../../x86/index.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Point, Row } from "../dwarf/line-table.js";
import type { ObjectFile } from "../object-file.js";

/** Beyond this many instructions, an execution is taken to go anywhere. */
const LONGEST_WALK = 2000;

const graphs = new RecentCache<FunctionCopy, FlowGraph | undefined>(20);

export function flowGraphOf({ file, code }: ObjectFile, outer: FunctionCopy): FlowGraph | undefined {
  return cached(graphs, outer, () => {
    const { entry, ranges } = outer;
    const pads = ranges.flatMap((it) => code().landingPads({ start: fileAddress(it.start), end: fileAddress(it.end) }));
    const instructions = ranges.flatMap((it) => instructionsIn(file, it));
    return entry && new FlowGraph(instructions, entry.address, pads.map(Number));
  });
}

/** The points among `others` that control may come to from `start`, before it comes to a row that `ends` the execution. */
function reachedFrom<T extends Point>(
  module: ObjectFile,
  outer: FunctionCopy,
  start: Point,
  others: readonly T[],
  ends: (row: Row) => boolean,
): readonly T[] {
  const reached: T[] = [];
  const addresses = new Set([start.address]);
  for (const address of addresses) {
    const after = address === start.address ? start.view : -1;
    const rows = outer.unit.lines()?.statementsIn({ start: address, end: address + 1 }) ?? [];
    const last = rows.find((it) => it.view > after && ends(it));
    reached.push(
      ...others.filter((it) => it.address === address && it.view > after && it.view < (last?.view ?? Infinity)),
    );
    const instruction = last ? undefined : instructionAt(module.file, address);
    if (instruction?.flow === "indirect-jump" || addresses.size > LONGEST_WALK) return others;
    for (const it of instruction ? successorsOf(instruction) : []) if (outer.covers(it)) addresses.add(it);
  }
  return reached;
}

/**
 * Chooses among `points`, of which the earlier are preferred, so that no execution passes two of those chosen.
 * With `keepFirst` the first is always chosen; otherwise it gives way to a point that runs before it.
 */
export function onePerExecution<T extends Point>(
  module: ObjectFile,
  outer: FunctionCopy,
  points: readonly T[],
  ends: (row: Row) => boolean,
  keepFirst = false,
): T[] {
  if (points.length < 2) return [...points];
  const otherThan = (point: T): T[] => points.filter((it) => it !== point);
  const reach = new Map(points.map((it) => [it, reachedFrom(module, outer, it, otherThan(it), ends)]));
  const leadsTo = (from: T, to: T): boolean => reach.get(from)?.includes(to) ?? false;
  const heads = points.filter(
    (it, index) => (keepFirst && index === 0) || !points.some((other) => leadsTo(other, it) && !leadsTo(it, other)),
  );
  const chosen: T[] = [];
  for (const point of new Set([...heads, ...points])) {
    if (!chosen.some((it) => leadsTo(it, point) || leadsTo(point, it))) chosen.push(point);
  }
  return chosen;
}
