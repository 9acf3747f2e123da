// A script, and a program to start, as the command line gives them.

import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { hasOpenQuote, shellWords } from "../language/shell-words.js";
import { describeSystemError } from "../system/errno.js";
import { errors } from "./errors.js";
import type { Source } from "./syntax.js";

const MAX_SCRIPT_BYTES = 1 << 20;
const STDIN = 0;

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

export function wordsOf(command: string): string[] {
  if (command.trim() === "" || hasOpenQuote(command)) throw errors.badCommand(command);
  return shellWords(command);
}
