import { join } from "node:path";
import { run } from "../../../host/ui/cli/export.js";
import { compile, scratchDirectory } from "../../support/compile.js";
import { record } from "../../support/tracepin.js";
import { recordHeap } from "../../tools/heap/support.js";
import { profile } from "../../tools/profile/support.js";

export async function asPprof(trace: string, flags = {}) {
  const output = join(scratchDirectory(), "out.pb.gz");
  await run(trace, { format: "pprof", output, ...flags } as never);
  return output;
}

const program = () => compile("profile/weights.c");

export const weightsHeap = () => recordHeap([program()]);
export const weightsProfile = () => profile([program()]);
export const weightsCalls = () => record(["main", "main%return", "leak", "leak%return"], program());
