// Reaches a host through the user's own ssh, and has bootstrap.sh start tracepin there. The remote command is only `sh`,
// and the script holds nothing that the user typed, so no shell ever reads a name or a path.

import { closeSync, readFileSync, readSync, statSync, writeSync } from "node:fs";
import { constants } from "node:os";
import which from "which";
import { shellWords } from "../compile/language/splitting.js";
import { GatedProgram } from "../process/held-program.js";
import { BUILT_FILES } from "../system/built-files.js";
import { identityOf, recall, store } from "../system/cache.js";
import { describeSystemError, unlessFailed } from "../system/errno.js";
import { openPipe } from "../system/libc.js";
import { TracepinError } from "../model/error.js";
import { Channel } from "./channel.js";
import { errors } from "./errors.js";
import { type Contents, keep, openKept } from "./kept-files.js";
import { Inlet, Outlet } from "./pipes.js";
import { BOOTSTRAP_PREFIX, type ClientChannel } from "./protocol.js";

/** ssh may give the name's parts to a shell, in a ProxyCommand. Brackets are only for an IPv6 address. */
const HOST_NAME = /^(?=.{1,255}$)([\p{L}\p{N}_.@:%/+=,-]|\[[\da-f.]*:[\da-f:.]*(%[\w.-]+)?\])+$/iu;
/** A user or a host that would be an option of that command, or a URI's user, which ssh decodes into any character. */
const MISREAD_NAME = /(^|@|^ssh:\/\/)-|^ssh:\/\/.*[%+].*@/;
/** What a user's configuration may ask of a login, and this connection cannot have. */
const SSH_FLAGS = ["-T", "-x", "-oRemoteCommand=none", "-oClearAllForwardings=yes"];
const SSH_FAILED = 255;
/** Ctrl-C and `timeout` signal a whole process group, and the connection must outlast them to bring the trace's end. */
const BLOCKED = (1n << BigInt(constants.signals.SIGINT - 1)) | (1n << BigInt(constants.signals.SIGTERM - 1));
const STDERR = 2;
/** Then what ssh says is shown as it comes, since it may be waiting for the user. */
const HELD_BACK_MS = 3000;
const FAREWELL_MS = 2000;
const SENT_AT_ONCE = 1 << 20;
const FASTEST_LEVEL = 1;

export interface ConnectOptions {
  readonly sudo?: boolean | undefined;
  /** Is told what is worth saying, as that tracepin is being copied. */
  readonly say?: (words: string) => void;
  /** Gives up. It takes effect at once, so the process may then end. */
  readonly signal?: AbortSignal;
}

/** Another machine, where tracepin is waiting for orders. It serves one run. */
export interface RemoteHost {
  /** As it was given. */
  readonly name: string;
  readonly channel: ClientChannel;
  /** As its run has told: how far its monotonic clock is ahead of this machine's, and its probes' time ahead of that. */
  readonly clock: { lead: bigint; driftOfProbes: number };
  /** Ends any run that is still going there. */
  close(): Promise<void>;
}

export function checkHostName(name: string): void {
  if (!HOST_NAME.test(name) || MISREAD_NAME.test(name)) throw errors.badHost(name);
}

/** It is packed once for each build of tracepin. */
export async function openArchive(): Promise<Contents & { descriptor: number }> {
  const parts = [process.execPath, ...Object.values(BUILT_FILES)];
  const key = [
    "archive",
    ...parts.map((path) => unlessFailed(() => identityOf(statSync(path, { bigint: true }))) ?? ""),
  ];
  const known = recall<Contents>(key);
  const descriptor = known && openKept(known);
  if (descriptor !== undefined) return { ...known!, descriptor };
  const { writeArchive } = await import("./archive.js");
  try {
    const { digest, size, descriptor: packed } = keep((output) => writeArchive(output, FASTEST_LEVEL));
    store(key, { digest, size });
    return { digest, size, descriptor: packed };
  } catch (error) {
    throw error instanceof TracepinError ? error : errors.cannotPack(describeSystemError(error));
  }
}

class Ssh {
  readonly input: Outlet;
  readonly output: Inlet;
  readonly errors: Inlet;
  readonly #program: GatedProgram;
  readonly #timer = setTimeout(() => this.showErrors(), HELD_BACK_MS);
  #heldBack: Buffer[] | undefined = [];
  #said = "";

  constructor(host: string) {
    const [program = "ssh", ...flags] = shellWords(process.env.TRACEPIN_SSH ?? "");
    if (!which.sync(program, { nothrow: true })) {
      clearTimeout(this.#timer);
      throw errors.noSsh(program);
    }
    const [[stdin, input], [output, stdout], [messages, stderr]] = [openPipe(), openPipe(), openPipe()];
    const environment = Object.entries(process.env).map(([name, value]) => Buffer.from(`${name}=${value}`));
    this.#program = new GatedProgram([program, ...flags, ...SSH_FLAGS, "--", host, "sh"], {
      stdout: "stdout",
      descriptors: [],
      streams: [stdin, stdout, stderr],
      inheritance: { ignored: 0n, blocked: BLOCKED, openFiles: undefined, environment },
    });
    this.#program.openGate();
    for (const descriptor of [stdin, stdout, stderr]) closeSync(descriptor);
    [this.input, this.output, this.errors] = [new Outlet(input), new Inlet(output), new Inlet(messages)];
    this.errors.onBytes = (bytes) => {
      this.#said = (this.#said + bytes.toString()).slice(-SENT_AT_ONCE);
      if (this.#heldBack) this.#heldBack.push(bytes);
      else unlessFailed(() => writeSync(STDERR, bytes));
    };
  }

  /** The last line on its standard error that tells of a cause. */
  get lastWords(): string {
    const lines = this.#said.split(/[\r\n]+/).map((line) => line.trim());
    return lines.findLast((line) => line !== "")?.replace(/^(ssh|sudo|tracepin): /, "") ?? "";
  }

  /** `butLast` leaves out the line that an error is about to quote. */
  showErrors(butLast = false): void {
    clearTimeout(this.#timer);
    const text = Buffer.concat(this.#heldBack ?? []).toString();
    unlessFailed(() => writeSync(STDERR, butLast ? text.replace(/[^\n]*\s*$/, "") : text));
    this.#heldBack = undefined;
  }

  /** At a prompt for a password, ssh restores the terminal when it gets this signal. */
  hangUp(): void {
    this.#program.signal("SIGHUP");
  }

  /** Gives its exit status. A process on the host that still holds the connection is not waited for. */
  async end(): Promise<number> {
    this.input.close();
    const timer = setTimeout(() => this.#program.signal("SIGKILL"), FAREWELL_MS);
    const status = await this.#program.exitStatus();
    clearTimeout(timer);
    while (this.errors.readNow());
    for (const inlet of [this.output, this.errors]) inlet.close();
    return status;
  }
}

/** The lines of bootstrap.sh, among whatever a login prints. Nothing follows the last until this side has spoken. */
async function* reportsOf(output: Inlet): AsyncGenerator<[word: string, rest: string]> {
  let [text, wake] = ["", (): void => undefined];
  output.onBytes = (bytes) => ((text += bytes.toString("latin1")), wake());
  output.onEnd = () => wake();
  for (;;) {
    const end = text.indexOf("\n");
    if (end < 0 && output.hasEnded) return;
    if (end < 0) await new Promise<void>((resolve) => (wake = resolve));
    if (end < 0) continue;
    const [prefix, word = "", ...rest] = Buffer.from(text.slice(0, end), "latin1").toString().split(" ");
    text = text.slice(end + 1);
    if (prefix === BOOTSTRAP_PREFIX) yield [word, rest.join(" ")];
  }
}

async function send({ descriptor, size }: Contents & { descriptor: number }, input: Outlet): Promise<void> {
  for (let offset = 0; offset < size && (await input.drained()); offset += SENT_AT_ONCE) {
    const piece = Buffer.allocUnsafe(SENT_AT_ONCE);
    input.write(piece.subarray(0, readSync(descriptor, piece, 0, piece.length, offset)));
  }
}

async function bootstrap(host: string, ssh: Ssh, { sudo, say }: ConnectOptions): Promise<void> {
  const archive = await openArchive();
  const script = readFileSync(BUILT_FILES.bootstrap, "utf8");
  // The braces make the shell read all of the script before it runs any, so none of the archive is taken for a command.
  ssh.input.write(Buffer.from(`{ set -- ${archive.digest} ${archive.size} ${sudo ? "sudo" : "''"}\n${script}}\n`));
  const flaws: string[] = [];
  let [hasShell, hasStarted] = [false, false];
  try {
    for await (const [word, rest] of reportsOf(ssh.output)) {
      if (word === "ready") return;
      if (word === "machine") throw errors.otherMachine(host, rest);
      if (word === "tool") throw errors.missingTool(host, rest);
      if (word === "copy") throw errors.cannotCopy(host, rest);
      if (word === "nowhere") throw errors.nowhere(host, flaws);
      if (word === "unfit") flaws.push(rest);
      [hasShell, hasStarted] = [true, word === "start"];
      if (word !== "send") continue;
      for (const flaw of flaws) say?.(`tracepin: warning: ${host} cannot keep tracepin in ${flaw}`);
      say?.(`copying tracepin to ${host} (${Math.round(archive.size / SENT_AT_ONCE)} MB, once)`);
      await send(archive, ssh.input);
    }
  } finally {
    closeSync(archive.descriptor);
  }
  const status = await ssh.end();
  const words = ssh.lastWords;
  if (status === SSH_FAILED) throw errors.unreachable(host, words);
  if (!hasShell) throw errors.noShell(host, words);
  throw hasStarted && sudo && /password|sudo|not allowed/.test(words)
    ? errors.sudoRefused(host, words)
    : errors.cannotStart(host, words);
}

export async function connect(name: string, options: ConnectOptions = {}): Promise<RemoteHost> {
  checkHostName(name);
  const ssh = new Ssh(name);
  options.signal?.addEventListener("abort", () => ssh.hangUp());
  try {
    await bootstrap(name, ssh, options);
  } catch (error) {
    await ssh.end();
    ssh.showErrors(ssh.lastWords !== "" && (error as Error).message.includes(ssh.lastWords));
    throw error;
  }
  ssh.showErrors();
  const channel: ClientChannel = new Channel(ssh.output, ssh.input, {
    peer: name,
    aside: ssh.errors,
    isReentrant: () => true,
    isPeerSlow: false,
  });
  return { name, channel, clock: { lead: 0n, driftOfProbes: 0 }, close: async () => void (await ssh.end()) };
}
