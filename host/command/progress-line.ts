// One line on the terminal that says what a slow start is doing, and that is gone when the work is done.

import { writeSync } from "node:fs";
import { isatty } from "node:tty";
import { unlessFailed } from "../system/errno.js";
import { listenToProgress } from "../system/progress.js";
import { forTerminal } from "../trace/values/terminal.js";
import { STDERR } from "./streams.js";

const SILENT_MS = 1000;
const REDRAW_MS = 100;
const ERASE_LINE = "\r\x1b[K";
/** A line that wrapped could not be erased. */
const MOST_COLUMNS = 79;

/** `work` must print nothing. */
export async function withProgressLine<T>(work: () => T | Promise<T>): Promise<T> {
  if (process.env.TERM === "dumb" || !isatty(STDERR)) return work();
  const draw = (text: string): unknown => unlessFailed(() => writeSync(STDERR, ERASE_LINE + text));
  let [dueAt, isShown] = [performance.now() + SILENT_MS, false];
  listenToProgress((doing, done, total) => {
    if (performance.now() < dueAt) return;
    [dueAt, isShown] = [performance.now() + REDRAW_MS, true];
    const share = total ? `: ${Math.floor((100 * done) / total)}%` : "";
    draw(`tracepin: ${forTerminal(doing)}${share}`.slice(0, MOST_COLUMNS));
  });
  try {
    return await work();
  } finally {
    listenToProgress(undefined);
    if (isShown) draw("");
  }
}
