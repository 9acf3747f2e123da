import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { readLink } from "../../system/proc.js";
import { errors } from "../errors.js";
import { type HelperProgram, installedHelpers, installWheel, wheelHelper } from "./install.js";
import { type HelperEvent, type HelperRequest, REQUEST_TIMEOUT_SECONDS } from "./protocol.js";

interface Waiter<T> {
  readonly resolve: (value: T) => void;
  readonly reject: (error: Error) => void;
}

const STDERR_KEPT = 2000;

/** Frida reaches its agent by an abstract socket, which belongs to a network namespace. */
function inNetworkOf(pid: number | undefined, command: readonly string[]): readonly string[] {
  const theirs = pid === undefined ? undefined : readLink(pid, "ns/net");
  const isShared = theirs === undefined || theirs === readLink(process.pid, "ns/net");
  return isShared ? command : ["nsenter", `--net=/proc/${pid}/ns/net`, ...command];
}

/** A running Frida helper. It has a session of its own, so that Ctrl-C or our death never cuts an injection short. */
export class FridaHelper {
  /** Gives Frida's version. */
  readonly ready: Promise<string>;
  /** Why the script can no longer be reached. */
  lost: string | undefined;

  readonly #child: ChildProcessWithoutNullStreams;
  readonly #answers: Waiter<string>[] = [];
  readonly #replies: Waiter<unknown>[] = [];
  #hasExited = false;
  #stderr = "";

  /** `pid` is the process that it will attach to. */
  constructor(program: HelperProgram, pid?: number) {
    const [file, ...parameters] = inNetworkOf(pid, program.command);
    this.ready = new Promise((resolve, reject) => this.#answers.push({ resolve, reject }));
    this.ready.catch(() => undefined);
    this.#child = spawn(file!, parameters, { detached: true, cwd: "/" });
    this.#child.on("error", (error) => this.#onExit(error.message));
    this.#child.on("close", (code, signal) => {
      if (signal === "SIGALRM") return this.#onExit(`it was stuck for ${REQUEST_TIMEOUT_SECONDS} seconds`);
      this.#onExit(signal ? `it was killed by ${signal}` : this.#stderr.trim().split("\n").at(-1) || `status ${code}`);
    });
    this.#child.stdin.on("error", () => undefined);
    this.#child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    });
    createInterface({ input: this.#child.stdout }).on("line", (line) => {
      // GLib reports its fatal errors on stdout.
      if (line.startsWith("{")) this.#onEvent(JSON.parse(line) as HelperEvent);
      else this.#stderr += `${line}\n`;
    });
  }

  /** Starts at once where one is installed. Falls back to the wheel where the binding does not load. */
  static async start(pid?: number): Promise<FridaHelper> {
    const preferred = installedHelpers()[0] ?? (await installWheel());
    let helper = new FridaHelper(preferred, pid);
    if (preferred.kind === "binding" && !(await helper.ready.catch(() => undefined))) {
      helper = new FridaHelper(wheelHelper()[0] ?? (await installWheel()), pid);
    }
    return helper;
  }

  async request(request: HelperRequest): Promise<void> {
    await this.ready;
    if (this.#hasExited) throw errors.helperFailed(this.lost!);
    await new Promise((resolve, reject) => {
      this.#answers.push({ resolve, reject });
      this.#child.stdin.write(`${JSON.stringify(request)}\n`);
    });
  }

  /** Posts to the script, and gives the next thing that it sends. */
  async ask(message: unknown): Promise<unknown> {
    if (this.lost !== undefined) throw errors.helperFailed(this.lost);
    const reply = new Promise((resolve, reject) => this.#replies.push({ resolve, reject }));
    return (await Promise.all([reply, this.request({ verb: "post", message })]))[0];
  }

  /** The Frida helper exits in its own time, which makes the agent leave. */
  close(): void {
    const child = this.#child;
    child.stdin.end();
    for (const handle of [child, child.stdout as unknown as Socket, child.stderr as unknown as Socket]) handle.unref();
  }

  #onEvent(event: HelperEvent): void {
    switch (event.event) {
      case "ready":
        return this.#answers.shift()?.resolve(event.version);
      case "done":
        return this.#answers.shift()?.resolve("");
      case "failed":
        return this.#answers.shift()?.reject(errors.helperFailed(event.message));
      case "message":
        if (event.message.type === "send") return this.#replies.shift()?.resolve(event.message.payload);
        return this.#onLost(event.message.description ?? "the script failed");
      case "detached":
        return this.#onLost(`it was detached (${event.reason})`);
    }
  }

  #onLost(why: string): void {
    this.lost ??= why;
    for (const { reject } of this.#replies.splice(0)) reject(errors.helperFailed(why));
  }

  #onExit(why: string): void {
    this.#hasExited = true;
    this.#onLost(why);
    for (const { reject } of this.#answers.splice(0)) reject(errors.helperFailed(why));
  }
}
