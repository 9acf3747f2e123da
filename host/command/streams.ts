// Node's own stdout and stderr make a pipe non-blocking, and a launched program shares that pipe and would get EAGAIN.
// So commands write to the descriptors themselves, through here.

import { createWriteStream, type WriteStream, writeSync } from "node:fs";
import { promisify } from "node:util";
import { TracepinError } from "../model/error.js";
import { describeSystemError, hasCode, unlessFailed } from "../system/errno.js";
import { forTerminal, unicodeEscape, UNSAFE_CHARACTERS } from "../trace/values/terminal.js";

export const STDIN = 0;
export const STDOUT = 1;
export const STDERR = 2;
const BATCH_CHARACTERS = 1 << 16;

/** A message for people, on stderr. Hints are indented under it. */
export function say(message: string, hints: readonly string[] = []): void {
  const text = [message, ...hints.map((hint) => `  ${hint}`)].map((line) => `${forTerminal(line)}\n`).join("");
  // There is nowhere left to report a failure, and the process must still be left in good order.
  unlessFailed(() => writeSync(STDERR, text));
}

export function warn(message: string): void {
  say(`tracepin: warning: ${message}`);
}

export function openStdout(): WriteStream {
  return createWriteStream("", { fd: STDOUT, autoClose: false }).on("error", () => undefined);
}

export const unwritableStdout = (cause: unknown): TracepinError =>
  new TracepinError("file", `cannot write to standard output: ${describeSystemError(cause)}`);

let stdout: WriteStream | undefined;

export async function write(text: string | Uint8Array): Promise<boolean> {
  stdout ??= openStdout();
  try {
    await promisify<string | Uint8Array, void>(stdout.write.bind(stdout))(text);
    return true;
  } catch (error) {
    if (hasCode(error, "EPIPE")) return false;
    throw unwritableStdout(error);
  }
}

/** A line for each item. False where the reader has gone, as `head` does. */
export async function print<T>(items: Iterable<T>, format: (item: T) => string): Promise<boolean> {
  let text = "";
  for (const item of items) {
    text += `${format(item)}\n`;
    if (text.length < BATCH_CHARACTERS) continue;
    if (!(await write(text))) return false;
    text = "";
  }
  return text === "" || write(text);
}

/** For lines that hold text from a program or a user. */
export async function printLines(lines: Iterable<string>): Promise<void> {
  await print(lines, forTerminal);
}

/** JSON escapes the control characters below space. This escapes the rest that a terminal acts on. */
export async function printJson(objects: Iterable<unknown>): Promise<void> {
  await print(objects, (object) => JSON.stringify(object).replace(UNSAFE_CHARACTERS, unicodeEscape));
}
