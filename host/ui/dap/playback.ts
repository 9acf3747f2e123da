// An open trace, and the snapshot of it that the editor is at. Lines count from 1 here.

import { Handles } from "@vscode/debugadapter";
import type { DebugProtocol } from "@vscode/debugprotocol";
import { hex } from "../../model/address.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { TraceFile } from "../../trace/trace-file.js";
import type { Sources } from "../../trace/values/sources.js";
import { levelsOf } from "../../trace/values/stack.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { COMMANDS } from "../replay/commands.js";
import { expressionCompletions } from "../replay/completion.js";
import { Evaluator } from "../replay/evaluator.js";
import { CommandRunner } from "../replay/interpreter.js";
import { placeQuery } from "../replay/places.js";
import { type ReplayOutput, ReplaySession } from "../replay/session.js";
import { moveTo } from "../replay/stack.js";
import { BACKWARDS, type Direction, FORWARDS, type Query } from "../replay/timeline.js";
import { BreakpointFilters, type Requested } from "./breakpoints.js";
import { errors } from "./errors.js";
import { Files } from "./files.js";
import { collectedItems, itemOf, VariableTree } from "./variables.js";

/** GDB's files name no thread, and editors take 0 for none. */
export const threadIdOf = (tid: number): number => tid || 1;

/** Keeps what a command prints, for the debug console. */
class Transcript implements ReplayOutput {
  text = "";
  data = (text: string): void => void (this.text += text);
  message = this.data;
  endLine = (): void => undefined;
  drained = (): Promise<void> => Promise.resolve();
}

export class Playback {
  readonly session: ReplaySession;
  readonly files: Files;
  readonly breakpoints: BreakpointFilters;
  readonly tree = new VariableTree();
  readonly #levels = new Handles<Evaluator>();
  readonly #transcript = new Transcript();

  constructor(trace: TraceFile, sources: Sources) {
    this.session = new ReplaySession(trace, sources, this.#transcript);
    this.files = new Files(sources);
    this.breakpoints = new BreakpointFilters(trace, this.files);
  }

  get frame(): RawSnapshot {
    return this.session.frame;
  }

  moveTo(frame: RawSnapshot): void {
    moveTo(this.session, frame);
    this.#levels.reset();
    this.tree.reset();
  }

  search(direction: Direction, query?: Query): Promise<RawSnapshot | undefined> {
    return this.session.timeline.find(this.frame.number + direction, direction, query);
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
        name: forTerminal(position.function ?? hex(pc)) + (level === 0 ? age : ""),
        ...(source && { source }),
        line: position.line ?? 0,
        column: 1,
        instructionPointerReference: hex(pc),
      };
    });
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
    const collected = here.level === 0 && collectedItems(here).find((item) => item.name === name);
    if (collected) return this.tree.describe(collected, here, format);
    const { value, evaluator } = this.session.variables.evaluate(name, here);
    return this.tree.describe(itemOf(name, value, evaluator), evaluator, format);
  }

  completions({ text, column, frameId }: DebugProtocol.CompletionsArguments): DebugProtocol.CompletionItem[] {
    const [words] = expressionCompletions(text.slice(0, column - 1), this.evaluatorAt(frameId), this.session.variables);
    return words.map((label) => ({ label }));
  }

  /** Runs a command of `replay`. Gives what it printed, and the snapshot that it selected, which is not moved to. */
  async command(text: string): Promise<{ printed: string; reached: RawSnapshot | undefined }> {
    const { session, frame } = this;
    this.#transcript.text = "";
    try {
      await new CommandRunner(COMMANDS, session).run({ kind: "command", text });
      return {
        printed: this.#transcript.text.trimEnd(),
        reached: session.selected === frame ? undefined : session.selected,
      };
    } finally {
      session.ended = false;
      if (session.selected !== frame) moveTo(session, frame);
    }
  }
}

// What each of an editor's buttons does. None ends the session: at either end of the trace one can still turn back.

export interface StopEvent {
  readonly frame: RawSnapshot;
  readonly reason: "entry" | "step" | "breakpoint" | "function breakpoint" | "pause" | "goto";
  /** For the debug console. */
  readonly remark?: string;
  readonly hits?: readonly Requested[];
}

export type Move = (playback: Playback) => Promise<StopEvent>;

const endWord = (direction: Direction): string => (direction === FORWARDS ? "last" : "first");

function stepTo(frame: RawSnapshot | undefined, playback: Playback, remark: string): StopEvent {
  return frame ? { frame, reason: "step" } : { frame: playback.frame, reason: "step", remark };
}

export function step(direction: Direction): Move {
  return async (playback) =>
    stepTo(await playback.search(direction), playback, `This is the ${endWord(direction)} snapshot.`);
}

export function stepIn(direction: Direction): Move {
  return async (playback) => {
    const frame = await playback.search(direction, { tid: playback.frame.tid });
    return stepTo(frame, playback, `This is the thread's ${endWord(direction)} snapshot.`);
  };
}

export const stepOut: Move = async (playback) => {
  const { tid, position: own } = playback.frame;
  const frame = await playback.search(FORWARDS, {
    tid,
    ...placeQuery((position) => position.function !== own.function),
  });
  return stepTo(frame, playback, "The thread has no later snapshot in another function.");
};

function stopAtBreakpoint(frame: RawSnapshot, playback: Playback, breakpoints: readonly Requested[]): StopEvent {
  const hits = playback.breakpoints.hitsAt(frame, breakpoints);
  return { frame, hits, reason: hits.every((hit) => "name" in hit) ? "function breakpoint" : "breakpoint" };
}

export function run(direction: Direction, breakpoints: readonly Requested[]): Move {
  return async (playback) => {
    const found = await playback.search(direction, playback.breakpoints.queryFor(breakpoints));
    if (found) return stopAtBreakpoint(found, playback, breakpoints);
    const { timeline } = playback.session;
    const end = await (direction === FORWARDS ? timeline.last() : timeline.first());
    return {
      frame: end ?? playback.frame,
      reason: "step",
      remark: `No breakpoint was met. This is the ${endWord(direction)} snapshot.`,
    };
  };
}

/** To the first breakpoint, or else the first snapshot. */
export function runFromStart(breakpoints: readonly Requested[]): Move {
  return async (playback) => {
    const { timeline } = playback.session;
    const found = await timeline.find(0, FORWARDS, playback.breakpoints.queryFor(breakpoints));
    return found
      ? stopAtBreakpoint(found, playback, breakpoints)
      : { frame: (await timeline.first()) ?? playback.frame, reason: "entry" };
  };
}
