// A trace is in time order, and its tree is shown a thread at a time. The first thread's lines go straight out, and the
// others' wait in a file.

import { closeSync, openSync } from "node:fs";
import { Spool } from "../trace/spool.js";
import { readAt } from "../trace/trace-file.js";
import type { Calls } from "./calls.js";
import { ByThread } from "./threads.js";
import { JsonTree, TextTree, type ThreadId, TREE_HEADING, type TreeOptions } from "./tree.js";

interface Thread {
  readonly lines: string[];
  readonly spooled: { readonly offset: number; readonly size: number }[];
}

/** Runs of lines, which are safe for a terminal. */
export function* treeByThread(calls: Calls, options: TreeOptions & { readonly json?: boolean }): Generator<string> {
  const threads = new ByThread((): Thread => ({ lines: [], spooled: [] }));
  const emit = ({ pid, lane }: ThreadId, line: string): void => void threads.get(pid, lane).lines.push(line);
  const walk = calls.walk(options.json ? new JsonTree(options, emit) : new TextTree(options, emit));
  if (!options.json) yield TREE_HEADING;
  let spool: Spool | undefined;
  let offset = 0;
  try {
    for (let hasMore = true; hasMore;) {
      hasMore = walk.step();
      for (const thread of threads.all.filter(({ lines }) => lines.length > 0)) {
        const text = thread.lines.splice(0).join("\n");
        if (thread === threads.all[0]) yield text;
        else {
          const bytes = Buffer.from(text);
          (spool ??= new Spool("the tree")).append(bytes);
          thread.spooled.push({ offset, size: bytes.length });
          offset += bytes.length;
        }
      }
    }
    if (spool) yield* readBack(spool, threads.all.slice(1), options.json ? [] : [""]);
  } finally {
    spool?.close();
  }
}

function* readBack(spool: Spool, threads: readonly Thread[], separator: readonly string[]): Generator<string> {
  const descriptor = openSync(spool.path, "r");
  try {
    for (const { spooled } of threads) {
      yield* separator;
      for (const { offset, size } of spooled) yield readAt(descriptor, offset, size).toString();
    }
  } finally {
    closeSync(descriptor);
  }
}
