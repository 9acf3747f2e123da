// Calls in both directions over a pair of pipes. A message is its length, and then plain data in V8's format.

import { deserialize, serialize } from "node:v8";
import { type ErrorKind, TracepinError } from "../model/error.js";
import { ConnectionLostError } from "./errors.js";
import { type Inlet, type Outlet, wait } from "./pipes.js";

const LENGTH_SIZE = 4;
const LONGEST_MESSAGE = 1 << 30;
const HEARTBEAT_MS = 2000;
/** A network that drops packets closes nothing, so each side gives up on one that is silent for this long. */
const SILENCE_MS = 30_000;
/** A side sends nothing while it plans, which may mean downloading a debug file. */
const WORKING_SILENCE_MS = 20 * 60_000;
const MOST_REMEMBERED_ERRORS = 64;

/** Without a `kind` it is an internal error. `ticket` numbers it on the side that threw it first. */
interface Failure {
  readonly kind: ErrorKind | undefined;
  readonly message: string;
  readonly hints: readonly string[];
  readonly stack: string | undefined;
  readonly ticket: number;
  readonly isReturned: boolean;
}

/** A call without an `id` wants no reply. */
type Call = { readonly id?: number; readonly method: string; readonly values: unknown[] };
type Reply = { readonly id: number; readonly result?: unknown; readonly failure?: Failure };
type Message = Call | Reply | null;

type Method = (...values: never[]) => unknown;
export type Methods<T> = { [Name in keyof T]: Method };

export interface ChannelOptions {
  /** What messages call the other side. */
  readonly peer: string;
  /** It is read during a blocking call too, so that it cannot fill and hold up the reply. */
  readonly aside?: Inlet;
  /** Whether a method may be served in the middle of a blocking call. The others wait for the event loop. */
  readonly isReentrant: (method: string) => boolean;
  /** The other side is silent while it serves a blocking call. */
  readonly isPeerSlow: boolean;
}

/** This side serves the methods of `Own`, and calls those of `Peer`. */
export class Channel<Own extends Methods<Own>, Peer extends Methods<Peer>> {
  readonly closed: Promise<void>;
  /** Clear it while the other side may be busy with work of its own. */
  isWatching = true;
  /** Work for the time in which the other side serves the next blocking call. */
  meanwhile: (() => void) | undefined;
  readonly #methods = new Map<string, Method>();
  readonly #inbox: (Call | Reply)[] = [];
  readonly #pending = new Map<number, (reply: Reply | undefined) => void>();
  /** An error that comes back is thrown as it was, with its class. */
  readonly #thrown = new Map<number, unknown>();
  readonly #tickets = new WeakMap<Error, number>();
  readonly #heartbeat = setInterval(() => this.#checkPeer(), HEARTBEAT_MS).unref();
  #pieces: Buffer[] = [];
  #held = 0;
  #needed = LENGTH_SIZE;
  #lastId = 0;
  #heardAt = performance.now();
  #spokeAt = performance.now();
  #isScheduled = false;

  constructor(
    private readonly inlet: Inlet,
    private readonly outlet: Outlet,
    private readonly options: ChannelOptions,
  ) {
    inlet.onBytes = (bytes) => this.#receive(bytes);
    this.closed = new Promise((resolve) => {
      inlet.onEnd = () => {
        clearInterval(this.#heartbeat);
        outlet.close();
        this.#schedule();
        resolve();
      };
    });
  }

  get isOpen(): boolean {
    return !this.inlet.hasEnded;
  }

  serve(methods: Partial<Own>): void {
    for (const [name, method] of Object.entries(methods)) this.#methods.set(name, method as Method);
  }

  notify<Name extends keyof Peer & string>(method: Name, ...values: Parameters<Peer[Name]>): void {
    this.#send({ method, values });
  }

  async call<Name extends keyof Peer & string>(
    method: Name,
    ...values: Parameters<Peer[Name]>
  ): Promise<Awaited<ReturnType<Peer[Name]>>> {
    const id = ++this.#lastId;
    this.#send({ id, method, values });
    if (!this.isOpen) this.#schedule();
    const reply = await new Promise<Reply | undefined>((resolve) => this.#pending.set(id, resolve));
    return this.#resultOf(reply) as Awaited<ReturnType<Peer[Name]>>;
  }

  callBlocking<Name extends keyof Peer & string>(
    method: Name,
    ...values: Parameters<Peer[Name]>
  ): Awaited<ReturnType<Peer[Name]>> {
    return this.#block(method, values, this.options.isReentrant) as Awaited<ReturnType<Peer[Name]>>;
  }

  /** As `callBlocking`, at a moment when every method may be served. */
  callAtRest<Name extends keyof Peer & string>(
    method: Name,
    ...values: Parameters<Peer[Name]>
  ): Awaited<ReturnType<Peer[Name]>> {
    return this.#block(method, values, () => true) as Awaited<ReturnType<Peer[Name]>>;
  }

  /** For an answer that can be done without: undefined where the connection has been lost. */
  askIfOpen<T>(ask: () => T): T | undefined {
    try {
      return ask();
    } catch (error) {
      if (this.isOpen) throw error;
      return undefined;
    }
  }

  /** For long work that keeps the event loop from running: tells the other side that this one is alive. */
  beat(): void {
    if (performance.now() - this.#spokeAt >= HEARTBEAT_MS / 2) this.#send(null);
  }

  close(): void {
    this.inlet.close();
  }

  #block(method: string, values: unknown[], isReentrant: ChannelOptions["isReentrant"]): unknown {
    const id = ++this.#lastId;
    const { aside, isPeerSlow } = this.options;
    const isDue = (it: Call | Reply): boolean => ("method" in it ? isReentrant(it.method) : it.id === id);
    this.#send({ id, method, values });
    this.meanwhile?.();
    this.meanwhile = undefined;
    for (let since = performance.now(); ;) {
      const index = this.#inbox.findIndex(isDue);
      const message = index < 0 ? undefined : this.#inbox.splice(index, 1)[0];
      if (message && "method" in message) {
        this.#execute(message);
        since = performance.now();
      } else if (message || !this.isOpen) {
        return this.#resultOf(message);
      } else {
        wait(aside ? [this.inlet, aside] : [this.inlet], this.outlet, HEARTBEAT_MS);
        this.beat();
        const silence = performance.now() - Math.max(since, this.#heardAt);
        if (silence > (isPeerSlow ? WORKING_SILENCE_MS : SILENCE_MS)) this.close();
      }
    }
  }

  #checkPeer(): void {
    this.beat();
    // This side may have been busy, and not the other silent.
    this.inlet.readNow();
    if (!this.isWatching) this.#heardAt = performance.now();
    if (performance.now() - this.#heardAt > SILENCE_MS) this.close();
  }

  #send(message: Message): void {
    const bytes = serialize(message);
    const length = Buffer.allocUnsafe(LENGTH_SIZE);
    length.writeUInt32LE(bytes.length);
    this.#spokeAt = performance.now();
    this.outlet.write(bytes.length < Buffer.poolSize ? Buffer.concat([length, bytes]) : length);
    if (bytes.length >= Buffer.poolSize) this.outlet.write(bytes);
  }

  #receive(bytes: Buffer): void {
    this.#heardAt = performance.now();
    this.#pieces.push(bytes);
    this.#held += bytes.length;
    if (this.#held < this.#needed) return;
    let rest = this.#pieces.length === 1 ? bytes : Buffer.concat(this.#pieces);
    for (;;) {
      this.#needed = LENGTH_SIZE + (rest.length < LENGTH_SIZE ? 0 : rest.readUInt32LE());
      if (this.#needed > LONGEST_MESSAGE) return this.close();
      if (rest.length < this.#needed) break;
      try {
        const message = deserialize(rest.subarray(LENGTH_SIZE, this.#needed)) as Message;
        if (message) this.#inbox.push(message);
      } catch {
        return this.close();
      }
      rest = rest.subarray(this.#needed);
    }
    [this.#pieces, this.#held] = [rest.length > 0 ? [rest] : [], rest.length];
    this.#schedule();
  }

  #schedule(): void {
    if (!this.#isScheduled) setImmediate(() => this.#dispatch());
    this.#isScheduled = true;
  }

  #dispatch(): void {
    this.#isScheduled = false;
    for (let message; (message = this.#inbox.shift());) {
      if ("method" in message) {
        this.#execute(message);
        continue;
      }
      this.#pending.get(message.id)?.(message);
      this.#pending.delete(message.id);
      // Whoever waits for the reply goes on before later messages are served.
      return this.#schedule();
    }
    if (this.isOpen) return;
    for (const settle of this.#pending.values()) settle(undefined);
    this.#pending.clear();
  }

  #execute({ id, method, values }: Call): void {
    const work = this.#methods.get(method) as ((...given: unknown[]) => unknown) | undefined;
    if (id === undefined) return void work?.(...values);
    const succeed = (result: unknown): void => this.#send({ id, result });
    const fail = (error: unknown): void => this.#send({ id, failure: this.#failureOf(error as Error) });
    try {
      const result = work!(...values);
      if (result instanceof Promise) result.then(succeed).catch(fail);
      else succeed(result);
    } catch (error) {
      fail(error);
    }
  }

  #failureOf(error: Error): Failure {
    const { kind, hints = [] } = error instanceof TracepinError ? error : { kind: undefined };
    const returned = this.#tickets.get(error);
    const ticket = returned ?? ++this.#lastId;
    if (returned === undefined) this.#thrown.set(ticket, error);
    if (this.#thrown.size > MOST_REMEMBERED_ERRORS) this.#thrown.delete(this.#thrown.keys().next().value!);
    return { kind, message: error.message, hints, stack: error.stack, ticket, isReturned: returned !== undefined };
  }

  #resultOf(reply: Reply | undefined): unknown {
    if (!reply) throw new ConnectionLostError(this.options.peer);
    if (!reply.failure) return reply.result;
    const { kind, message, hints, stack, ticket, isReturned } = reply.failure;
    if (isReturned && this.#thrown.has(ticket)) throw this.#thrown.get(ticket);
    const error = kind ? new TracepinError(kind, message, hints) : Object.assign(new Error(message), { stack });
    if (!isReturned) this.#tickets.set(error, ticket);
    throw error;
  }
}
