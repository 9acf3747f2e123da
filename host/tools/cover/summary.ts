import { count } from "../../model/words.js";
import { type Share, sharesOf, type Tally } from "./tally.js";

/** With more, only the totals are given. */
const MOST_FILES_LISTED = 20;
const LEAST_PERCENT = 0.1;

/** As genhtml rounds it: only none is 0%, and only all is 100%. */
function percent({ ran, all }: Share): string {
  if (all === 0) return "-";
  const [least, most] = [ran > 0 ? LEAST_PERCENT : 0, ran < all ? 100 - LEAST_PERCENT : 100];
  return `${Math.min(most, Math.max(least, (100 * ran) / all)).toFixed(1)}%`;
}

export function describeModules([first, ...others]: readonly string[]): string {
  if (first === undefined) return "the lines of what it loads later";
  return `the lines of ${first}${others.length > 0 ? ` and ${count(others.length, "more module")}` : ""}`;
}

/** With a heading. The last column is the file, and the others are numbers. */
export function fileRows({ files }: Tally): string[][] {
  if (files.length > MOST_FILES_LISTED) return [];
  const rows = files.map(([path, file]) => {
    const { lines, functions } = sharesOf([file]);
    return [percent(lines), `${lines.ran}/${lines.all}`, `${functions.ran}/${functions.all}`, path];
  });
  return [["ran", "lines", "functions", "file"], ...rows];
}

export function describeTotals({ files }: Tally): string {
  const { lines, functions } = sharesOf(files.map(([, file]) => file));
  const describe = (share: Share, noun: string): string =>
    `${share.ran} of ${count(share.all, noun)} (${percent(share)})`;
  return `${describe(lines, "line")} and ${describe(functions, "function")} ran, in ${count(files.length, "file")}`;
}
