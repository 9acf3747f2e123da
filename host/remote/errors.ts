import { TracepinError, usage } from "../model/error.js";

const failed = (message: string, ...hints: string[]): TracepinError => new TracepinError("engine", message, hints);

/** The other side has gone, or has been silent for too long. */
export class ConnectionLostError extends TracepinError {
  constructor(peer: string, hints: readonly string[] = []) {
    super("engine", `the connection to ${peer} was lost`, hints);
  }
}

export const errors = {
  badHost: (host: string) =>
    usage(`\`${host}\` is not the name of a host`, "write HOST, USER@HOST or ssh://USER@HOST:PORT, as for ssh"),
  noSsh: (program: string) => failed(`--ssh needs \`${program}\`, which was not found`, "sudo apt-get install ssh"),
  unreachable: (host: string, words: string) =>
    failed(`cannot reach ${host}: ${words || "ssh failed"}`, `see whether \`ssh ${host} true\` works`),
  noShell: (host: string, words: string) =>
    failed(`${host} did not run \`sh\`${words && `: ${words}`}`, "--ssh needs an account that may run commands"),
  otherMachine: (host: string, machine: string) =>
    new TracepinError("refused", `${host} is ${machine}, and tracepin runs only on x86-64 Linux`),
  missingTool: (host: string, tool: string) => failed(`${host} has no \`${tool}\`, which tracepin needs there`),
  nowhere: (host: string, flaws: readonly string[]) =>
    new TracepinError("file", `${host} has no directory for a copy of tracepin`, [
      ...flaws,
      "have XDG_CACHE_HOME or TMPDIR name one there",
    ]),
  cannotCopy: (host: string, words: string) => new TracepinError("file", `cannot copy tracepin to ${host}: ${words}`),
  sudoRefused: (host: string, words: string) =>
    new TracepinError("permission", `sudo on ${host} refused: ${words}`, [
      "--sudo needs sudo to work without a password; or log in as root, or as the program's user",
    ]),
  cannotStart: (host: string, words: string) => failed(`tracepin did not start on ${host}${words && `: ${words}`}`),
  notOverSsh: (what: string, ...hints: string[]) => usage(`${what} does not work with --ssh`, ...hints),
  changedFile: (path: string, host: string) =>
    new TracepinError("file", `${path} on ${host} changed while it was being read`),
  cannotKeep: (what: string, cause: string) => new TracepinError("file", `cannot keep a copy of ${what}: ${cause}`),
  cannotPack: (words: string) => failed(`cannot pack tracepin for another machine: ${words}`),
  sharedNode: () =>
    failed(
      "this Node is split into system packages, so it cannot be copied to another machine",
      "run tracepin with a Node from nodejs.org, or use the standalone archive",
    ),
};
