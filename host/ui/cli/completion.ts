import { readFileSync } from "node:fs";
import { join } from "node:path";
import { write } from "../../command/streams.js";
import { BUILT_FILES } from "../../system/built-files.js";

export async function run(shell: string): Promise<void> {
  await write(readFileSync(join(BUILT_FILES.completions, `tracepin.${shell}`), "utf8"));
}
