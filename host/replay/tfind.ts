import type { Frame } from "../model/frame.js";
import { stackEntry } from "../values/stack.js";
import { stackLines } from "../values/text.js";
import type { Command } from "./command.js";
import { errors } from "./errors.js";
import type { Session } from "./session.js";

/** GDB's number for no frame. */
const NO_FRAME = -1;

/** Where there is no such frame, the one that was selected stays so. */
function select(session: Session, frame: Frame | undefined): string[] {
  if (!frame) throw errors.frameNotFound(session.trace.frameCount);
  session.selected = frame;
  const { tracepoint, position, address } = frame.probe;
  return [
    `Found trace frame ${frame.number}, tracepoint ${tracepoint}`,
    ...stackLines([stackEntry(position, address)]),
  ];
}

function selectNone(session: Session): string[] {
  session.selected = undefined;
  return ["No longer looking at any trace frame"];
}

function selectFirst(session: Session, from: number, matches: (frame: Frame) => boolean = () => true): string[] {
  for (const frame of session.trace.frames(from)) if (matches(frame)) return select(session, frame);
  return select(session, undefined);
}

const nextNumber = ({ selected }: Session): number => (selected?.number ?? NO_FRAME) + 1;

function selectPrevious(session: Session): string[] {
  const { number } = session.frame;
  if (number === 0) throw errors.atStart();
  return select(session, session.trace.frame(number - 1));
}

function selectTracepoint(session: Session, argument: string): string[] {
  const number = argument === "" ? session.selected?.probe.tracepoint : session.integer(argument);
  if (number === undefined) throw errors.noCurrentTracepoint();
  if (!session.trace.info().tracepoints.some((known) => known.number === number)) throw errors.noTracepoint(number);
  return selectFirst(session, nextNumber(session), (frame) => frame.probe.tracepoint === number);
}

export const tfind: Command = {
  name: "tfind",
  parameters: "[N]",
  summary: "Select the next trace frame, or frame N",
  run(session, argument) {
    if (argument === "") return selectFirst(session, nextNumber(session));
    const number = session.integer(argument);
    return number === NO_FRAME ? selectNone(session) : select(session, session.trace.frame(number));
  },
  subcommands: [
    { name: "next", summary: "Select the next frame", run: (session) => selectFirst(session, nextNumber(session)) },
    { name: "-", summary: "Select the previous frame", run: selectPrevious },
    { name: "start", summary: "Select the first frame", run: (session) => selectFirst(session, 0) },
    { name: "none", summary: "Select no frame", run: selectNone },
    { name: "end", summary: "The same as `tfind none`, as in GDB", run: selectNone },
    {
      name: "last",
      summary: "Select the last frame",
      run: (session) => select(session, session.trace.frame(session.trace.frameCount - 1)),
    },
    {
      name: "tracepoint",
      parameters: "[N]",
      summary: "Select the next frame of tracepoint N, or of the current one",
      run: selectTracepoint,
    },
  ],
};
