// Words for a run whose hits may not be one for each call, or for each execution of a line.

import { groupBy } from "../../model/memo.js";
import { count } from "../../model/words.js";
import type { Site } from "../../symbols/site.js";

/** To look into more would slow the start of a wide glob. `scope` can take longer. */
const MOST_SITES_EXAMINED = { run: 300, scope: 5000 };
const MOST_WARNINGS = 10;

const unexamined = (most: number): string =>
  `a tracepoint of over ${most} sites is not checked for lines and inlined calls that may miscount`;

/** In the order of their addresses, so that each function is decoded once. */
function examine(sites: readonly Site[]): Map<Site, readonly string[]> {
  const inOrder = sites.toSorted((a, b) => Number(a.address - b.address));
  return new Map(inOrder.map((site) => [site, (site.entryProbe ?? site).doubts?.() ?? []]));
}

function subjectOf(site: Site): string {
  const { function: name, file, line } = site.position;
  return site.kind === "line" ? `${file}:${line}` : `\`${name}\``;
}

/** Go's compiler makes no copies that cannot be counted. */
const mayBeCopy = ({ kind, module, address }: Site): boolean =>
  (kind === "line" || kind === "inlined") && !module.isGoAt(address);

/** For `scope`. Where sites are left out, the first of them says so. */
export function doubtsBySite(sites: readonly Site[]): Map<Site, readonly string[]> {
  const { scope } = MOST_SITES_EXAMINED;
  const skipped = sites.length > scope ? sites.find(mayBeCopy) : undefined;
  return skipped ? examine(sites.filter((it) => !mayBeCopy(it))).set(skipped, [unexamined(scope)]) : examine(sites);
}

export function doubtsAbout(sites: readonly Site[]): string[] {
  const { run, scope } = MOST_SITES_EXAMINED;
  if (sites.length > run)
    return sites.some(mayBeCopy) ? [`${unexamined(run)}; \`tracepin scope\` checks up to ${scope}`] : [];
  const doubts = examine(sites);
  const found = sites.flatMap((site) => doubts.get(site)!.map((doubt) => ({ doubt, subject: subjectOf(site) })));
  const warnings = Array.from(
    groupBy(found, (it) => it.doubt),
    ([doubt, some]) => {
      return `${[...new Set(some.map((it) => it.subject))].join(", ")}: ${doubt}`;
    },
  );
  const others = warnings.splice(MOST_WARNINGS).length;
  return others > 0 ? [...warnings, `\`tracepin scope\` shows ${count(others, "more such warning")}`] : warnings;
}
