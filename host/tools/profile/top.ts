// The busiest functions of each second, as a profile is taken.

import { isatty } from "node:tty";
import { printJson, STDOUT, write } from "../../command/streams.js";
import { NS_A_MS, NS_A_SECOND } from "../../model/time.js";
import { count } from "../../model/words.js";
import { libc } from "../../system/libc.js";
import { forTerminal } from "../../trace/values/terminal.js";
import type { Session } from "../../tracer/session.js";
import { sampledEventOf, type StackSum, sumOf } from "./samples.js";
import { functionShares, shareLines, totalWeight } from "./shares.js";

const TIOCGWINSZ = 0x5413;
/** `struct winsize` has the rows and columns, then the same in pixels. */
const WINDOW_SIZE_FIELDS = 4;
const USUAL = { rows: 24, columns: 80 };

const ioctl = libc.func("int ioctl(int descriptor, unsigned long request, void *size)");

/** Node tells it only through a stream, which would change a terminal that a launched program shares. */
function terminalSize(descriptor: number): { rows: number; columns: number } {
  const size = new Uint16Array(WINDOW_SIZE_FIELDS);
  ioctl(descriptor, TIOCGWINSZ, size);
  return { rows: size[0] || USUAL.rows, columns: size[1] || USUAL.columns };
}

export interface TopFlags {
  /** In milliseconds. */
  readonly interval?: number;
  readonly json?: boolean;
}

const INTERVAL_MS = 1000;
const ROWS_IN_A_PIPE = 20;
/** The heading, a blank line, the names of the columns, and the line that the cursor is left on. */
const OTHER_LINES = 4;
const CLEAR_SCREEN = "\x1b[H\x1b[J";

/** False where the reader has gone. */
async function draw(session: Session, samples: StackSum[], span: number, { json }: TopFlags): Promise<boolean> {
  const { time, catalogue } = session;
  const shares = functionShares(samples, "self");
  if (json) return printJson(shares.map((share) => ({ time, ...share }))).then(() => write(""));
  const event = sampledEventOf(catalogue)!;
  const load = event.includes("-clock") ? `, ${(totalWeight(samples) / span).toFixed(2)} CPUs` : "";
  const lost = catalogue.lost > 0 ? `, ${catalogue.lost} lost so far` : "";
  const heading = `${(time / NS_A_SECOND).toFixed(1)}s: ${count(samples.length, "sample")} of ${event}${load}${lost}`;
  const size = isatty(STDOUT) ? terminalSize(STDOUT) : undefined;
  const rows = shares.slice(0, size ? Math.max(1, size.rows - OTHER_LINES) : ROWS_IN_A_PIPE);
  const lines = [heading, "", ...shareLines(rows)].map((line) => `${forTerminal(line).slice(0, size?.columns)}\n`);
  return write(size ? CLEAR_SCREEN + lines.join("") : `${lines.join("")}\n`);
}

export async function showTop(session: Session, flags: TopFlags): Promise<void> {
  const interval = (flags.interval ?? INTERVAL_MS) * NS_A_MS;
  let samples: StackSum[] = [];
  let since = 0;
  for await (const frames of session.batches()) {
    for (const frame of frames) if (frame.probe.kind === "sample") samples.push(sumOf(frame));
    if (session.time - since < interval) continue;
    if (!(await draw(session, samples, session.time - since, flags))) return;
    [samples, since] = [[], session.time];
  }
  // A sliver of an interval should not take the place of the last whole one.
  const isWorthShowing = since === 0 || (!isatty(STDOUT) && samples.length > 0);
  if (isWorthShowing) await draw(session, samples, session.time - since, flags);
}
