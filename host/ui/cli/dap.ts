import { Sources } from "../../trace/values/sources.js";
import { Adapter } from "../dap/adapter.js";
import { errors } from "../dap/errors.js";
import { isStandardInput, openReadable, type ReaderFlags } from "./open-trace.js";

export async function run(path: string | undefined, flags: ReaderFlags): Promise<void> {
  if (path !== undefined && isStandardInput(path)) throw errors.traceOnStandardInput();
  const adapter = new Adapter({
    defaults: { trace: path, program: flags.program, sourceDirs: flags.sourceDir ?? [] },
    async open({ trace, program, sourceDirs }) {
      if (isStandardInput(trace)) throw errors.traceOnStandardInput();
      const file = await openReadable(trace, { program });
      return { file, sources: new Sources(file.catalogue.sources, sourceDirs) };
    },
  });
  // A file as standard input ends without closing.
  process.stdin.on("end", () => adapter.shutdown());
  adapter.start(process.stdin, process.stdout);
  await adapter.ended.finally(() => process.stdin.destroy());
}
