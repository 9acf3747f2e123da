// A script, and a program to start, as the command line gives them.

import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { STDIN } from "../../command/streams.js";
import { namesOfExpected } from "../../compile/language/errors.js";
import { hasOpenQuote, shellWords } from "../../compile/language/splitting.js";
import { parse, SyntaxError as GrammarError } from "../../generated/d.js";
import { describeSystemError } from "../../system/errno.js";
import { errors } from "./errors.js";
import type { Item, DSource } from "./syntax.js";
import { STANDARD_TYPE_NAMES } from "./types.js";
import { bytesOf } from "./values.js";

const MAX_SCRIPT_BYTES = 1 << 20;

/** `-` is standard input. */
export async function readSource(path: string): Promise<DSource> {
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

const MAX_DEPTH = 200;

/** Several sources make one script, so a type of one is known in the next. */
export function parseScript(sources: readonly DSource[]): Item[] {
  const typeNames = new Set(STANDARD_TYPE_NAMES);
  return sources.flatMap((source) => {
    try {
      return parse(source.text, { source, errors, typeNames, bytesOf, maxDepth: MAX_DEPTH }) as Item[];
    } catch (error) {
      if (!(error instanceof GrammarError)) throw error;
      const expected = (error.expected ?? []).filter(({ type }) => type !== "end");
      throw errors.unexpected({ source, offset: error.location.start.offset }, namesOfExpected(expected));
    }
  });
}
