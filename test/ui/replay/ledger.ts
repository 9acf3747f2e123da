// A trace of programs/replay/ledger.c, and a way to replay it in this process.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { TraceFile } from "../../../host/trace/trace-file.js";
import { Sources } from "../../../host/trace/values/sources.js";
import { CommandReader } from "../../../host/ui/replay/prompt.js";
import { ReplaySession } from "../../../host/ui/replay/session.js";
import { compile, PROGRAMS } from "../../support/compile.js";
import { newTracePath, tracepin } from "../../support/tracepin.js";

export const LEDGER = join(PROGRAMS, "replay/ledger.c");
const LEDGER_LINES = readFileSync(LEDGER, "utf8").split("\n");

export const lineOf = (comment: string) => LEDGER_LINES.findIndex((line) => line.endsWith(`// ${comment}`)) + 1;

export const ledgerProgram = () => compile("replay/ledger.c", "gcc -O0 -g -no-pie -pthread");

/** The frames are of tracepoints 1 2 1 1 2 1, and then four of 3, from two threads in turn. */
export function recordLedger(...parameters: string[]) {
  const path = newTracePath();
  const tracepoints = [
    `ledger.c:${lineOf("post")} collect $regs, $args, $locals, *entry, totals, motto, rate, $stack, $posts += 1`,
    `ledger.c:${lineOf("check")} collect cents`,
    `ledger.c:${lineOf("audit")} collect auditor, round`,
  ].flatMap((tracepoint) => ["-e", tracepoint]);
  const run = tracepin(["record", "-o", path, ...tracepoints, "--", ledgerProgram(), ...parameters]);
  expect(run.status, run.stderr).toBe(0);
  return path;
}

/** `type` gives what the lines print, messages included. */
export function replayOf(trace: TraceFile, sources = new Sources(trace.catalogue.sources)) {
  let printed = "";
  const add = (text: string) => void (printed += text);
  const session = new ReplaySession(trace, sources, { data: add, message: add, endLine() {}, drained: async () => {} });
  const reader = new CommandReader(session);
  const type = async (...lines: string[]) => {
    printed = "";
    for (const text of lines) await reader.feed({ text });
    await reader.finish();
    return printed.replace(/\n$/, "");
  };
  return { session, reader, type };
}
