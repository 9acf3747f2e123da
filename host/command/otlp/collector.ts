// Sends batches to a collector, by OTLP/HTTP. Nothing ever waits for it but the end of the run: what does not fit the queue
// is dropped, and counted.

import * as http from "node:http";
import * as https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { usage } from "../../model/error.js";
import { describeSystemError } from "../../system/errno.js";
import { forTerminal } from "../../trace/values/terminal.js";
import type { Batch, BatchSink, Signal } from "./encoder.js";
import { pairsIn } from "./environment.js";

const PATHS: Record<Signal, string> = { spans: "v1/traces", logs: "v1/logs" };
const MOST_QUEUED_BYTES = 64 << 20;
/** Looking up a name takes one of Node's four threads, which also write the trace. */
const MOST_REQUESTS = 2;
const REQUEST_MS = 10_000;
const BACKOFF_MS = { first: 250, most: 10_000 };
/** How long the end of a run waits for what is left. */
const CLOSING_MS = 5000;
const MOST_ANSWER_CHARACTERS = 4096;
const MOST_SHOWN_CHARACTERS = 200;
/** As OTLP's specification lists them. */
const RETRYABLE = [429, 502, 503, 504];
const GRPC_PORT = "4317";

/** What came of one request. */
type Outcome =
  | { readonly kind: "answered"; readonly rejected: number; readonly why: string }
  | { readonly kind: "again"; readonly afterMs?: number; readonly why: string };

/** It ends in a slash. One for a single signal stands for both. */
function baseOf(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !["http:", "https:"].includes(url.protocol))
    throw usage("--otlp takes the http or https URL of a collector", "such as http://localhost:4318");
  url.pathname = url.pathname.replace(/(\/v1\/(traces|logs))?\/*$/, "/");
  return url;
}

function givenHeaders(): Record<string, string> {
  const variable = "OTEL_EXPORTER_OTLP_HEADERS";
  const headers = pairsIn(variable);
  for (const [name, value] of Object.entries(headers)) {
    try {
      http.validateHeaderName(name);
      http.validateHeaderValue(name, value);
    } catch {
      throw usage(`${variable} has a character that no header may have`);
    }
  }
  return headers;
}

interface Answer {
  readonly message?: unknown;
  readonly partialSuccess?: { rejectedSpans?: unknown; rejectedLogRecords?: unknown; errorMessage?: unknown };
}

function parsed(body: string): Answer {
  try {
    return (JSON.parse(body) as Answer | null) ?? {};
  } catch {
    return {};
  }
}

function outcomeOf({ statusCode = 0, headers }: http.IncomingMessage, body: string, count: number): Outcome {
  const { message, partialSuccess: partial } = parsed(body);
  const detail = partial?.errorMessage ?? message;
  const said = typeof detail === "string" ? ` (${forTerminal(detail.slice(0, MOST_SHOWN_CHARACTERS))})` : "";
  const why = `it answered ${statusCode} ${http.STATUS_CODES[statusCode] ?? ""}${said}`;
  if (RETRYABLE.includes(statusCode)) return { kind: "again", afterMs: 1000 * Number(headers["retry-after"]), why };
  if (statusCode < 200 || statusCode >= 300) return { kind: "answered", rejected: count, why };
  const rejected = Number(partial?.rejectedSpans ?? partial?.rejectedLogRecords) || 0;
  return { kind: "answered", rejected: Math.min(Math.max(0, rejected), count), why: `it rejected them${said}` };
}

export class Collector implements BatchSink {
  /** Without any password. */
  readonly name: string;
  readonly sent: Record<Signal, number> = { spans: 0, logs: 0 };
  readonly dropped: Record<Signal, number> = { spans: 0, logs: 0 };
  /** Why the latest request that failed did so. */
  failure: string | undefined;
  readonly #base: URL;
  readonly #client: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #headers = givenHeaders();
  readonly #isCompressed = process.env.OTEL_EXPORTER_OTLP_COMPRESSION === "gzip";
  readonly #queue: Batch[] = [];
  readonly #senders = new Set<Promise<void>>();
  readonly #closing = new AbortController();
  readonly #givenUp = new AbortController();
  #queuedBytes = 0;

  constructor(
    url: string,
    private readonly onFirstFailure: (why: string) => void,
  ) {
    const base = (this.#base = baseOf(url));
    this.name = base.origin + base.pathname.slice(0, -1);
    this.#client = base.protocol === "https:" ? https : http;
    this.#agent = new this.#client.Agent({ keepAlive: true });
  }

  get isFull(): boolean {
    return this.#queuedBytes >= MOST_QUEUED_BYTES;
  }

  drop(signal: Signal, count: number): void {
    this.dropped[signal] += count;
  }

  take(batch: Batch): void {
    if (this.isFull) return this.drop(batch.signal, batch.count);
    this.#queue.push({ ...batch, bytes: Buffer.from(batch.bytes) });
    this.#queuedBytes += batch.bytes.length;
    if (this.#senders.size < MOST_REQUESTS) this.#startSender();
  }

  /** Afterwards, all that it was given counts as sent or as dropped. */
  async close(): Promise<void> {
    this.#closing.abort();
    const timer = setTimeout(() => this.#givenUp.abort(), CLOSING_MS);
    while (this.#senders.size > 0) await Promise.all(this.#senders);
    clearTimeout(timer);
    this.#agent.destroy();
  }

  #startSender(): void {
    const sender: Promise<void> = this.#deliver(this.#queue.shift()!).then(() => {
      this.#senders.delete(sender);
      if (this.#queue.length > 0) this.#startSender();
    });
    this.#senders.add(sender);
  }

  async #deliver(batch: Batch): Promise<void> {
    const { signal, count, bytes } = batch;
    let rejected = count;
    for (let pause = BACKOFF_MS.first; !this.#givenUp.signal.aborted; pause = Math.min(2 * pause, BACKOFF_MS.most)) {
      const isLastTry = this.#closing.signal.aborted;
      const outcome = await this.#post(batch).catch((error: unknown) => this.#unanswered(error));
      if (outcome.kind === "again" || outcome.rejected > 0) this.#fail(outcome.why);
      if (outcome.kind === "answered") rejected = outcome.rejected;
      if (outcome.kind === "answered" || isLastTry) break;
      const wait = Math.min(outcome.afterMs || pause, BACKOFF_MS.most);
      await sleep(wait, undefined, { signal: this.#closing.signal }).catch(() => undefined);
    }
    this.sent[signal] += count - rejected;
    this.dropped[signal] += rejected;
    this.#queuedBytes -= bytes.length;
  }

  #fail(why: string): void {
    if (this.failure === undefined) this.onFirstFailure(why);
    this.failure = why;
  }

  #unanswered(error: unknown): Outcome {
    const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
    const why = (error as Error).name === "AbortError" ? "it did not answer in time" : describeSystemError(cause);
    const hint = this.#base.port === GRPC_PORT ? `; ${GRPC_PORT} is usually for gRPC, and 4318 for HTTP` : "";
    return { kind: "again", why: forTerminal(why.trim()) + hint };
  }

  async #post({ signal, count, bytes }: Batch): Promise<Outcome> {
    const body = this.#isCompressed ? await promisify(gzip)(bytes, { level: 1 }) : bytes;
    const url = Object.assign(new URL(this.#base), { pathname: this.#base.pathname + PATHS[signal] });
    const encoding = this.#isCompressed && { "content-encoding": "gzip" };
    const headers = { "user-agent": "tracepin", ...this.#headers, "content-type": "application/json", ...encoding };
    const ending = new AbortController();
    const end = (): void => ending.abort();
    const timer = setTimeout(end, this.#givenUp.signal.aborted ? 0 : REQUEST_MS);
    this.#givenUp.signal.addEventListener("abort", end);
    try {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
        const options = { method: "POST", agent: this.#agent, headers, signal: ending.signal };
        this.#client.request(url, options, resolve).on("error", reject).end(body);
      });
      let answer = "";
      for await (const part of response) if ((answer += String(part)).length > MOST_ANSWER_CHARACTERS) break;
      return outcomeOf(response, answer, count);
    } finally {
      clearTimeout(timer);
      this.#givenUp.signal.removeEventListener("abort", end);
    }
  }
}
