import { cached, RecentCache } from "../../model/memo.js";
import { type FunctionCode, FunctionFlow } from "../../x86/index.js";
import { codeOf } from "../module-code.js";
import type { ObjectFile } from "../object-file.js";

const flows = new RecentCache<FunctionCode, FunctionFlow>(20);

/** The lines and inlined calls of one function share its flow. */
export function flowOf(module: ObjectFile, code: FunctionCode): FunctionFlow {
  return cached(flows, code, () => new FunctionFlow(codeOf(module), code));
}
