import { type RunFlags, runSession } from "../../command/running.js";
import { say, warn } from "../../command/streams.js";
import { tableLines } from "../../command/table.js";
import type { TraceInfo } from "../../trace/info.js";
import type { BreakpointHooks } from "../../tracer/install/breakpoints.js";
import type { Session } from "../../tracer/session.js";
import { CoverageChoice, type ChoiceFlags } from "./choice.js";
import { Coverage } from "./coverage.js";
import { errors } from "./errors.js";
import { checkOutput, writeLcov } from "./lcov.js";
import { Safeguard } from "./safeguard.js";
import { describeModules, describeTotals, fileRows } from "./tally.js";

interface CoverFlags extends RunFlags, ChoiceFlags {
  readonly output: string;
}

/** No snapshot is taken, but the buffer must have some blocks. */
const BUFFER_SIZE = 64 * 1024;

const EXECUTED = "the process became another program by exec, and what that ran is not counted; add --follow-forks";

const AGENT_UNUSED = "--agent is not used with --module or on a new program: what it runs would count as covered";

function summarize({ tally }: Coverage, outcome: string, { stop }: TraceInfo): void {
  if (stop === "exec") warn(EXECUTED);
  for (const line of tableLines(fileRows(tally))) say(line);
  say(`${describeTotals(tally)}${outcome}`);
}

export async function run(command: readonly string[], flags: CoverFlags): Promise<void> {
  const { output, module, pending = false, followForks = false } = flags;
  const kind = checkOutput(output);
  const coverage = new Coverage(new CoverageChoice(flags), pending || followForks || module !== undefined);
  let safeguard: Safeguard | undefined;
  let outcome = output === "-" ? "" : `; written to ${output}`;
  // A file is there when `ctl stop` returns. A stream waits until the run is over, so that its reader holds nothing up.
  const writeIf = async (wanted: typeof kind): Promise<void> => {
    if (kind !== wanted) return;
    coverage.warnings.forEach(warn);
    if (coverage.tally.files.length === 0) throw coverage.whyEmpty("end");
    if ((await writeLcov(coverage.tally, output)) === undefined) outcome = `; ${output} is left as it was`;
  };
  const breakpointHooks: BreakpointHooks = {
    bytes: coverage.bytes,
    begin(buffer) {
      if (kind === "file") safeguard = new Safeguard(coverage, buffer, output);
    },
    take(tripped) {
      safeguard?.leaveBuffer();
      coverage.take(tripped);
    },
    finish: () => writeIf("file").finally(() => safeguard?.close()),
    async save(tripped, path) {
      if (checkOutput(path) !== "file") throw errors.notAFile(path);
      if ((await writeLcov(coverage.tallyOf(tripped), path)) === undefined) throw errors.nothingYet(path);
    },
  };
  // Frida's threads run the system's libraries too, and would pass for the program. Nor can it start before they have.
  const agent = flags.agent === true && module === undefined && command.length === 0;
  if (flags.agent && !agent) warn(AGENT_UNUSED);
  await runSession({
    command,
    flags,
    output: undefined,
    ownsStdout: output === "-",
    options: {
      breakpointHooks,
      chooseBreakpoints(...given) {
        const breakpoints = coverage.plan(...given);
        safeguard?.noteModules();
        return breakpoints;
      },
      pending: true,
      bufferSize: BUFFER_SIZE,
      agent,
      early: true,
    },
    subject: () => describeModules(coverage.moduleNames),
    // What ran until a run failed is still true.
    consume: async ({ finished }: Session) => void (await finished.finally(() => writeIf("stream"))),
    summarize: (info) => summarize(coverage, outcome, info),
  });
}
