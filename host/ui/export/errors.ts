import { ELSEWHERE } from "../../command/output-file.js";
import { TracepinError, usage } from "../../model/error.js";

export const errors = {
  overScript: (path: string) =>
    new TracepinError("file", `the script for GDB would replace ${path}, which tracepin did not write`, [
      "choose another name with -o",
    ]),
  overInput: (path: string) => usage(`${path} is the trace that is being read`, ELSEWHERE),
  needsDirectory: (format: string) =>
    usage(`${format} is a directory of files, and cannot go to standard output`, "name a directory with -o"),
  binaryToTerminal: (format: string) =>
    usage(`${format} is binary, and standard output is a terminal`, "name a file with -o, or use a pipe"),
  foreignDirectory: (path: string) =>
    new TracepinError("file", `${path} holds other files, which readers of CTF would take for part of the trace`, [
      "name a new or empty directory with -o",
    ]),
  weightNeedsSums: () =>
    usage(
      "only folded stacks, callgrind's format and pprof's have weights",
      "use --format folded, callgrind or pprof, or leave out --weight",
    ),
  noSuchWeight: (weight: string, offered: readonly string[]) =>
    usage(`this trace cannot be weighed by \`${weight}\``, `for it, --weight takes: ${offered.join(", ")}`),
  partOfHeap: () =>
    usage(
      "a heap's bytes can be worked out only from all of its snapshots",
      "leave out --where, --from and --count, or use --weight calls",
    ),
  sourcesNeedTpin: () => usage("only a trace can hold its sources", "use --format tpin, or leave out --with-sources"),
};
