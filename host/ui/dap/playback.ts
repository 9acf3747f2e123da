// An open trace, and the snapshot of it that the editor is at. Lines count from 1 here.

import { Handles } from "@vscode/debugadapter";
import type { DebugProtocol } from "@vscode/debugprotocol";
import { hex } from "../../model/address.js";
import { nameOfCode } from "../../model/location.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { Sources } from "../../trace/values/sources.js";
import { levelsOf } from "../../trace/values/stack.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { COMMANDS } from "../replay/commands.js";
import { expressionCompletions } from "../replay/completion.js";
import { Evaluator } from "../replay/evaluator.js";
import { CommandRunner } from "../replay/interpreter.js";
import { placeQuery } from "../replay/places.js";
import { ReplaySession } from "../replay/session.js";
import { BACKWARDS, type Direction, FORWARDS, type Query, taskQuery } from "../replay/timeline.js";
import { BreakpointFilters, Files, type LineValues, type Requested } from "./breakpoints.js";
import { errors } from "./errors.js";
import { textBeside } from "./line-values.js";
import { VariableTree } from "./variables.js";

/** GDB's files name no thread, and editors take 0 for none. */
export const threadIdOf = (tid: number): number => tid || 1;

export interface StopEvent {
  readonly frame: RawSnapshot;
  readonly reason: "entry" | "step" | "breakpoint" | "function breakpoint" | "pause" | "goto";
  /** For the debug console. */
  readonly remark?: string;
  readonly hits?: readonly Requested[];
}

const endWord = (direction: Direction): string => (direction === FORWARDS ? "last" : "first");

export class Playback {
  readonly session: ReplaySession;
  readonly files: Files;
  readonly breakpoints: BreakpointFilters;
  readonly tree = new VariableTree();
  readonly #levels = new Handles<Evaluator>();
  /** What the current command has printed, for the debug console. */
  #printed = "";

  constructor(trace: TraceFile, sourceDirs: readonly string[]) {
    const sources = new Sources(trace.catalogue.sources, sourceDirs);
    const data = (text: string): void => void (this.#printed += text);
    this.session = new ReplaySession(trace, sources, { data, message: data, endLine() {}, drained: async () => {} });
    this.files = new Files(sources);
    this.breakpoints = new BreakpointFilters(trace, this.files);
  }

  get frame(): RawSnapshot {
    return this.session.frame;
  }

  close(): void {
    this.session.trace.close();
  }

  moveTo(frame: RawSnapshot): void {
    this.session.moveTo(frame);
    this.#levels.reset();
    this.tree.reset();
  }

  threads(): DebugProtocol.Thread[] {
    const { number, tid, pid } = this.frame;
    const threads = new Map([[tid, pid], ...this.session.timeline.threadsNear(number)]);
    return Array.from(threads, ([id, process]) => ({ id: threadIdOf(id), name: `thread ${id} of process ${process}` }));
  }

  /** A thread other than the snapshot's is shown as at its own last snapshot. */
  async stack(tid: number): Promise<DebugProtocol.StackFrame[]> {
    const { timeline } = this.session;
    const { number } = this.frame;
    const frame =
      tid === threadIdOf(this.frame.tid)
        ? this.frame
        : await timeline.find(number, BACKWARDS, { tid }, timeline.reach(number, BACKWARDS));
    if (!frame) return [];
    const age = frame.number === number ? "" : ` (at snapshot ${frame.number})`;
    return levelsOf(frame).levels.map(({ position, pc }, level) => {
      const source = this.files.describe(position);
      return {
        id: this.#levels.create(new Evaluator(frame, level)),
        name: forTerminal(nameOfCode(position) ?? hex(pc)) + (level === 0 ? age : ""),
        ...(source && { source }),
        line: position.line ?? 0,
        column: 1,
        instructionPointerReference: hex(pc),
      };
    });
  }

  /** The selected snapshot's values, at its line. */
  lineValues(): LineValues[] {
    const { frame, files } = this;
    const place = files.placeOf(frame.position);
    if (!place) return [];
    return [
      { ...place, text: textBeside(frame, `snapshot ${frame.number}`, this.session.trace.catalogue, files.sources) },
    ];
  }

  evaluatorAt(frameId: number | undefined): Evaluator {
    const evaluator =
      frameId === undefined ? new Evaluator(this.frame) : (this.#levels.get(frameId) as Evaluator | undefined);
    if (!evaluator) throw errors.stale("stack frame");
    return evaluator;
  }

  evaluate({ expression, frameId, format }: DebugProtocol.EvaluateArguments): DebugProtocol.Variable {
    const name = expression.trim();
    const here = this.evaluatorAt(frameId);
    const collected = here.level === 0 && here.collectedItems().find((item) => item.name === name);
    if (collected) return this.tree.describe(collected, here, format);
    const { value, evaluator } = this.session.variables.evaluate(name, here);
    return this.tree.describe(evaluator.item(name, value), evaluator, format);
  }

  completions(line: string, frameId: number | undefined): DebugProtocol.CompletionItem[] {
    const [words] = expressionCompletions(line, this.evaluatorAt(frameId), this.session.variables);
    return words.map((label) => ({ label }));
  }

  /** Runs a command of `replay`. Gives what it printed, and the snapshot that it selected, which is not moved to. */
  async command(text: string): Promise<{ printed: string; reached: RawSnapshot | undefined }> {
    const { session, frame } = this;
    this.#printed = "";
    try {
      await new CommandRunner(COMMANDS, session).run({ kind: "command", text });
      return { printed: this.#printed.trimEnd(), reached: session.selected === frame ? undefined : session.selected };
    } finally {
      session.ended = false;
      if (session.selected !== frame) session.moveTo(frame);
    }
  }

  // What each of an editor's buttons does. None ends the session: at either end of the trace one can still turn back.

  step(direction: Direction, isInThread = false): Promise<StopEvent> {
    const remark = `This is the ${isInThread ? "thread's " : ""}${endWord(direction)} snapshot.`;
    return this.#stepTo(direction, isInThread ? taskQuery(this.frame) : {}, remark);
  }

  stepOut(): Promise<StopEvent> {
    const own = this.frame.position;
    const elsewhere = placeQuery((position) => position.function !== own.function);
    return this.#stepTo(
      FORWARDS,
      { ...taskQuery(this.frame), ...elsewhere },
      "The thread has no later snapshot in another function.",
    );
  }

  stepBackInTracepoint(): Promise<StopEvent> {
    const { tracepoint } = this.frame.probe;
    const query: Query = { probe: (probe) => probe.tracepoint === tracepoint };
    return this.#stepTo(BACKWARDS, query, "This is the tracepoint's first snapshot.");
  }

  async run(direction: Direction, breakpoints: readonly Requested[]): Promise<StopEvent> {
    const stop = await this.#runTo(breakpoints, this.frame.number + direction, direction);
    if (stop) return stop;
    const end = await this.session.timeline[direction === FORWARDS ? "last" : "first"]();
    const remark = `No breakpoint was met. This is the ${endWord(direction)} snapshot.`;
    return { frame: end ?? this.frame, reason: "step", remark };
  }

  /** To the first breakpoint, or else the first snapshot. */
  async runFromStart(breakpoints: readonly Requested[]): Promise<StopEvent> {
    const stop = await this.#runTo(breakpoints, 0, FORWARDS);
    return stop ?? { frame: (await this.session.timeline.first()) ?? this.frame, reason: "entry" };
  }

  async #stepTo(direction: Direction, query: Query, remark: string): Promise<StopEvent> {
    const frame = await this.session.timeline.find(this.frame.number + direction, direction, query);
    return frame ? { frame, reason: "step" } : { frame: this.frame, reason: "step", remark };
  }

  async #runTo(breakpoints: readonly Requested[], from: number, direction: Direction): Promise<StopEvent | undefined> {
    const frame = await this.session.timeline.find(from, direction, this.breakpoints.queryFor(breakpoints));
    if (!frame) return undefined;
    const hits = this.breakpoints.hitsAt(frame, breakpoints);
    return { frame, hits, reason: hits.every((hit) => "name" in hit) ? "function breakpoint" : "breakpoint" };
  }
}
