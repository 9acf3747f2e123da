// The Debug Adapter Protocol over a recorded trace. The "program" is always stopped, at one snapshot.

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
import { Sources } from "../../trace/values/sources.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { isStandardInput, openReadable, type ReaderFlags } from "../cli/open-trace.js";
import { Interrupted } from "../replay/errors.js";
import { BACKWARDS, FORWARDS } from "../replay/timeline.js";
import { checkArguments, type Defaults, type Launch, launchOf } from "./arguments.js";
import { type Requested, BreakpointRequests } from "./breakpoints.js";
import { errors, wordsOf } from "./errors.js";
import { Playback, type StopEvent, threadIdOf } from "./playback.js";

const CAPABILITIES: Dap.Capabilities = {
  supportsConfigurationDoneRequest: true,
  supportsStepBack: true,
  supportsRestartRequest: true,
  supportsFunctionBreakpoints: true,
  supportsConditionalBreakpoints: true,
  supportsBreakpointLocationsRequest: true,
  supportsEvaluateForHovers: true,
  supportsValueFormattingOptions: true,
  supportsCompletionsRequest: true,
  supportsTerminateRequest: true,
};

/** In the debug console, what follows this is a command of `replay`. */
const COMMAND_PREFIX = "`";
const FAILURE_ID = 1;

/** Gives the body of the response. */
type Handler = (parameters: never) => unknown;

class Adapter extends DebugSession {
  /** Settles when the editor has left. */
  readonly ended: Promise<void>;
  #end!: () => void;
  #open: Playback | undefined;
  #launch: Launch | undefined;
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
    this.ended = new Promise((resolve, reject) => {
      this.#end = resolve;
      this.prependListener("error", ({ body }: Dap.Event) => reject(errors.badMessage(String(body))));
    });
  }

  override shutdown(): void {
    this.#interrupt();
    this.#queue = this.#queue.then(() => {
      this.#open?.session.trace.close();
      this.#open = undefined;
      this.#end();
    });
  }

  protected override dispatchRequest(request: Dap.Request): void {
    if (["pause", "disconnect", "terminate"].includes(request.command)) this.#interrupt();
    // An editor asks which threads there are before it pauses one.
    if (this.#isMoving && request.command === "threads")
      this.sendResponse({ ...new Response(request), body: { threads: this.#playback.threads() } });
    else this.#queue = this.#queue.then(() => this.#answer(request));
  }

  protected override initializeRequest(response: Dap.InitializeResponse): void {
    this.sendResponse({ ...response, body: CAPABILITIES });
    this.sendEvent(new InitializedEvent());
  }

  readonly #handlers: Record<string, Handler> = {
    launch: (parameters: object) => this.#openTrace(parameters),
    attach: (parameters: object) => this.#openTrace(parameters),
    configurationDone: () => {
      this.#isConfigured = true;
      if (this.#open) this.#start();
    },
    restart: () => this.#start(),
    terminate: () => void (this.#afterResponse = () => this.sendEvent(new TerminatedEvent())),
    disconnect: () => void (this.#afterResponse = () => this.shutdown()),
    pause: () => undefined,

    setExceptionBreakpoints: () => undefined,
    setBreakpoints: ({ source, breakpoints, lines }: Dap.SetBreakpointsArguments) => {
      const asked: Dap.SourceBreakpoint[] = breakpoints ?? lines?.map((line) => ({ line })) ?? [];
      const lineOf = (line: number): number => this.convertClientLineToDebugger(line);
      const fromOne = asked.map(({ line, condition }) => ({ source, line: lineOf(line), condition }));
      return { breakpoints: this.#requested.set(fromOne, source).map((it) => this.#describe(it)) };
    },
    setFunctionBreakpoints: ({ breakpoints }: Dap.SetFunctionBreakpointsArguments) => {
      const asked = breakpoints.map(({ name, condition }) => ({ name, condition }));
      return { breakpoints: this.#requested.set(asked).map((it) => this.#describe(it)) };
    },
    breakpointLocations: ({ source, line: first, endLine: last = first }: Dap.BreakpointLocationsArguments) => {
      const lines = this.#open?.breakpoints.linesIn(source).map((line) => this.convertDebuggerLineToClient(line)) ?? [];
      return { breakpoints: lines.filter((line) => first <= line && line <= last).map((line) => ({ line })) };
    },

    next: ({ singleThread }: Dap.NextArguments) => this.#move((it) => it.step(FORWARDS, singleThread)),
    stepBack: ({ singleThread }: Dap.StepBackArguments) => this.#move((it) => it.step(BACKWARDS, singleThread)),
    stepIn: () => this.#move((it) => it.step(FORWARDS, true)),
    stepOut: () => this.#move((it) => it.stepOut()),
    continue: () => {
      this.#move((it) => it.run(FORWARDS, this.#requested.all));
      return { allThreadsContinued: true };
    },
    reverseContinue: () => this.#move((it) => it.run(BACKWARDS, this.#requested.all)),

    threads: () => ({ threads: this.#open?.threads() ?? [] }),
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

  get #playback(): Playback {
    if (!this.#open) throw errors.notLaunched();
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
    if (this.#open) throw errors.launchedTwice();
    const launch = launchOf(parameters, this.defaults);
    if (isStandardInput(launch.trace)) throw errors.traceOnStandardInput();
    const file = await openReadable(launch.trace, launch);
    const playback = new Playback(file, new Sources(file.catalogue.sources, launch.sourceDirs));
    const first = await playback.session.timeline.first();
    if (!first) {
      file.close();
      throw errors.noSnapshots(launch.trace);
    }
    playback.moveTo(first);
    [this.#open, this.#launch] = [playback, launch];
    for (const damage of file.damage) this.#say(`warning: ${launch.trace}: ${damage}`);
    for (const breakpoint of this.#requested.all)
      this.sendEvent(new BreakpointEvent("changed", this.#describe(breakpoint)));
    if (this.#isConfigured) this.#start();
  }

  #start(): void {
    this.#move((it) => it.runFromStart(this.#launch?.stopOnEntry ? [] : this.#requested.all));
  }

  #describe(breakpoint: Requested): Dap.Breakpoint {
    const filter = this.#open?.breakpoints.filterFor(breakpoint) ?? errors.notLaunched().message;
    const verdict = typeof filter === "string" ? { verified: false, message: filter } : { verified: true };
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
  adapter.start(process.stdin, process.stdout);
  await adapter.ended.finally(() => process.stdin.destroy());
}
