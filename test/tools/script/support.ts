import { Script, type ScriptRequest } from "../../../host/tools/script/compile.js";
import { ScriptRun } from "../../../host/tools/script/interpreter.js";
import { planTracepoints } from "../../../host/tools/script/tracepoints.js";

export function prepare(text: string, request: Partial<ScriptRequest> = {}) {
  const script = new Script({
    sources: [{ name: "test.d", text }],
    macroArguments: [],
    options: { quiet: true },
    targets: { pids: [], isLaunched: true },
    isJson: false,
    ...request,
  });
  return { script, plan: planTracepoints(script, false) };
}

/** Runs a script whose probes all fire in tracepin itself, over a session that has no hits. Without `waits`, END follows BEGIN at once. */
export async function runAlone(text: string, request: Partial<ScriptRequest> = {}, waits = false) {
  const { script, plan } = prepare(text, request);
  const result = { stdout: "", warnings: [] as string[] };
  const sink = {
    write: async ({ data }) => ((result.stdout += data), true),
    warn: (message: string) => void result.warnings.push(message),
  };
  const finished = waits ? new Promise(() => undefined) : Promise.resolve();
  const session = { pids: [], epoch: process.hrtime.bigint(), finished, stop: async () => undefined };
  await new ScriptRun(script, plan, sink, session).run();
  return { ...result, status: script.shared.status };
}

/** What these statements print in BEGIN. */
export async function printed(statements: string, before = "") {
  const { stdout, warnings } = await runAlone(`${before}\nBEGIN { ${statements} trace("end"); }`);
  if (warnings.length > 0) throw new Error(warnings.join("\n"));
  return stdout.replace(/end\n$/, "");
}

/** The rows of one aggregation in `--json` output, by their keys joined with spaces. */
export function rowsOf(rows: { aggregation: string; keys: unknown[]; value: unknown }[], name: string) {
  return Object.fromEntries(rows.filter((it) => it.aggregation === name).map((it) => [it.keys.join(" "), it.value]));
}
