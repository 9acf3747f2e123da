import { count } from "../model/words.js";
import { type Share, sharesOf, type Tally } from "./tally.js";

/** With more, only the totals are given. */
const MOST_FILES_LISTED = 20;
const TENTHS_OF_PERCENT = 1000;

/** Rounded down, so that 100% means all. */
function percent({ ran, all }: Share): string {
  return all === 0 ? "-" : `${(Math.floor((TENTHS_OF_PERCENT * ran) / all) / 10).toFixed(1)}%`;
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
