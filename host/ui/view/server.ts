// A trace holds a program's memory, so nothing is served to another user, or to another site in the same browser.

import { spawn } from "node:child_process";
import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { printLines, say, warn } from "../../command/streams.js";
import { TracepinError } from "../../model/error.js";
import { PACKAGE_ROOT } from "../../system/built-files.js";
import { Sources } from "../../trace/values/sources.js";
import { isStandardInput, openReadable, type ReaderFlags, warnOfDamage } from "../cli/open-trace.js";
import { errors } from "./errors.js";
import { GrowingTrace } from "./growing-trace.js";
import type { Line } from "./protocol.js";
import { answer, isQuestion } from "./questions.js";
import { drive, type Scan } from "./scan.js";
import { ViewedTrace } from "./viewed-trace.js";

export interface ViewServer {
  readonly url: string;
  /** Leads to `url`, once. It is for a command line, which other users can read. */
  readonly oneTimeUrl: string;
  /** Of the trace as far as it has been followed. */
  damage(): string[];
  close(): void;
}

const LOOPBACK = "127.0.0.1";
/** Any other name is a site that has pointed itself here. The port may differ, through a tunnel. */
const OWN_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
const TOKEN_BYTES = 24;
const QUESTIONS_PATH = "/api/";
const STATUS = { ok: 200, seeOther: 303, forbidden: 403, notFound: 404, badMethod: 405 };
/** Room for a long filter, or a deep path in a flame graph. */
const MAX_HEADER_BYTES = 1 << 20;

const PAGE_FILES = [
  ["/", "index.html", "text/html"],
  ["/main.js", "main.js", "text/javascript"],
  ["/main.css", "main.css", "text/css"],
] as const;

const HEADERS = {
  "Content-Security-Policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // With these the browser refuses to read any string as markup, in a library too.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; "),
  "Cache-Control": "no-store",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
};

const newToken = (): string => randomBytes(TOKEN_BYTES).toString("hex");

function isSameToken(given: string | null, token: string): boolean {
  const [a, b] = [Buffer.from(given ?? ""), Buffer.from(token)];
  return a.length === b.length && timingSafeEqual(a, b);
}

function readPage(token: string): Map<string, { type: string; text: string }> {
  const read = (name: string): string => readFileSync(join(PACKAGE_ROOT, "dist/page", name), "utf8");
  try {
    return new Map(
      PAGE_FILES.map(([path, name, type]) => [path, { type, text: read(name).replaceAll("{{token}}", token) }]),
    );
  } catch (error) {
    throw errors.noPage(error);
  }
}

function begin(response: ServerResponse, status: number, type: string, headers = {}): ServerResponse {
  return response.writeHead(status, { ...HEADERS, "Content-Type": `${type}; charset=utf-8`, ...headers });
}

function refuse(response: ServerResponse, status: number, why = STATUS_CODES[status]): void {
  begin(response, status, "text/plain").end(`${why}\n`);
}

async function sendAnswer(response: ServerResponse, scan: Scan<unknown>): Promise<void> {
  const send = (line: Line<unknown>): void => void response.write(`${JSON.stringify(line)}\n`);
  begin(response, STATUS.ok, "application/x-ndjson");
  try {
    const outcome = await drive(
      scan,
      () => !response.destroyed,
      ({ fraction, soFar }) => response.writableNeedDrain || send({ kind: "progress", fraction, soFar: soFar?.() }),
    );
    if (outcome) send({ kind: "answer", answer: outcome.value });
  } catch (error) {
    const { message, hints } =
      error instanceof TracepinError ? error : { message: `internal error: ${(error as Error).message}`, hints: [] };
    send({ kind: "error", message, hints });
  }
  response.end();
}

/** Port 0 takes any that is free. */
export async function serve(trace: ViewedTrace, port: number, flags: ReaderFlags = {}): Promise<ViewServer> {
  const token = newToken();
  const oneTimeToken = newToken();
  const page = readPage(token);
  const growing = new GrowingTrace(trace, () => openReadable(trace.path, flags));
  let isOneTimeTokenSpent = false;

  function respond(request: IncomingMessage, response: ServerResponse): void {
    const [, path = "", query] = /^([^?]*)(.*)$/s.exec(request.url ?? "")!;
    const parameters = new URLSearchParams(query);
    if (!OWN_HOST.test(request.headers.host ?? "")) return refuse(response, STATUS.forbidden);
    if (!isOneTimeTokenSpent && isSameToken(parameters.get("token"), oneTimeToken)) {
      isOneTimeTokenSpent = true;
      return void begin(response, STATUS.seeOther, "text/plain", { Location: `/?token=${token}` }).end();
    }
    if (!isSameToken(parameters.get("token"), token)) {
      return refuse(response, STATUS.forbidden, "Open the whole URL that `tracepin view` printed, with its token.");
    }
    if (request.method !== "GET" && request.method !== "HEAD") return refuse(response, STATUS.badMethod);
    const file = page.get(path);
    if (file) return void begin(response, STATUS.ok, file.type).end(file.text);
    const question = path.slice(QUESTIONS_PATH.length);
    if (!path.startsWith(QUESTIONS_PATH) || !isQuestion(question)) return refuse(response, STATUS.notFound);
    const send = (): Promise<void> =>
      growing.use((newest) => sendAnswer(response, answer(newest, question, parameters)));
    void (question === "overview" ? growing.catchUp().then(send) : send());
  }

  const server = createServer({ maxHeaderSize: MAX_HEADER_BYTES }, respond);
  await once(server.listen(port, LOOPBACK), "listening").catch((error: unknown) => {
    throw errors.cannotListen(port, error);
  });
  // The browser takes a while to start. Whoever asks for the thread index is told if it failed.
  drive(trace.threadIndex.result(), () => server.listening).catch(() => undefined);
  const origin = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return {
    url: `${origin}/?token=${token}`,
    oneTimeUrl: `${origin}/?token=${oneTimeToken}`,
    damage: () => growing.damage,
    close() {
      server.close().closeAllConnections();
      growing.close();
    },
  };
}

interface ViewFlags extends ReaderFlags {
  readonly port?: number;
  readonly open: boolean;
}

/** Without a display, xdg-open would start a browser for terminals, which cannot show the page. */
function openBrowser(url: string): void {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (!BROWSER && !DISPLAY && !WAYLAND_DISPLAY) return;
  const program = BROWSER || "xdg-open";
  const complain = (): void => warn(`${program} could not open a browser; open the URL yourself`);
  spawn(program, [url], { stdio: "ignore", detached: true })
    .on("error", complain)
    .on("exit", (status) => status && complain())
    .unref();
}

async function show(trace: ViewedTrace, flags: ViewFlags): Promise<void> {
  const server = await serve(trace, flags.port ?? 0, flags);
  const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
  try {
    await printLines([server.url]);
    say("serving the page until Ctrl-C");
    if (flags.open) openBrowser(server.oneTimeUrl);
    await stopped;
    warnOfDamage(isStandardInput(trace.path) ? "standard input" : trace.path, server.damage());
  } finally {
    server.close();
  }
}

export async function run(path: string, flags: ViewFlags): Promise<void> {
  const file = await openReadable(path, flags);
  const sources = new Sources(file.catalogue.sources, flags.sourceDir);
  await show(new ViewedTrace(file, sources, path), flags).finally(() => file.close());
}
