// A script, and a program to start, as the command line gives them.

import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { describeSystemError } from "../system/errno.js";
import { errors } from "./errors.js";
import type { Source } from "./syntax.js";

const MAX_SCRIPT_BYTES = 1 << 20;
const STDIN = 0;
const WORD = /(?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+/gs;
const QUOTING = /\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"/gs;

/** `-` is standard input. */
export async function readSource(path: string): Promise<Source> {
  const stream = createReadStream(path, {
    end: MAX_SCRIPT_BYTES,
    ...(path === "-" && { fd: STDIN, autoClose: false }),
  });
  const bytes = await buffer(stream).catch((error: unknown) => {
    throw errors.unreadable(path, describeSystemError(error));
  });
  if (bytes.length > MAX_SCRIPT_BYTES) throw errors.tooLong(path, MAX_SCRIPT_BYTES);
  return { name: path, text: new TextDecoder().decode(bytes) };
}

/** Quotes and backslashes work as in a shell. Nothing is expanded. */
export function wordsOf(command: string): string[] {
  const words = command.match(WORD);
  if (!words || command.replace(WORD, "").trim() !== "") throw errors.badCommand(command);
  const unquoted = (_: string, escaped?: string, single?: string, double?: string): string =>
    escaped ?? single ?? double!.replace(/\\(["\\$`])/g, "$1");
  return words.map((word) => word.replace(QUOTING, unquoted));
}
