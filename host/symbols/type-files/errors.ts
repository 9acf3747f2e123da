import { TracepinError } from "../../model/error.js";

const COMPILE_IT =
  "or compile it yourself, with -g -fno-eliminate-unused-debug-types, and give --types the object file";

export const errors = {
  noCompiler: (path: string): TracepinError =>
    new TracepinError("file", `--types needs a C compiler for ${path}, and there is no \`cc\``, [
      "install one: apt install gcc",
      "or give --types a program or library that has the types in its debug information",
    ]),
  /** `lines` are the compiler's, the first with the file and the line. */
  inHeader: ([first, ...more]: readonly string[]): TracepinError =>
    new TracepinError("syntax", first!, [
      ...more,
      "--types reads C; $CPATH names more directories for #include",
      COMPILE_IT,
    ]),
  compilerFailed: (path: string, why: string): TracepinError =>
    new TracepinError("file", `cc failed on ${path}: ${why}`),
  neither: (path: string): TracepinError =>
    new TracepinError("file", `${path} is neither a C header nor an x86-64 ELF file`),
  noTypes: (path: string): TracepinError =>
    new TracepinError("debug-info", `${path} has no debug information, so it gives no types`, ["build it with -g"]),
};
