// Debug information from -g1, -gline-tables-only or an assembler names functions, and says nothing of their parameters
// or results. Each would pass for a function that takes nothing and returns nothing.

import { onceEach } from "../../model/memo.js";
import { AT, TAG } from "../dwarf/constants.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { scanUnit, tagSet } from "../dwarf/scan.js";
import type { Unit } from "../dwarf/unit.js";

const DATA_TAGS = tagSet([TAG.formalParameter, TAG.baseType, TAG.pointerType, TAG.structureType, TAG.classType]);

const describesData = onceEach((unit: Unit): boolean => {
  let isFound = false;
  scanUnit(unit, DATA_TAGS, () => void (isFound = true));
  return isFound;
});

export function hasOnlyLines({ die, unit }: FunctionCopy): boolean {
  // Most functions show at once that they are described.
  if (die.has(AT.prototyped) || die.childrenTagged(TAG.formalParameter).length > 0) return false;
  if (die.type && die.type.tag !== TAG.unspecifiedType) return false;
  return !describesData(die.abstract.unit) && !describesData(unit);
}
