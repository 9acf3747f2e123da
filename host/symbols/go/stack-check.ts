// Most Go functions open by comparing rsp with the goroutine's limit. Where the stack must grow, or the goroutine is
// asked to yield, the function then starts again. So only the instruction after that check runs once for each call.

import { cached } from "../../model/memo.js";
import { goStackCheck } from "../../x86/index.js";
import type { CodeView } from "../dwarf/line-table.js";
import type { ObjectFile } from "../object-file.js";
import type { GoFunction } from "./function-table.js";

export interface GoPrologue {
  /** The first instruction after the stack check, if there is one. No argument has been touched before it. */
  readonly checked: number;
  /** Assembly and what cgo generates follow the older convention, ABI0, with every argument on the stack. */
  readonly usesRegisters: boolean;
}

function readPrologue(module: ObjectFile, go: GoFunction): GoPrologue {
  const check = goStackCheck(module.file, go);
  const symbols = module.symbols().startingAt(go.start);
  const isAbi0 = go.isAssembly || check.loadsGoroutine || symbols.some((it) => it.name.endsWith(".abi0"));
  return { checked: check.end, usesRegisters: !isAbi0 };
}

const prologues = new WeakMap<GoFunction, GoPrologue>();

export function prologueOf(module: ObjectFile, go: GoFunction): GoPrologue {
  return cached(prologues, go, () => readPrologue(module, go));
}

/** Moves a point within the stack check of a Go function to its end. Any other stays. */
export function afterStackCheck(module: ObjectFile, point: CodeView): CodeView {
  const go = module.goFunctions().at(point.address);
  const checked = go && prologueOf(module, go).checked;
  return checked !== undefined && point.address < checked ? { address: checked, view: 0 } : point;
}
