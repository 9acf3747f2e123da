// Everything that this folder tells a user about system calls, USDT probes, library calls and exceptions.

import { hex } from "../../model/address.js";
import { TracepinError } from "../../model/error.js";
import { MOST_SUGGESTIONS, typingDistance } from "../../model/spelling.js";
import { count } from "../../model/words.js";

/** Why a value cannot be had. */
export const WHY = {
  nullPointer: "a null pointer",
  callFailed: "not filled in: the call failed",
  onlyFirst: (most: number): string => `only the first ${most} are collected`,
  noSuchArgument: (given: number): string => `the probe has ${count(given, "argument")}`,
  strangeOperand: (operand: string): string => `the probe gives it as \`${operand}\`, which is not understood`,
  unknownSymbol: (name: string): string => `it is at \`${name}\`, and no one symbol says where that is`,
  tailCall: "the caller jumped to the function, whose return could not be watched",
  inlinedResult: "an inlined call leaves its result in no fixed place",
  noOwnCode: "the optimiser has left this inlined call no code of its own here",
  mixedWithCaller: "the optimiser has mixed this inlined call with its caller's calls or loops",
  sharedCode: "the optimiser has merged part of this inlined call with other code",
  endsInJump: "this inlined call ends in a jump that is not followed",
  endsAtEntry: "this inlined call ends where the next begins",
  noMessage: "this type keeps no message that can be read without calling the program",
  unformattedPanic: "the panic's message has not been formatted, or is laid out in an unknown way",
  unnamedPayload: "the type of this panic's payload is not known here",
  foreignGoType: "the value is nil, or its type is a plugin's or was made by reflect",
  noGoTypes: "the names of this program's types were not found",
} as const;

/** The closest of `names`, where a third of the letters at most are wrong, or else those that hold what was typed. */
function suggestions(typed: string, names: readonly string[]): string[] {
  const costs = new Map(names.map((name) => [name, typingDistance(typed, name)]));
  const least = [...costs.values()].reduce((a, b) => Math.min(a, b), Math.max(1, Math.floor(typed.length / 3)));
  const known = [...costs.keys()];
  const near = [
    ...known.filter((name) => name.startsWith(typed)),
    ...known.filter((name) => costs.get(name) === least),
  ];
  const quoted = [...new Set(near)].slice(0, MOST_SUGGESTIONS).map((name) => `\`${name}\``);
  return quoted.length > 0 ? [`did you mean ${quoted.join(" or ")}?`] : [];
}

const listing = (pattern: string): string => `\`tracepin list\` with '${pattern}' shows them`;

export const undecodedReturns = (name: string, module: string, from: number): string =>
  `\`${name}\` cannot be decoded from ${module}!*${hex(from)} on, so no return is found there: it holds data, or an instruction that tracepin does not know, such as one of APX`;

export const errors = {
  // No library that is loaded later can mend these two, so they are not of the kind that --pending passes over.
  unknownSystemCall: (name: string, names: readonly string[]): TracepinError =>
    new TracepinError("expression", `Linux on x86-64 has no system call \`${name}\``, [
      ...suggestions(name, names),
      listing("syscall:*"),
    ]),
  signalReturn: (): TracepinError =>
    new TracepinError(
      "expression",
      "`rt_sigreturn` cannot be traced: unwinders know the code that makes it by its bytes",
      ["trace the signal's handler, with %return"],
    ),
  neverReturns: (name: string): TracepinError =>
    new TracepinError("location", `the system call \`${name}\` never returns`, [`trace syscall:${name}`]),
  systemCallNotMade: (name: string, program: string): TracepinError =>
    new TracepinError("location", `no code in ${program} makes the system call \`${name}\``, [
      "`tracepin list` with 'syscall:*' shows those that it may make",
    ]),
  unknownProbe: (typed: string, program: string, known: readonly string[]): TracepinError =>
    known.length === 0
      ? new TracepinError("location", `no USDT probe \`${typed}\`: ${program} has none`, [
          "they are compiled in through <sys/sdt.h>; for a library that is loaded later, add --pending",
        ])
      : new TracepinError("location", `no USDT probe \`${typed}\` in ${program}`, [
          ...suggestions(typed, known),
          `${listing("usdt:*")}; for a library that is loaded later, add --pending`,
        ]),
  nothingThrows: (glob: string, program: string): TracepinError =>
    new TracepinError("location", `nothing in ${program} throws \`${glob}\``, [
      "`throw:` needs Go, or the symbols of C++'s or Rust's runtime, which a stripped program has only in a shared library",
      "a Rust panic has the type &str or String; for a library that is loaded later, add --pending",
    ]),
  noLibraryReturn: (name: string): TracepinError =>
    new TracepinError("location", `no call of \`${name}\` returns to where it was made`, [`trace plt:${name}`]),
  unknownImport: (typed: string, module: string, known: readonly string[]): TracepinError =>
    known.length === 0
      ? new TracepinError("location", `${module} calls no library: it is linked statically`, [
          `trace the function itself, as \`${typed}\``,
        ])
      : new TracepinError("location", `${module} calls no \`${typed}\` in a library`, [
          ...suggestions(typed, known),
          `${listing("plt:*")}; for the calls that a library makes, write plt:LIBRARY!NAME`,
        ]),
};
