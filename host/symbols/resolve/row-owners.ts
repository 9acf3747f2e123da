// A row of the line table does not say to which function it belongs. With gcc its address cannot tell: a statement
// without code of its own shares the address of whatever comes next, which may be of another inlined function.

import { cached, groupBy, RecentCache } from "../../model/memo.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Row } from "../dwarf/line-table.js";

const copiesByFile = new RecentCache<FunctionCopy, Map<string | undefined, FunctionCopy[]>>(100);

function firstLine(copy: FunctionCopy): number {
  return copy.source.definedAt.line ?? 0;
}

/** How far a row is from a copy's code, in bytes. Rows that touch it get less than one, the surest least. */
function separation(copy: FunctionCopy, { address, view }: Row): number {
  const { entry } = copy;
  if (copy.caller && entry?.address === address) return entry.view <= view ? -1 / (1 + view - entry.view) : 0.75;
  if (copy.covers(address)) return 0;
  return copy.ranges.reduce(
    (least, { start, end }) => Math.min(least, end <= address ? address - end + 0.5 : start - address),
    Infinity,
  );
}

/** The copy, `outer` or one inlined into it, whose source holds the row's line. */
export function ownerOfRow(outer: FunctionCopy, row: Row): FunctionCopy {
  const innermost = outer.innermostAt(row.address);
  if (!outer.unit.marksStatements()) return innermost;
  const byFile = cached(copiesByFile, outer, () => groupBy(outer.family(), (it) => it.source.definedAt.file?.path));
  const before = (byFile.get(row.file?.path) ?? []).filter((it) => firstLine(it) <= row.line);

  // DWARF gives no last line, so a function is taken to reach to the next. That cannot hold for a lambda.
  const possible = before.filter(
    (it) => !it.caller || !it.source.isNested || (innermost.isWithin(it) && separation(it, row) <= 0),
  );
  const latest = possible.reduce((most, it) => Math.max(most, firstLine(it)), 0);
  let [best, least] = [innermost, Infinity];
  for (const copy of possible.filter((it) => firstLine(it) === latest)) {
    const apart = separation(copy, row);
    if (apart <= least) [best, least] = [copy, apart];
  }
  return best;
}
