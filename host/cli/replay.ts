import { replay } from "../replay/prompt.js";
import { withTrace } from "./reading.js";

export async function run(
  path: string,
  flags: { readonly ex?: readonly string[]; readonly batch?: boolean },
): Promise<void> {
  await withTrace(path, async (file) => {
    if (!(await replay(file, { commands: flags.ex ?? [], batch: flags.batch ?? false }))) process.exitCode = 1;
  });
}
