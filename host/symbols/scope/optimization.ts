import { cached } from "../../model/memo.js";
import { OP, TAG } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Unit } from "../dwarf/unit.js";
import type { ObjectFile } from "../object-file.js";
import { locationsOf } from "./variable-reader.js";

const optimizedUnits = new WeakMap<Unit, boolean>();

/** Unoptimised code keeps no parameter in a register. */
export function isOptimized(module: ObjectFile, unit: Unit): boolean {
  const hasParameterInRegister = ({ die, entry }: FunctionCopy): boolean =>
    die
      .childrenTagged(TAG.formalParameter)
      .some((it) => entry && locationsOf(it)?.at(entry)?.operations[0]?.code === OP.regx);
  return cached(optimizedUnits, unit, () => module.debugInfo()?.functionsOf(unit).some(hasParameterInRegister) ?? true);
}
