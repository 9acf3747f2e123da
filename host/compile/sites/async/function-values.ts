import { cached } from "../../../model/memo.js";
import type { FunctionCopy } from "../../../symbols/dwarf/functions.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import { ValueTracking } from "../../../x86/index.js";
import { exitsOf } from "../exits.js";
import { type Flow, flowIn } from "../flow.js";

interface Analysis {
  readonly flow: Flow;
  readonly values: ValueTracking;
}

const analyses = new WeakMap<Flow, { found?: Analysis }>();

/** Of the out-of-line function that holds `copy`. Undefined where it has a jump that cannot be followed. */
export function analyse(module: ObjectFile, copy: FunctionCopy): Analysis | undefined {
  const [flow, entry] = [flowIn(module, copy), copy.outermost.entry?.address];
  if (entry === undefined || !flow.instructions.has(entry)) return undefined;
  return cached(analyses, flow, () => {
    const values = ValueTracking.fromEntry(module.file, flow, entry);
    const exits = new Set(exitsOf(module, entry)?.map(({ address }) => address));
    const isLost = (it: number): boolean =>
      flow.instructions.get(it)!.flow === "indirect-jump" && flow.after(it).length === 0 && !exits.has(it);
    return values.reached.some(isLost) ? {} : { found: { flow, values } };
  }).found;
}
