// What the sites of system calls, USDT probes and library calls have in common.

import picomatch from "picomatch";
import type { Scope, Value, Variable } from "../../model/value.js";
import { LAST_VIEW } from "../../symbols/dwarf/line-table.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { SiteScope } from "../../symbols/scope/site-scope.js";
import { arrayOf, CHAR } from "../expression/types.js";

/** Globs here may hold alternatives, as in `{read,write}`. */
export function matcher(glob: string): (name: string) => boolean {
  return picomatch(glob, { dot: true, nonegate: true });
}

export function textValue(text: string): Value {
  const bytes = new TextEncoder().encode(`${text}\0`);
  return { type: arrayOf(CHAR, bytes.length), place: { kind: "bytes", bytes } };
}

export function numbered(values: readonly Value[]): [string, Value][] {
  return values.map((value, index) => [`arg${index}`, value]);
}

/** So that `$args` spreads into `$arg0` and on. */
export function asVariables(values: readonly Value[]): Variable[] {
  return numbered(values).map(([name, value]) => ({ name: `$${name}`, ...value }));
}

/** The frame at an instruction, and the program's globals and types. No debug information is read until one is named. */
export function bareScope(program: Program, module: ObjectFile, address: number): Scope {
  const point = { address, view: LAST_VIEW };
  return new SiteScope({ image: program.image, module, point, copy: undefined, entry: undefined });
}

/** A scope with the variables of an event, in place of those of the code around it. */
export function eventScope(around: Scope, own: Pick<Scope, "parameters" | "given"> & Partial<Scope>): Scope {
  return {
    pc: around.pc,
    language: "c",
    atCall: false,
    frameAddress: around.frameAddress,
    locals: [],
    global: (name) => around.global(name),
    type: (name) => around.type(name),
    macro: (name) => around.macro?.(name),
    errno: () => around.errno(),
    ...own,
  };
}
