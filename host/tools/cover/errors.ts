import { ELSEWHERE } from "../../command/output-file.js";
import { refused, TracepinError } from "../../model/error.js";

export const errors = {
  noLines: (advice: string | undefined, mayWait: boolean) =>
    new TracepinError("debug-info", "nothing to cover: no chosen module has a line table", [
      ...(advice === undefined ? [] : [advice]),
      "--module chooses modules, a system library too",
      ...(mayWait ? ["to wait for a library that is loaded later, add --pending"] : []),
      "a program that this one starts, or becomes by exec, is covered only with --follow-forks",
    ]),
  noFiles: () =>
    new TracepinError("location", "nothing to cover: none of the source files that have code is chosen", [
      "--include and --exclude match the ends of paths, and of their directories; --include '*' takes every file",
    ]),
  neverArmed: (modules: readonly string[]) =>
    refused(`nothing was covered: the code of ${modules.join(", ")} could not be changed`),
  unguarded: (module: string, why = "its signals cannot be watched") =>
    refused(`covering ${module} needs traps, and a trap could kill this process: ${why}`),
  tooMany: (module: string, most: number) =>
    refused(
      `with ${module} there are over ${most} places to watch`,
      "choose fewer with --module, --include or --exclude",
    ),
  notCoverage: (path: string) =>
    new TracepinError("file", `${path} is a program or a library, and would be replaced`, [ELSEWHERE]),
  nothingYet: (path: string) => new TracepinError("file", `no line has run yet, so ${path} is left as it was`),
  notAFile: (path: string) => new TracepinError("file", `${path} is not a regular file`),
  isDirectory: (path: string) => new TracepinError("file", `${path} is a directory`, [ELSEWHERE]),
};
