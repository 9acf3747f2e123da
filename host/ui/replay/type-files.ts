// `replay --types`: types, constants and macros for memory that was collected without any.

import { usePrinters } from "../../compile/printers/printers.js";
import { Image } from "../../symbols/process/image.js";
import { LiveMemory } from "../../symbols/process/live-memory.js";
import { Program } from "../../symbols/program.js";
import { Globals } from "../../symbols/scope/globals.js";
import { TypeFiles } from "../../symbols/type-files/type-files.js";
import type { TraceFile } from "../../trace/trace-file.js";
import { NO_COLLECTION } from "../../trace/values/machine.js";
import { addDeclarations, type Declarations } from "../../trace/values/recorded-scope.js";

/** The files stay open until the command ends, since types are read when they are first named. */
export function useTypeFiles(trace: TraceFile, paths: readonly string[]): void {
  const files = new TypeFiles(paths);
  const mapped = files.modules.map((module) => ({ module, bias: 0n }));
  const image = new Image(mapped, new LiveMemory(undefined), undefined, files);
  usePrinters(new Program(image));
  const globals = new Globals(image, files.modules[0]!, undefined, 0);
  const declarations: Declarations = {
    type: (name) => globals.type(name),
    macro: (name) => files.macro(name),
    // Only a constant: the addresses in the files mean nothing in the trace.
    global(name) {
      const value = globals.value(name);
      return value?.place.kind === "bytes" || value?.place.kind === "word" ? value : undefined;
    },
  };
  for (const collection of [NO_COLLECTION, ...trace.probes.map((it) => it.collection)])
    addDeclarations(collection, declarations);
}
