import { editWarning } from "../../analysis/edited-sources.js";
import { decayed } from "../../compile/expression/access.js";
import { computed } from "../../compile/expression/places.js";
import { truthOf } from "../../compile/expression/scalars.js";
import { INT, isIntegral, isScalar, VOID_POINTER, WORD_BITS } from "../../compile/expression/types.js";
import type { SourcePosition } from "../../model/location.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { integerOf } from "../../trace/values/scalars.js";
import type { Sources, SourceText } from "../../trace/values/sources.js";
import { type Level, levelsOf } from "../../trace/values/stack.js";
import { forTerminal, forTerminalWithTabs } from "../../trace/values/terminal.js";
import { readingText } from "../../trace/values/text.js";
import { errors } from "./errors.js";
import { Evaluator, type Held } from "./evaluator.js";
import type { LinePosition } from "./places.js";
import type { OutputFormat } from "./print.js";
import { TraceWalker } from "./timeline.js";
import { UserVariables } from "./variables.js";

export interface ReplayOutput {
  data(text: string): void;
  message(text: string): void;
  /** Ends a line that `data` left open. */
  endLine(): void;
  /** Waits for a slow reader, so that a loop does not fill memory. */
  drained(): Promise<void>;
}

/** Lines `first` to `last` of the file that `position` is in. */
export interface Listing {
  readonly position: LinePosition;
  readonly first: number;
  readonly last: number;
}

/** Where `x` goes on from, and how. */
export interface Examination {
  readonly address?: bigint;
  readonly count: number;
  readonly format: OutputFormat;
  readonly size: number;
}

export interface Display {
  readonly format: OutputFormat | undefined;
  readonly text: string;
}

/** What commands share: a trace, the frame of it that is selected, and all that GDB remembers between commands. */
export class ReplaySession {
  readonly timeline: TraceWalker;
  readonly variables: UserVariables;
  readonly displays = new Map<number, Display>();
  readonly settings = { listSize: 10, isPretty: false };
  evaluator = new Evaluator();
  displaysMade = 0;
  listing: Listing | undefined;
  examination: Examination = { count: 1, format: "x", size: INT.size };
  /** The command comes from a file or a block, where a `tfind` that finds nothing is no error. */
  isScripted = false;
  /** How many command files are being read, one within another. */
  fileDepth = 0;
  ended = false;
  /** The exit status that `quit` asked for. */
  status: number | undefined;
  readonly #shownSources = new Set<SourceText>();

  constructor(
    readonly trace: TraceFile,
    readonly sources: Sources,
    readonly output: ReplayOutput,
  ) {
    this.timeline = new TraceWalker(trace);
    this.variables = new UserVariables(trace);
  }

  get selected(): RawSnapshot | undefined {
    return this.evaluator.frame;
  }

  /** The selected frame, for a command that needs one. */
  get frame(): RawSnapshot {
    if (!this.selected) throw errors.noFrame();
    return this.selected;
  }

  /** The selected level of its stack. */
  get level(): Level {
    return levelsOf(this.frame).levels[this.evaluator.level]!;
  }

  /** Makes a frame, at one level of its stack, the one that commands ask of. */
  moveTo(frame: RawSnapshot | undefined, level = 0): void {
    this.evaluator = new Evaluator(frame, level);
    this.listing = undefined;
  }

  /** A file whose lines are about to be shown. The first time, this warns if it has been edited. */
  sourceToShow(position: SourcePosition): SourceText | undefined {
    const source = this.sources.find(position);
    if (!source || this.#shownSources.has(source)) return source;
    this.#shownSources.add(source);
    const warning = editWarning(this.trace.catalogue, this.sources, position);
    if (warning) this.output.message(`warning: ${forTerminal(warning)}.\n`);
    return source;
  }

  /** Tabs are the only control characters that get through. */
  print(lines: readonly string[]): void {
    if (lines.length > 0) this.output.data(lines.map((line) => `${forTerminalWithTabs(line)}\n`).join(""));
  }

  evaluate(text: string): Held {
    if (text.trim() === "") throw errors.needsExpression();
    return this.variables.evaluate(text, this.evaluator);
  }

  /** An argument such as the N of `tfind N`, which may be any expression. */
  integer(text: string): number {
    const { value, evaluator } = this.evaluate(text);
    const reading = evaluator.read(value);
    if (reading.kind !== "scalar" || !isIntegral(reading.type)) throw errors.notNumber(text, readingText(reading));
    return Number(integerOf(reading.type, reading.bits));
  }

  /** The address that an expression gives: a pointer, an integer, an array or a function. */
  address(text: string): bigint {
    const { value, evaluator } = this.evaluate(text);
    const { type, place } = decayed(value);
    const isAddress = type.kind === "pointer" || isIntegral(type);
    const reading = evaluator.read({ type: type.kind === "pointer" ? VOID_POINTER : type, place });
    if (reading.kind !== "scalar" || !isAddress) throw errors.notAddress(text, readingText(reading));
    return BigInt.asUintN(WORD_BITS, integerOf(reading.type, reading.bits));
  }

  /** The condition of `if` or `while`. */
  holds(text: string): boolean {
    const { value, evaluator } = this.evaluate(text);
    const operand = decayed(value);
    const reading = evaluator.read(isScalar(operand.type) ? computed(INT, truthOf(operand)) : operand);
    if (reading.kind !== "scalar") throw errors.undecided(text, readingText(reading));
    return reading.bits !== 0n;
  }
}
