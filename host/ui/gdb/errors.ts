import { hex } from "../../model/address.js";
import { refused, TracepinError, usage } from "../../model/error.js";

export const errors = {
  tooManySites: (limit: number) =>
    new TracepinError("trace", `GDB's traces can have ${limit} sites, and this one has more`, [
      "cut a part out of it with `tracepin export --format tpin --where`",
    ]),
  damagedTfile: (name: string, why: string) =>
    new TracepinError("trace", `${name} is a trace file of GDB's that cannot be read: ${why}`),
  wrongProgram: (name: string, program: string) =>
    new TracepinError("trace", `no tracepoint of ${name} can be found in ${program} or its libraries`, [
      "give --program the very file that was traced",
      "in a position-independent program, one tracepoint must be at a function or a line",
    ]),
  mayBeRebuilt: (path: string, location: string): string =>
    `${path} does not have ${location} where GDB traced it: if it was built again since, the values shown are wrong`,
  savedWithoutRegisters:
    "tsave leaves out the registers of frames that have only some: `tracepin export --format gdb` keeps them",
  malformed: (packet: string, why: string) =>
    new TracepinError("syntax", `cannot take the packet \`${packet}\`: ${why}`),
  readOnly: () => refused("registers, and the memory of a program that was not launched for GDB, can only be read"),
  notData: (address: bigint) => refused(`${hex(address)} is not in the program's writable data`),
  librariesUnwatched: (why: string): string => `GDB will not hear of the libraries that are loaded: ${why}`,
  recorded: () => refused("this is a recording, which cannot run", "select a frame with tfind"),
  noStepping: () => refused("the program is running, so it cannot be stepped", "set a breakpoint, and continue to it"),
  nowhereToStop: (pc: bigint) =>
    refused(
      `the thread cannot be stopped after its instruction at ${hex(pc)}`,
      "delete any breakpoint there, and continue",
    ),
  noSignals: () => refused("no signal is sent for GDB", "use `shell kill`"),
  notCode: (address: bigint) =>
    new TracepinError("location", `${hex(address)} is not in the code of the program or its libraries`),
  hasEnded: () => new TracepinError("no-process", "the program has ended"),
  usage: (message: string) => usage(message, "give one of -p PID, -- PROGRAM and --trace FILE"),
  onTerminal: () =>
    usage(
      "`gdbserver` talks to GDB on its standard input and output",
      "in GDB, type: target remote | tracepin gdbserver -p PID",
    ),
};
