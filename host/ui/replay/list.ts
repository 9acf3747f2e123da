import type { SourcePosition } from "../../model/location.js";
import { recordedPath } from "../../trace/values/sources.js";
import type { Command } from "./invocation.js";
import { errors } from "./errors.js";
import { hasLine, knownLines, type LinePosition, linesNamed } from "./places.js";
import type { Listing, ReplaySession } from "./session.js";
import { selectedLevel } from "./stack.js";

/** A comma within brackets belongs to a function's name. */
const RANGE = /^([^,<(]*),([^,]*)$/;

function around(position: LinePosition, size: number): Listing {
  const first = Math.max(1, position.line - Math.floor(size / 2));
  return { position, first, last: first + size - 1 };
}

function endingAt(position: LinePosition, last: number, size: number): Listing {
  return { position, first: Math.max(1, last - size + 1), last };
}

function currentPosition(session: ReplaySession): SourcePosition | undefined {
  return session.selected ? selectedLevel(session).position : knownLines(session.trace)[0];
}

function aroundCurrent(session: ReplaySession): Listing {
  const position = currentPosition(session);
  if (!position || !hasLine(position)) throw errors.noLineInformation();
  return around(position, session.settings.listSize);
}

function wantedLines(session: ReplaySession, argument: string): Listing {
  const { listing, trace } = session;
  const size = session.settings.listSize;
  if (argument === "." || (!listing && ["", "+", "-"].includes(argument))) return aroundCurrent(session);
  if (listing && ["", "+"].includes(argument))
    return { ...listing, first: listing.last + 1, last: listing.last + size };
  if (listing && argument === "-") {
    if (listing.first === 1) throw errors.atFirstLine(listing.position.file);
    return endingAt(listing.position, listing.first - 1, size);
  }
  const named = (text: string, base = listing?.position ?? currentPosition(session)): LinePosition =>
    linesNamed(text, trace, base)[0]!;
  const [isRange, from = "", to = ""] = RANGE.exec(argument)?.map((part) => part.trim()) ?? [];
  if (isRange === undefined) return around(named(argument), size);
  const position = named(from || to);
  if (from === "") return endingAt(position, position.line, size);
  const last = to === "" ? position.line + size - 1 : named(to, position).line;
  return { position, first: Math.max(1, position.line), last };
}

export const list: Command = {
  name: "list",
  aliases: ["l"],
  parameters: "[PLACE | FIRST,LAST | -]",
  summary: "Show source lines: around this frame or a place, then further on, or before",
  completes: "location",
  again: (argument) => (argument === "-" ? argument : ""),
  run(session, argument) {
    const { position, first, last } = wantedLines(session, argument);
    const source = session.sources.find(position);
    if (!source) throw errors.noSource(recordedPath(position)!);
    const { lines } = source;
    if (first > lines.length) throw errors.pastLastLine(first, position.file, lines.length);
    const shown = lines.slice(first - 1, Math.max(last, 0));
    session.listing = { position, first, last: first + shown.length - 1 };
    return shown.map((text, index) => `${first + index}\t${text}`);
  },
};

export const infoSource: Command = {
  name: "source",
  summary: "Show where the source file was found",
  run(session) {
    const position = session.listing?.position ?? currentPosition(session);
    if (position?.file === undefined) throw errors.noLineInformation();
    const source = session.sources.find(position);
    return [
      `Current source file is ${position.file}`,
      ...(position.directory === undefined ? [] : [`Compilation directory is ${position.directory}`]),
      ...(source
        ? [`Located in ${source.path ?? "the trace"}`, `Contains ${source.lines.length} lines.`]
        : ["Not found."]),
    ];
  },
};
