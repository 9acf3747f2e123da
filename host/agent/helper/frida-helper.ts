import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { readLink } from "../../system/proc.js";
import { errors } from "../errors.js";
import { type HelperProgram, installedHelpers, installWheel, wheelHelper } from "./install.js";
// prettier-ignore
import {
  type Compiled, DATA_DESCRIPTOR, type HelperEvent, type HelperRequest, type Project, REQUEST_TIMEOUT_SECONDS,
  type ScriptMessage,
} from "./protocol.js";

interface Waiter<T> {
  readonly resolve: (value: T) => void;
  readonly reject: (error: Error) => void;
}

/** To a script beside the agent. */
export interface ScriptChannel {
  /** A failure shows as the helper's `lost`. */
  post(message: unknown, data?: Buffer): void;
  unload(): Promise<void>;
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
  readonly #data: Socket;
  readonly #answers: Waiter<never>[] = [];
  readonly #listeners = new Map<number, (message: ScriptMessage) => void>();
  #lastScript = 0;
  readonly #replies: Waiter<unknown>[] = [];
  #hasExited = false;
  #stderr = "";

  /** `pid` is the process that it will attach to. */
  constructor(program: HelperProgram, pid?: number) {
    const [file, ...parameters] = inNetworkOf(pid, program.command);
    this.ready = new Promise((resolve, reject) => this.#answers.push({ resolve, reject }));
    this.ready.catch(() => undefined);
    this.#child = spawn(file!, parameters, { detached: true, cwd: "/", stdio: ["pipe", "pipe", "pipe", "pipe"] });
    this.#data = (this.#child.stdio[DATA_DESCRIPTOR] as Socket).on("error", () => undefined).resume();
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
    await this.#send(request);
  }

  compile(project: Project): Promise<Compiled> {
    return this.#send({ verb: "compile", ...project });
  }

  async loadScript(source: string, onMessage: (message: ScriptMessage) => void): Promise<ScriptChannel> {
    const script = ++this.#lastScript;
    this.#listeners.set(script, onMessage);
    await this.request({ verb: "load", source, script });
    return {
      post: (message, data) =>
        void this.#send({ verb: "post", message, script, size: data?.length }, data).catch(() => 0),
      unload: () => (this.#listeners.delete(script), this.request({ verb: "unload", script })),
    };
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
    this.#data.end();
    for (const handle of [child, ...(child.stdio.slice(1) as Socket[])]) handle.unref();
  }

  async #send<T>(request: HelperRequest, data?: Buffer): Promise<T> {
    await this.ready;
    if (this.#hasExited) throw errors.helperFailed(this.lost!);
    return new Promise((resolve, reject) => {
      this.#answers.push({ resolve, reject });
      this.#child.stdin.write(`${JSON.stringify(request)}\n`);
      if (data) this.#data.write(data);
    });
  }

  #onEvent(event: HelperEvent): void {
    switch (event.event) {
      case "ready":
        return this.#answers.shift()?.resolve(event.version as never);
      case "done":
        return this.#answers.shift()?.resolve(event.result as never);
      case "failed":
        return this.#answers.shift()?.reject(errors.helperFailed(event.message));
      case "message":
        if (event.script !== 0) return this.#listeners.get(event.script)?.(event.message);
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
