// Chooses the printer for each type: the user's, and then those that are built in.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { TracepinError } from "../../model/error.js";
import { cached } from "../../model/memo.js";
import type { Type } from "../../model/type.js";
import type { SourceLanguage } from "../../model/value.js";
import type { Printed, TypeSource } from "../../model/view.js";
import type { Program } from "../../symbols/program.js";
import { readAtMost } from "../../system/bounded-read.js";
import { BUILT_FILES } from "../../system/built-files.js";
import { describeSystemError } from "../../system/errno.js";
import { bindPrinter } from "./bind-printer.js";
import { isPolymorphic, polymorphicPrinted, type PrinterSource } from "./dynamic-types.js";
import { matches, normalName } from "./patterns.js";
import { check, parsePrinters, PrinterMistake, type PrintersFile, type PrinterSyntax } from "./syntax.js";

const MAX_FILE_BYTES = 1 << 20;

const BUILT_IN: Partial<Record<SourceLanguage, readonly string[]>> = {
  "c++": ["libstdc++", "libc++"],
  rust: ["rust"],
  go: ["go"],
};

/** Most C programs show none of these, and are spared the reading of their printers. */
const LIBC_TYPES = /^(struct )?(sockaddr|in6?_addr$)/;

export interface Printer extends PrinterSyntax {
  readonly file: PrintersFile;
}

function printersIn(file: PrintersFile): Printer[] {
  return parsePrinters(file.text).map((it) => ({ ...it, file, patterns: it.patterns.map(normalName) }));
}

const builtIn = new Map<string, Printer[]>();

/** A unit that dwz made has no language, but the names of C++ tell themselves. */
function builtInFor({ language, names: [name] }: TypeSource): Printer[] {
  const isStandard = name!.startsWith("std::") && language !== "rust";
  const files = isStandard ? BUILT_IN["c++"] : language === "c++" ? [] : language && BUILT_IN[language];
  const isOfLibc = !["rust", "go"].includes(language!) && LIBC_TYPES.test(name!);
  return (isOfLibc ? ["c"] : (files ?? [])).flatMap((library) => {
    const path = join(BUILT_FILES.printers, `${library}.printers`);
    return cached(builtIn, library, () => printersIn({ path, text: readFileSync(path, "utf8") }));
  });
}

function readFile(path: string): PrintersFile {
  let bytes: Buffer | undefined;
  try {
    bytes = readAtMost(path, MAX_FILE_BYTES);
  } catch (error) {
    throw new TracepinError("file", `cannot read ${path}: ${describeSystemError(error)}`);
  }
  if (!bytes) throw new TracepinError("file", `${path} has more than ${MAX_FILE_BYTES} bytes, the most for printers`);
  if (bytes.includes(0)) throw new TracepinError("file", `${path} is not UTF-8 text`);
  return { path, text: new TextDecoder().decode(bytes) };
}

/** Throws for a mistake, with its line and column. */
export function readPrinters(path: string): Printer[] {
  const file = readFile(path);
  try {
    const printers = printersIn(file);
    printers.forEach(check);
    return printers;
  } catch (error) {
    throw error instanceof PrinterMistake ? error.in(file) : error;
  }
}

interface Failure {
  readonly mistake: PrinterMistake;
  readonly file: PrintersFile;
}

/** That of the first printer that fits the type. Libraries change, so one name may have several. */
function firstFitting(
  printers: readonly Printer[],
  type: Type,
  source: PrinterSource,
  refuse?: (failure: Failure) => never,
): Printed | Failure | undefined {
  let failure: Failure | undefined;
  for (const name of source.names.map(normalName)) {
    for (const printer of printers.filter(({ patterns }) => patterns.some((pattern) => matches(pattern, name)))) {
      try {
        const printed = bindPrinter(printer, type, source, (mistake) => refuse?.({ mistake, file: printer.file }));
        if (printed) return printed;
      } catch (mistake) {
        if (!(mistake instanceof PrinterMistake)) throw mistake;
        failure = { mistake, file: printer.file };
      }
    }
  }
  return failure;
}

/** For the types that the program's modules have yet to show. `warn` is told of each whose layout is not known. */
export function usePrinters(program: Program, own: readonly Printer[] = [], warn?: (note: string) => void): void {
  const print = (type: Type, source: PrinterSource): Printed | undefined => {
    const refuse = ({ mistake, file }: Failure): never => {
      throw mistake.in(file, `, in the printer for \`${type.name}\``);
    };
    const byUser = firstFitting(own, type, source, refuse);
    if (byUser && "mistake" in byUser) return refuse(byUser);
    const printed = byUser ?? firstFitting(builtInFor(source), type, source);
    if (!printed) return isPolymorphic(type) && source.isDefinition ? polymorphicPrinted(type, source) : undefined;
    if (!("mistake" in printed)) return printed;
    warn?.(`\`${type.name.replace(/<.*>/, "<…>")}\` is shown raw, since tracepin does not know its layout`);
    return undefined;
  };
  const declaring = program.image.typeFiles.modules;
  for (const module of [...program.modules, ...declaring]) {
    // The addresses in a file of `--types` mean nothing in the process.
    const modules = [...new Set([...(declaring.includes(module) ? [] : [module]), program.modules[0]!])];
    module.types().printers = (type, source) => print(type, Object.assign(source, { modules }));
  }
}
