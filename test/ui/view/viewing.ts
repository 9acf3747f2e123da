import { afterAll } from "vitest";
import { TraceFile } from "../../../host/trace/trace-file.js";
import { Sources } from "../../../host/trace/values/sources.js";
import { answer } from "../../../host/ui/view/questions.js";
import { serve } from "../../../host/ui/view/server.js";
import { ViewedTrace } from "../../../host/ui/view/viewed-trace.js";
import { compile } from "../../support/compile.js";
import { record } from "../../support/tracepin.js";

export const MARKUP_NAME = "<img/src=x/onerror=alert(1)>burst";

export function viewed(path: string, sourceDirectories: string[] = []) {
  return new ViewedTrace(TraceFile.open(path), new Sources(new Map(), sourceDirectories), path);
}

export function answerTo(trace: ViewedTrace, question: string, asks: object) {
  const scan = answer(trace, question, new URLSearchParams(asks));
  for (let step = scan.next(); ; step = scan.next()) if (step.done) return step.value;
}

const servers: { close(): void }[] = [];
afterAll(() => servers.forEach((server) => server.close()));

/** A server in this process, which lasts until the test file ends. */
export async function serving(path: string, sourceDirectories?: string[]) {
  const server = await serve(viewed(path, sourceDirectories), 0);
  servers.push(server);
  return server;
}

export function recordBurst(tracepoints: string[], count: number, flags: string[]) {
  return record(tracepoints, [compile("view/burst.c", "gcc -O2"), String(count)], [...flags]);
}
