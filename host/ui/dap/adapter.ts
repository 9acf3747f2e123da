// The Debug Adapter Protocol, over a recorded trace or a running process. To be stopped is to be at one snapshot.

import {
  BreakpointEvent,
  DebugSession,
  Event,
  InitializedEvent,
  OutputEvent,
  Response,
  TerminatedEvent,
} from "@vscode/debugadapter";
import type { DebugProtocol as Dap } from "@vscode/debugprotocol";
import { ENDING_SIGNALS } from "../../system/signals.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { isStandardInput, openReadable, type ReaderFlags } from "../cli/open-trace.js";
import { Interrupted } from "../replay/errors.js";
import { BACKWARDS, FORWARDS } from "../replay/timeline.js";
import { type Attach, attachOf, checkArguments, type Defaults, type Launch, launchOf } from "./arguments.js";
import type { Attachment, Editor } from "./attachment.js";
import { type Requested, BreakpointRequests } from "./breakpoints.js";
import { errors, wordsOf } from "./errors.js";
import { Playback, type StopEvent, threadIdOf } from "./playback.js";

const CAPABILITIES: Dap.Capabilities = {
  supportsConfigurationDoneRequest: true,
  supportsStepBack: true,
  supportsRestartRequest: true,
  supportsFunctionBreakpoints: true,
  supportsConditionalBreakpoints: true,
  supportsHitConditionalBreakpoints: true,
  supportsLogPoints: true,
  supportsBreakpointLocationsRequest: true,
  supportsEvaluateForHovers: true,
  supportsValueFormattingOptions: true,
  supportsCompletionsRequest: true,
  supportsTerminateRequest: true,
};

/** In the debug console, what follows this is a command of `replay`. */
const COMMAND_PREFIX = "`";
const FAILURE_ID = 1;
/** How the library begins its words for an error of the output. */
const WRITE_FAILURE = "outStream error";
/** tracepin's own event. It has all that is to be shown beside source lines, in place of what the last had. */
const VALUES_EVENT = "tracepinValues";

/** Gives the body of the response. */
type Handler = (parameters: never) => unknown;

type BreakpointTexts = Pick<Requested, "condition" | "hitCondition" | "logMessage">;

const textsOf = ({ condition, hitCondition, logMessage }: BreakpointTexts): BreakpointTexts => ({
  condition,
  hitCondition,
  logMessage,
});

class Adapter extends DebugSession {
  /** Settles when the editor has left. */
  readonly ended: Promise<void>;
  #end!: () => void;
  /** A session has one of these two. */
  #replay: Playback | undefined;
  #live: Attachment | undefined;
  #launch: Launch | undefined;
  /** To reach a host may take for ever, and an editor that leaves must not wait for that. */
  #attaching: AbortController | undefined;
  /** The body of the last `VALUES_EVENT`, as JSON. */
  #shownValues = JSON.stringify([]);
  #isConfigured = false;
  #isMoving = false;
  readonly #requested = new BreakpointRequests();
  /** Requests are answered in order, though some take a while. */
  #queue = Promise.resolve();
  /** What must follow the response to the request in hand. */
  #afterResponse: (() => unknown) | undefined;

  constructor(private readonly defaults: Defaults) {
    super();
    this.setDebuggerLinesStartAt1(true);
    this.setDebuggerColumnsStartAt1(true);
    let failure: Error | undefined;
    // The library shuts down after any error. One in writing says only that the editor has gone.
    this.prependListener("error", ({ body }: Dap.Event) => {
      if (!String(body).startsWith(WRITE_FAILURE)) failure ??= errors.badMessage(String(body));
    });
    this.ended = new Promise((resolve, reject) => (this.#end = () => (failure ? reject(failure) : resolve())));
  }

  override shutdown(): void {
    this.#attaching?.abort();
    this.#interrupt();
    this.#enqueue(async () => {
      await this.#live?.leave();
      this.#replay?.close();
      this.#replay = undefined;
      this.#end();
    });
  }

  protected override dispatchRequest(request: Dap.Request): void {
    const isLeaving = ["disconnect", "terminate"].includes(request.command);
    if (isLeaving) this.#attaching?.abort();
    if (isLeaving || request.command === "pause") this.#interrupt();
    // An editor asks which threads there are before it pauses one.
    if (this.#isMoving && request.command === "threads")
      this.sendResponse({ ...new Response(request), body: { threads: this.#playback.threads() } });
    else this.#enqueue(() => this.#answer(request));
  }

  #enqueue(work: () => Promise<void>): void {
    this.#queue = this.#queue.then(work).catch((error: unknown) => this.#say(wordsOf(error)));
  }

  protected override initializeRequest(response: Dap.InitializeResponse): void {
    this.sendResponse({ ...response, body: CAPABILITIES });
    this.sendEvent(new InitializedEvent());
  }

  readonly #handlers: Record<string, Handler> = {
    launch: (parameters: object) => this.#openTrace(parameters),
    attach: (parameters: object) => {
      const attach = attachOf(parameters, this.defaults);
      return attach ? this.#attach(attach) : this.#openTrace(parameters);
    },
    configurationDone: () => {
      this.#isConfigured = true;
      if (this.#launch) this.#start();
    },
    restart: () => (this.#live ? this.#resume(this.#live) : this.#start()),
    terminate: async () => {
      await this.#live?.leave();
      this.#afterResponse = () => this.sendEvent(new TerminatedEvent());
    },
    disconnect: async () => {
      await this.#live?.leave();
      this.#afterResponse = () => this.shutdown();
    },
    pause: () => void (this.#afterResponse = () => this.#live?.pause()),

    setExceptionBreakpoints: () => undefined,
    setBreakpoints: ({ source, breakpoints, lines }: Dap.SetBreakpointsArguments) => {
      const asked: Dap.SourceBreakpoint[] = breakpoints ?? lines?.map((line) => ({ line })) ?? [];
      const lineOf = (line: number): number => this.convertClientLineToDebugger(line);
      const fromOne = asked.map((it) => ({ ...textsOf(it), source, line: lineOf(it.line) }));
      return this.#settle(this.#requested.set(fromOne, source));
    },
    setFunctionBreakpoints: ({ breakpoints }: Dap.SetFunctionBreakpointsArguments) => {
      const asked = breakpoints.map((it) => ({ ...textsOf(it), name: it.name }));
      return this.#settle(this.#requested.set(asked));
    },
    breakpointLocations: ({ source, line: first, endLine: last = first }: Dap.BreakpointLocationsArguments) => {
      const lines =
        this.#replay?.breakpoints.linesIn(source).map((line) => this.convertDebuggerLineToClient(line)) ?? [];
      return { breakpoints: lines.filter((line) => first <= line && line <= last).map((line) => ({ line })) };
    },

    next: ({ singleThread }: Dap.NextArguments) => this.#move((it) => it.step(FORWARDS, singleThread)),
    stepBack: ({ singleThread }: Dap.StepBackArguments) => this.#move((it) => it.step(BACKWARDS, singleThread)),
    stepIn: () => this.#move((it) => it.step(FORWARDS, true)),
    stepOut: () => this.#move((it) => it.stepOut()),
    continue: () => {
      if (this.#live) this.#resume(this.#live);
      else this.#move((it) => it.run(FORWARDS, this.#requested.all));
      return { allThreadsContinued: true };
    },
    reverseContinue: () =>
      this.#move((it) => (this.#live ? it.stepBackInTracepoint() : it.run(BACKWARDS, this.#requested.all))),

    threads: () => ({ threads: (this.#open ?? this.#live)?.threads() ?? [] }),
    stackTrace: async ({ threadId, startFrame = 0, levels }: Dap.StackTraceArguments) => {
      const all = await this.#playback.stack(threadId);
      const stackFrames = all.slice(startFrame, levels ? startFrame + levels : undefined).map((frame) => ({
        ...frame,
        line: frame.source ? this.convertDebuggerLineToClient(frame.line) : 0,
        column: frame.source ? this.convertDebuggerColumnToClient(frame.column) : 0,
      }));
      return { stackFrames, totalFrames: all.length };
    },
    source: ({ source, sourceReference }: Dap.SourceArguments) => ({
      content: this.#playback.files.textOf(source?.sourceReference ?? sourceReference),
    }),
    scopes: ({ frameId }: Dap.ScopesArguments) => ({
      scopes: this.#playback.tree.scopes(this.#playback.evaluatorAt(frameId)),
    }),
    variables: (parameters: Dap.VariablesArguments) => ({ variables: this.#playback.tree.variables(parameters) }),
    evaluate: (parameters: Dap.EvaluateArguments) => this.#evaluate(parameters),
    completions: ({ text, column, frameId }: Dap.CompletionsArguments) => ({
      targets: this.#playback.completions(text.slice(0, this.convertClientColumnToDebugger(column) - 1), frameId),
    }),
  };

  /** The trace in which a snapshot is selected, if one is. */
  get #open(): Playback | undefined {
    return this.#replay ?? this.#live?.playback;
  }

  get #playback(): Playback {
    if (!this.#open) throw this.#live ? errors.notPaused() : errors.notLaunched();
    return this.#open;
  }

  #interrupt(): void {
    if (this.#open && this.#isMoving) this.#open.session.timeline.interruption.isRequested = true;
  }

  async #answer(request: Dap.Request): Promise<void> {
    const parameters = (request.arguments ?? {}) as object;
    // The library refuses a client that leaves the format of paths to its default.
    if (request.command === "initialize")
      return super.dispatchRequest({ ...request, arguments: { pathFormat: "path", ...parameters } });
    const response = new Response(request);
    this.#afterResponse = undefined;
    try {
      if (!Object.hasOwn(this.#handlers, request.command)) throw errors.unsupported(request.command);
      checkArguments(request.command, parameters);
      this.sendResponse({ ...response, body: await this.#handlers[request.command]!(parameters as never) });
    } catch (error) {
      const [variables, showUser] = [{ _words: wordsOf(error) }, ["launch", "attach"].includes(request.command)];
      return this.sendErrorResponse(response, { id: FAILURE_ID, format: "{_words}", variables, showUser });
    }
    await (this.#afterResponse as (() => unknown) | undefined)?.();
  }

  async #openTrace(parameters: object): Promise<void> {
    if (this.#replay ?? this.#live) throw errors.launchedTwice();
    const launch = launchOf(parameters, this.defaults);
    if (isStandardInput(launch.trace)) throw errors.traceOnStandardInput();
    const file = await openReadable(launch.trace, launch);
    const playback = new Playback(file, launch.sourceDirs);
    const first = await playback.session.timeline.first();
    if (!first) {
      file.close();
      throw errors.noSnapshots(launch.trace);
    }
    playback.moveTo(first);
    [this.#replay, this.#launch] = [playback, launch];
    for (const damage of file.damage) this.#say(`warning: ${launch.trace}: ${damage}`);
    await this.#settleEarlyBreakpoints();
    if (this.#isConfigured) this.#start();
  }

  async #attach(attach: Attach): Promise<void> {
    if (this.#replay ?? this.#live) throw errors.launchedTwice();
    const { Attachment } = await import("./attachment.js");
    const editor: Editor = {
      send: (event) => this.sendEvent(event),
      say: (text) => this.#say(text),
      log: (request, lines) => this.#log(request, lines),
      showValues: () => this.#showValues(),
      stopAt: (stop) => this.#stopAt(stop),
      enqueue: (work) => this.#enqueue(work),
    };
    this.#attaching = new AbortController();
    this.#live = await Attachment.start(attach, editor, this.#attaching.signal).finally(
      () => (this.#attaching = undefined),
    );
    await this.#settleEarlyBreakpoints();
  }

  /** Arms or checks breakpoints that have just been set. */
  async #settle(fresh: readonly Requested[]): Promise<{ breakpoints: Dap.Breakpoint[] }> {
    await this.#live?.run.setBreakpoints(this.#requested.all, fresh);
    return { breakpoints: fresh.map((it) => this.#describe(it)) };
  }

  async #settleEarlyBreakpoints(): Promise<void> {
    const { breakpoints } = await this.#settle(this.#requested.all);
    for (const breakpoint of breakpoints) this.sendEvent(new BreakpointEvent("changed", breakpoint));
  }

  #resume(live: Attachment): void {
    this.#afterResponse = () => live.resume();
  }

  #start(): void {
    this.#move((it) => it.runFromStart(this.#launch?.stopOnEntry ? [] : this.#requested.all));
  }

  #describe(breakpoint: Requested): Dap.Breakpoint {
    const outcome = this.#live
      ? this.#live.run.placements.refusalOf(breakpoint)
      : (this.#replay?.breakpoints.filterFor(breakpoint) ?? errors.notLaunched().message);
    const verdict = typeof outcome === "string" ? { verified: false, message: outcome } : { verified: true };
    if (!("line" in breakpoint)) return { id: breakpoint.id, ...verdict };
    const { id, line, source } = breakpoint;
    return { id, line: this.convertDebuggerLineToClient(line), source, ...verdict };
  }

  async #evaluate(parameters: Dap.EvaluateArguments): Promise<Dap.EvaluateResponse["body"]> {
    const playback = this.#playback;
    if (parameters.context !== "repl" || !parameters.expression.startsWith(COMMAND_PREFIX)) {
      const { value: result, type, variablesReference } = playback.evaluate(parameters);
      return { result, ...(type && { type }), variablesReference };
    }
    const command = parameters.expression.slice(COMMAND_PREFIX.length);
    const { printed, reached } = await this.#interruptibly(() => playback.command(command));
    if (reached) this.#move(() => Promise.resolve({ frame: reached, reason: "goto" }));
    return { result: printed, variablesReference: 0 };
  }

  async #interruptibly<T>(work: () => Promise<T>): Promise<T> {
    const { interruption } = this.#playback.session.timeline;
    this.#isMoving = true;
    try {
      return await work();
    } finally {
      this.#isMoving = false;
      interruption.isRequested = false;
    }
  }

  #move(move: (playback: Playback) => Promise<StopEvent>): void {
    const playback = this.#playback;
    const stayPut = (error: unknown): StopEvent => {
      if (!(error instanceof Interrupted)) this.#say(wordsOf(error));
      return { frame: playback.frame, reason: "pause" };
    };
    this.#afterResponse = async () => this.#stopAt(await this.#interruptibly(() => move(playback)).catch(stayPut));
  }

  #stopAt({ frame, reason, remark, hits }: StopEvent): void {
    this.#playback.moveTo(frame);
    if (remark) this.#say(remark);
    const body: Dap.StoppedEvent["body"] = {
      reason,
      description: `Snapshot ${frame.number}, tracepoint ${frame.probe.tracepoint}`,
      threadId: threadIdOf(frame.tid),
      allThreadsStopped: true,
      ...(hits && { hitBreakpointIds: hits.map(({ id }) => id) }),
    };
    this.sendEvent(new Event("stopped", body));
    this.#showValues();
  }

  #showValues(): void {
    const values = (this.#replay ?? this.#live)?.lineValues() ?? [];
    const lines = values.map((each) => ({ ...each, line: this.convertDebuggerLineToClient(each.line) }));
    const shown = JSON.stringify(lines);
    if (shown !== this.#shownValues) this.sendEvent(new Event(VALUES_EVENT, { lines }));
    this.#shownValues = shown;
  }

  #log(request: Requested, lines: readonly string[]): void {
    const place = "line" in request && { source: request.source, line: this.convertDebuggerLineToClient(request.line) };
    this.sendEvent(new Event("output", { category: "stdout", output: `${lines.join("\n")}\n`, ...place }));
  }

  #say(text: string): void {
    this.sendEvent(new OutputEvent(`${forTerminal(text)}\n`, "console"));
  }
}

export async function run(path: string | undefined, flags: ReaderFlags): Promise<void> {
  if (path !== undefined && isStandardInput(path)) throw errors.traceOnStandardInput();
  const adapter = new Adapter({ ...flags, trace: path });
  // A file as standard input ends without closing.
  process.stdin.on("end", () => adapter.shutdown());
  for (const signal of ENDING_SIGNALS) process.on(signal, () => adapter.shutdown());
  adapter.start(process.stdin, process.stdout);
  await adapter.ended.finally(() => process.stdin.destroy());
}
