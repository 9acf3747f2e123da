import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import * as control from "../../command/control.js";
import { describeRun, describeSites, STOP_WORDS, summarize, whyOff } from "../../command/run-words.js";
import { printJson, printLines, say, warn } from "../../command/streams.js";
import { TracepinError, usage } from "../../model/error.js";
import { chooseOne, processesNamed, withAncestors } from "../../process/find-process.js";
import { unlessFailed } from "../../system/errno.js";
import { isStopped, readStatus } from "../../system/proc.js";
import { errors } from "../../tracer/errors.js";

interface Flags {
  readonly process: string;
  readonly ssh?: readonly [host: string];
  readonly json?: boolean;
}

function misused(message: string): TracepinError {
  return usage(message, "write: status, add TRACEPOINT, enable N, disable N, delete N, save FILE or stop");
}

/** The run opens the path, and would take /dev/stdout or the /dev/fd/63 of `>(gzip)` for its own descriptor. */
function pathForRun(path: string): string {
  const real = unlessFailed(() => realpathSync.native(path));
  if (real) return real;
  if (existsSync(path)) throw misused(`\`save\` writes a file, and ${path} is not one`);
  return existsSync(dirname(path)) ? join(realpathSync.native(dirname(path)), basename(path)) : resolve(path);
}

function requestOf(verb: string, operands: readonly string[]): control.CtlRequest {
  const operand = (what: string): string => {
    if (operands.length !== 1 || operands[0] === "") throw misused(`\`${verb}\` takes ${what}`);
    return operands[0]!;
  };
  switch (verb) {
    case "status":
    case "stop":
      if (operands.length > 0) throw misused(`\`${verb}\` takes nothing more`);
      return { verb };
    case "add":
      return { verb, tracepoint: operand("one tracepoint, in quotes if it has spaces") };
    case "enable":
    case "disable":
    case "delete":
      if (!/^\d{1,9}$/.test(operands.join(" "))) throw misused(`\`${verb}\` takes the number of a tracepoint`);
      return { verb, number: Number(operands[0]) };
    case "save":
      if (operands[0] === "-") throw misused("`save` writes a file, and cannot write to stdout");
      return { verb, path: pathForRun(operand("the name of a file")) };
    default:
      throw misused(`\`${verb}\` is nothing that ctl does`);
  }
}

/** A pid need not be alive: a run that follows forks outlasts the process that it was given. */
function processOf(target: string): number {
  if (/^\d+$/.test(target)) return Number(target);
  const named = processesNamed(target);
  const given = named.filter((pid) => control.socketsFor(pid).length > 0);
  return chooseOne(target, given.length > 0 ? given : named);
}

async function ask(
  target: string,
  request: control.CtlRequest,
  host?: string,
): Promise<control.CtlResult & { tracer: number }> {
  const pid = processOf(target);
  let reach: control.RunLookup;
  // A run may have reached the process by following the forks of an ancestor.
  for (const given of host ? [pid] : withAncestors(pid)) if ((reach = await control.reachRunOf(given, host))) break;
  if (!reach) throw errors.noRun(target);
  if (reach === "another user's") throw errors.othersRun(pid);
  const { socket, tracer } = reach;
  try {
    if (isStopped(readStatus(tracer))) throw errors.tracerStopped(tracer);
    control.send(socket, { ...request, pid });
    const reply = await control.receive<control.CtlReply>(socket);
    if (!reply) throw errors.runOver();
    if ("failure" in reply) {
      const { kind, message, hints } = reply.failure;
      // The flags that hints name belong to the run, and not to ctl.
      const reworded = hints.map((hint) => hint.replace(/\badd (--[\w-]+)$/, "start the run with $1"));
      throw new TracepinError(kind, message, reworded);
    }
    return { ...reply, tracer };
  } finally {
    socket.destroy();
  }
}

export async function run(verb: string, operands: readonly string[], flags: Flags): Promise<void> {
  const request = requestOf(verb, operands);
  const { info, number, output, warnings, tracer } = await ask(flags.process, request, flags.ssh?.[0]);
  const tracepoint = number === undefined ? undefined : info.tracepoints[number - 1];
  warnings.forEach(warn);
  if (flags.json) return printJson([tracepoint ?? { ...info, tracer, output: output ?? null }]);
  if (tracepoint) {
    const state = tracepoint.enabled ? `is at ${describeSites(tracepoint.sites)}` : `is ${whyOff(tracepoint)}`;
    return printLines([`tracepoint ${number} ${state}: ${tracepoint.spec}`]);
  }
  if (request.verb === "status")
    return printLines(describeRun(info, `tracepin (process ${tracer}) is recording${output ? ` to ${output}` : ""}`));
  // A run of `cover` has no tracepoints, and so no snapshots to count.
  if (info.tracepoints.length === 0)
    return say(request.verb === "save" ? `saved to ${request.path}` : STOP_WORDS[info.stop]);
  summarize(info, { output: request.verb === "save" ? request.path : output });
}
