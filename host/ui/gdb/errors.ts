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
  malformed: (packet: string, why: string) =>
    new TracepinError("syntax", `cannot take the packet \`${packet}\`: ${why}`),
  readOnly: () => refused("a program's memory and registers can only be read"),
  recorded: () => refused("this is a recording, which cannot run", "select a frame with tfind"),
  noStepping: () => refused("the program cannot be stepped", "record steps with the action while-stepping"),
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
