import { refused, TracepinError, UNTOUCHED } from "../model/error.js";

export const errors = {
  unguardedGo: (why: string) =>
    refused(`Go code is traced only with its signal handling watched, and ${why}`, UNTOUCHED),
  unguardable: (why: string) =>
    refused(
      `the process cannot be traced without risk: ${why}`,
      "--kernel-reads goes on anyway: it places no traps, and hits take up to 2 KB of the program's stacks",
    ),
  noLibraryNotice: () =>
    refused("--pending needs the dynamic loader's notice to debuggers, and no patch fits there", UNTOUCHED),
  keepsTooMuch: (text: string): TracepinError =>
    new TracepinError("expression", `\`${text}\` keeps more than 128K from the start of each call`, [
      "ask less of $entry()",
    ]),
  noStepping: (text: string): TracepinError =>
    new TracepinError(
      "location",
      `\`${text}\` cannot step: that takes a place in the code, of a program that is not Go`,
    ),
  tooManyWatches: (needed: number, limit: number): TracepinError =>
    new TracepinError("location", `the watches need ${needed} debug registers, and the processor has ${limit}`, [
      "each holds 1, 2, 4 or 8 aligned bytes; watch fewer or smaller variables",
    ]),
  needsGuard: (text: string, why: string): TracepinError =>
    new TracepinError("refused", `\`${text}\` needs to handle the program's signals, and ${why}`),
  badWithin: () =>
    new TracepinError("usage", "--within takes a function, and perhaps a condition on its return", [
      "as in: --within 'handle if $duration > 10ms'",
    ]),
  noSuchTracepoint: (number: number, count: number) =>
    refused(`the run has no tracepoint ${number}`, `they are numbered from 1 to ${count}; \`status\` lists them`),
  partOfWithin: (number: number) => refused(`tracepoint ${number} belongs to --within, and cannot be disabled`),
  deleted: (number: number) => refused(`tracepoint ${number} has been deleted`, "`add` makes a new one"),
  tooManyAdded: (limit: number) => refused(`at most ${limit} tracepoints may be added to a run`, "start another run"),
  noRoomBesideOthers: (number: number) =>
    new TracepinError("location", `tracepoint ${number} cannot be placed beside the others`, [
      "disable one that is nearby, or allow traps with --method auto",
    ]),
  orPending: (cause: TracepinError): TracepinError => {
    const hints = [...cause.hints, "for a library that is loaded later, add --pending"];
    return Object.assign(new TracepinError(cause.kind, cause.message, hints), { cause });
  },
  noInstruction: (site: string, why: string) => new TracepinError("location", `cannot trace ${site}: ${why}`),
  noJump: (site: string, why: string) =>
    new TracepinError("location", `no jump fits at ${site}: ${why}`, ["without --method jump, a trap is used there"]),
  unguardedTrap: (site: string, why: string) =>
    new TracepinError("location", `${site} needs a trap, and a trap could kill this process: ${why}`, [
      "choose a location nearby; `tracepin scope` shows which take a jump",
    ]),
};
