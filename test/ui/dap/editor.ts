import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { DebugClient } from "@vscode/debugadapter-testsupport";
import type { DebugProtocol } from "@vscode/debugprotocol";
import { afterAll } from "vitest";
import { CLI } from "../../support/tracepin.js";

const adapters: ChildProcessWithoutNullStreams[] = [];
afterAll(() => adapters.forEach((adapter) => adapter.kill("SIGKILL")));

export class Editor extends DebugClient {
  readonly adapter: ChildProcessWithoutNullStreams;
  threadId = 0;
  /** What is beside each line. */
  beside: Record<number, string> = {};
  /** By category. */
  readonly output: Record<string, string> = { console: "", stdout: "" };

  constructor(...parameters: string[]) {
    super(process.execPath, CLI, "tracepin");
    this.defaultTimeout = 60_000;
    this.adapter = spawn(process.execPath, [CLI, "dap", ...parameters]);
    adapters.push(this.adapter);
    this.connect(this.adapter.stdout, this.adapter.stdin);
    this.on("output", ({ body }) => (this.output[body.category] += body.output));
    this.on("tracepinValues", ({ body: { lines } }: { body: { lines: { line: number; text: string }[] } }) => {
      this.beside = Object.fromEntries(lines.map(({ line, text }) => [line, text]));
    });
  }

  /** Sends a request, and waits for the stop that follows. */
  async move(command: string, parameters: object = {}) {
    const [[{ body }]] = await Promise.all([
      once(this, "stopped"),
      this.send(command, { threadId: this.threadId, ...parameters }),
    ]);
    this.threadId = body.threadId;
    return { ...body, snapshot: Number(await this.value("$trace_frame")) };
  }

  async snapshotsAfter(...commands: string[]) {
    const snapshots = [];
    for (const command of commands) snapshots.push((await this.move(command)).snapshot);
    return snapshots;
  }

  async value(expression: string, frameId?: number) {
    return (await this.evaluateRequest({ expression, frameId })).body.result;
  }

  async stack(threadId = this.threadId) {
    return (await this.stackTraceRequest({ threadId })).body.stackFrames;
  }

  async children({ variablesReference }: { variablesReference: number }) {
    const { variables } = (await this.variablesRequest({ variablesReference })).body;
    return Object.fromEntries(variables.map((variable) => [variable.name, variable]));
  }

  async breakAt(path: string, breakpoints: DebugProtocol.SourceBreakpoint[]) {
    return (await this.setBreakpointsRequest({ source: { path }, breakpoints })).body.breakpoints;
  }
}
