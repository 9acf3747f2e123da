// The commands that select a trace frame, and say what changed since the tracepoint's previous one.

import { wholeCallFilterOf } from "../../analysis/selection.js";
import { splitAtCommas } from "../../compile/language/splitting.js";
import type { Expression } from "../../compile/language/syntax.js";
import type { OutputFormat } from "../../model/collection.js";
import type { ProbeDescription, RawSnapshot } from "../../model/raw-snapshot.js";
import { goroutineName } from "../../model/task.js";
import { readingsOf } from "../../trace/values/reader.js";
import { PartialFilter } from "../../trace/values/partial-condition.js";
import { partsOf, pathTo } from "../../trace/values/parts.js";
import type { Reading } from "../../trace/values/reading.js";
import { shortened } from "../../trace/values/terminal.js";
import { readingText } from "../../trace/values/text.js";
import { errors } from "./errors.js";
import type { Command } from "./interpreter.js";
import { hasLine, isSameLine, linesNamed, placeQuery } from "./places.js";
import { displayLines } from "./print.js";
import type { ReplaySession } from "./session.js";
import { BACKWARDS, type Direction, FORWARDS, type Query, type TraceWalker, taskQuery } from "./timeline.js";
import { whereLines } from "./where.js";

/** How much is shown after a move. `info changes` shows everything. */
const BRIEF = { changes: 12, characters: 100 };
const WHOLE = { changes: Infinity, characters: Infinity };

/** A step follows its own thread's last step or hit. A hit follows the last hit, in any thread. */
function previousOf(timeline: TraceWalker, frame: RawSnapshot, to?: number): Promise<RawSnapshot | undefined> {
  const { number, tid, probe: own } = frame;
  const isStep = own.kind === "step";
  const probe = ({ tracepoint, kind }: ProbeDescription): boolean =>
    tracepoint === own.tracepoint && (isStep || kind !== "step");
  return timeline.find(number - 1, BACKWARDS, { probe, tid: isStep ? tid : undefined }, to);
}

interface Change {
  readonly path: string;
  readonly was: string;
  readonly now: string;
}

/** The smallest parts that differ. Where the shapes differ, that is the whole. */
function changesIn(path: string, was: Reading, now: Reading, format?: OutputFormat): Change[] {
  const [before, after] = [partsOf(was), partsOf(now)];
  const variantOf = (reading: Reading): string => (reading.kind === "variant" ? reading.name : "");
  const isSameShape =
    after.length > 0 &&
    variantOf(was) === variantOf(now) &&
    before.length === after.length &&
    after.every(({ name }, index) => name === before[index]!.name);
  if (isSameShape) {
    return after.flatMap(({ name, reading }, index) =>
      changesIn(pathTo(path, name), before[index]!.reading, reading, format),
    );
  }
  const change = { path, was: readingText(was, format), now: readingText(now, format) };
  return change.was === change.now ? [] : [change];
}

function describe(previous: RawSnapshot, frame: RawSnapshot, most: typeof BRIEF): string[] {
  const before = new Map(readingsOf(previous).map(([name, reading]) => [name, reading]));
  const changes = readingsOf(frame).flatMap(([name, now, spellings]) => {
    const format = spellings?.format;
    const was = before.get(name);
    return was
      ? changesIn(name, was, now, format)
      : [{ path: name, was: "<not collected>", now: readingText(now, format) }];
  });
  if (changes.length === 0) return [`Nothing changed since frame ${previous.number}.`];
  const hidden = changes.length - most.changes;
  const short = (text: string): string => shortened(text, most.characters);
  return [
    `Changed since frame ${previous.number}:`,
    ...changes.slice(0, most.changes).map(({ path, was, now }) => `  ${path} = ${short(now)} (was ${short(was)})`),
    ...(hidden > 0 ? [`  and ${hidden} more, which \`info changes\` shows`] : []),
  ];
}

/** Looks for the previous frame only as far back as it can without a noticeable delay. */
async function changeLines(timeline: TraceWalker, frame: RawSnapshot): Promise<string[]> {
  if (frame.probe.collection.collected.length === 0) return [];
  const reach = timeline.reach(frame.number, BACKWARDS);
  const previous = await previousOf(timeline, frame, reach);
  if (previous) return describe(previous, frame, BRIEF);
  return reach === undefined ? [] : ["No earlier frame of this tracepoint is near; `info changes` looks further."];
}

export const infoChanges: Command = {
  name: "changes",
  summary: "Show what changed since the tracepoint's previous frame",
  async run({ timeline, frame }) {
    const previous = await previousOf(timeline, frame);
    return previous ? describe(previous, frame, WHOLE) : ["This is the first frame of its tracepoint."];
  },
};

/** GDB's number for no frame. */
const NO_FRAME = -1;

function selectNone(session: ReplaySession, words = "No longer looking at any trace frame"): string[] {
  session.moveTo(undefined);
  return [words];
}

/** As in GDB, a failure at the prompt keeps the frame, and one in a script leaves none, which ends a loop. */
async function select(session: ReplaySession, frame: RawSnapshot | undefined): Promise<string[]> {
  const { trace, timeline, isScripted } = session;
  if (!frame) {
    if (isScripted) return selectNone(session, "No trace frame found");
    throw errors.frameNotFound(trace.chunks[0]?.firstFrame, trace.frameCount - 1);
  }
  const changes = isScripted ? [] : await changeLines(timeline, frame);
  session.moveTo(frame);
  return [
    `Found trace frame ${frame.number}, tracepoint ${frame.probe.tracepoint}`,
    ...(isScripted ? [] : whereLines(session)),
    ...changes,
    ...displayLines(session),
  ];
}

/** The search starts after the selected frame, or else at an end of the trace, and does not wrap round. */
async function search(session: ReplaySession, direction: Direction, query?: Query): Promise<string[]> {
  const from = session.selected ? session.selected.number + direction : -direction * Infinity;
  return select(session, await session.timeline.find(from, direction, query));
}

function tracepointQuery(session: ReplaySession, argument: string): Query {
  const number = argument === "" ? session.selected?.probe.tracepoint : session.integer(argument);
  if (number === undefined) throw errors.noCurrentTracepoint();
  if (session.trace.catalogue.run.tracepoints[number - 1] === undefined) throw errors.noTracepoint(number);
  return { probe: ({ tracepoint }) => tracepoint === number };
}

function pcQuery(session: ReplaySession, argument: string): Query {
  const address = argument === "" ? session.frame.pc : session.address(argument);
  return placeQuery((_, pc) => pc === address);
}

function lineQuery(session: ReplaySession, argument: string): Query {
  if (argument.startsWith("*")) return pcQuery(session, argument.slice(1));
  if (argument === "") {
    const here = session.frame.position;
    if (!hasLine(here)) throw errors.noLineInformation();
    return placeQuery((position) => !isSameLine(position, here));
  }
  const current = session.listing?.position ?? (session.selected && session.level.position);
  const lines = linesNamed(argument, session.trace, current);
  return placeQuery((position) => lines.some((line) => isSameLine(position, line)));
}

/** Both ends are in the range. Without an end, GDB takes the address after the start. */
function rangeQuery(session: ReplaySession, argument: string, isInside = true): Query {
  if (argument === "") throw errors.needs("STARTADDR, ENDADDR");
  const [first = "", second, ...junk] = splitAtCommas(argument);
  if (junk.length > 0) throw errors.junk(junk.join(", "));
  const start = session.address(first);
  const end = second === undefined ? start + 1n : session.address(second);
  return placeQuery((_, pc) => (start <= pc && pc <= end) === isInside);
}

/** A loop repeats its search, and must not join the trace's calls anew each time. */
const lastSearches = new WeakMap<Expression, { readonly filter: PartialFilter; readonly query: Query }>();

function conditionQuery({ variables, trace }: ReplaySession, argument: string): Query {
  if (argument === "") throw errors.needsExpression();
  const expression = variables.parse(argument);
  const names = variables.namesIn(expression.tree);
  const last = lastSearches.get(expression);
  if (last && [...names].every(([name, value]) => last.filter.names.get(name) === value)) return last.query;
  const filter = new PartialFilter(expression, names);
  const query = wholeCallFilterOf(trace, filter);
  lastSearches.set(expression, { filter, query });
  return query;
}

type Search = Omit<Command, "run"> & { query(session: ReplaySession, argument: string): Query };

const RANGE = "START, END";
// prettier-ignore
const SEARCHES: readonly Search[] = [
  { name: "tracepoint", aliases: ["tp"], parameters: "[N]", summary: "of tracepoint N, or of this one",
    query: tracepointQuery },
  { name: "pc", parameters: "[ADDRESS]", summary: "at that address, or at this one", query: pcQuery },
  { name: "line", aliases: ["l"], parameters: "[[FILE:]LINE]", summary: "at that line, or at any but this one",
    completes: "location", query: lineQuery },
  { name: "range", parameters: RANGE, summary: "within these addresses", query: rangeQuery },
  { name: "outside", parameters: RANGE, summary: "outside them", query: (...given) => rangeQuery(...given, false) },
  { name: "if", isSpeltOut: true, parameters: "EXPRESSION", summary: "where it is known to hold",
    query: conditionQuery },
];

function searches(direction: Direction): Command[] {
  return SEARCHES.map(({ query, summary, ...about }) => ({
    completes: "expression",
    ...about,
    summary: `Select the ${direction === FORWARDS ? "next" : "previous"} frame ${summary}`,
    run: (session, argument) => search(session, direction, query(session, argument)),
  }));
}

async function selectPrevious(session: ReplaySession): Promise<string[]> {
  const previous = await session.timeline.find(session.frame.number - 1, BACKWARDS);
  if (previous) return select(session, previous);
  if (session.isScripted) return selectNone(session);
  throw errors.atStart();
}

export const tfind: Command = {
  name: "tfind",
  parameters: "[N]",
  summary: "Select the next trace frame, or frame N",
  completes: "expression",
  run(session, argument) {
    if (argument === "") return search(session, FORWARDS);
    const number = session.integer(argument);
    return number === NO_FRAME ? selectNone(session) : select(session, session.timeline.frame(number));
  },
  subcommands: [
    { name: "next", summary: "Select the next frame", run: (session) => search(session, FORWARDS) },
    {
      name: "-",
      summary: "Select the previous frame. Before a search, as in `tfind - if x > 0`, go backwards",
      subcommands: searches(BACKWARDS),
      run: selectPrevious,
    },
    { name: "start", summary: "Select the first frame", run: async (it) => select(it, await it.timeline.first()) },
    { name: "last", summary: "Select the last frame", run: async (it) => select(it, await it.timeline.last()) },
    { name: "none", summary: "Select no frame", run: (session) => selectNone(session) },
    { name: "end", summary: "The same as `tfind none`, as in GDB", run: (session) => selectNone(session) },
    ...searches(FORWARDS),
  ],
};

async function walkThread(session: ReplaySession, argument: string, direction: Direction): Promise<string[]> {
  let reached: RawSnapshot | undefined = session.frame;
  const query = taskQuery(reached);
  const subject = query.task ? `Task ${goroutineName(query.task.lane)}` : `Thread ${reached.tid}`;
  for (let left = argument === "" ? 1 : session.integer(argument); left > 0 && reached; left--) {
    reached = await session.timeline.find(reached.number + direction, direction, query);
  }
  if (!reached && !session.isScripted) throw errors.endOfTask(subject, direction === FORWARDS ? "later" : "earlier");
  return select(session, reached);
}

export const step: Command = {
  name: "step",
  aliases: ["s", "n", "si", "ni", "next", "stepi", "nexti"],
  parameters: "[N]",
  summary: "Select this thread's next frame, or its Nth",
  run: (session, argument) => walkThread(session, argument, FORWARDS),
};

export const reverseStep: Command = {
  name: "reverse-step",
  aliases: ["rs", "rn", "rsi", "rni", "reverse-next", "reverse-stepi", "reverse-nexti"],
  parameters: "[N]",
  summary: "The same, backwards",
  run: (session, argument) => walkThread(session, argument, BACKWARDS),
};
