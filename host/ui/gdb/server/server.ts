// Serves one connection from GDB.

import type { Readable, Writable } from "node:stream";
import { TracepinError } from "../../../model/error.js";
import { errors, Malformed } from "../errors.js";
import { hexOf } from "../format/hex.js";
import { targetDescription } from "../format/registers.js";
import { Browser } from "./browser.js";
import { framed, type Incoming, PACKET_SIZE, PacketReader, transferring } from "./packets.js";
import type { Handler, Handlers, Target } from "./target.js";

const FAILURE = "E01";
const OBJECTS = ["features", "libraries-svr4", "exec-file", "traceframe-info"];
/** GDB waits six seconds for a reply. About a trace it takes output meanwhile, even none, and then waits afresh. */
const STALL_MS = 3000;
const SHOWN_CHARACTERS = 40;

export interface Connection {
  readonly input: Readable;
  readonly output: Writable;
  /** A reply can say no more than that there was an error. GDB shows what this writes to stderr. */
  complain(error: TracepinError): void;
}

function refuseWrite(): never {
  throw errors.readOnly();
}

export class Server {
  readonly #handlers: Map<string, Handler>;
  readonly #browser: Browser;
  #acknowledges = true;
  #lastReply: Buffer | undefined;
  #ending: "detach" | "kill" | undefined;

  constructor(
    private readonly target: Target,
    private readonly connection: Connection,
  ) {
    this.#browser = new Browser(target);
    this.#handlers = new Map(Object.entries({ ...this.#ownHandlers(), ...this.#browser.handlers, ...target.handlers }));
  }

  /** Until GDB leaves, or the input ends. The target is closed however that comes about. */
  async serve(): Promise<void> {
    const { target, connection } = this;
    const reader = new PacketReader();
    let work = Promise.resolve();
    try {
      await new Promise<void>((resolve, reject) => {
        const take = async (incoming: Incoming): Promise<void> => {
          if (!this.#ending) await this.#take(incoming);
          if (this.#ending) resolve();
        };
        // Ctrl-C comes while a `continue` is still to be answered, so it cannot wait its turn.
        connection.input.on("data", (bytes: Buffer) => {
          for (const incoming of reader.read(bytes)) {
            if (incoming.kind === "interrupt") setImmediate(() => target.interrupt());
            else work = work.then(() => take(incoming)).catch(reject);
          }
        });
        for (const stream of [connection.input, connection.output]) stream.on("error", resolve);
        connection.input.on("end", resolve).on("close", resolve);
      });
    } finally {
      const interrupting = setInterval(() => target.interrupt());
      await work;
      clearInterval(interrupting);
      await target.close(this.#ending ?? "kill");
    }
  }

  async #take(incoming: Incoming): Promise<void> {
    const { output } = this.connection;
    if (incoming.kind === "resend")
      return void (this.#acknowledges && this.#lastReply && output.write(this.#lastReply));
    if (this.#acknowledges) output.write(incoming.kind === "damaged" ? "-" : "+");
    if (this.#acknowledges && incoming.kind === "damaged") return;
    const payload = incoming.kind === "packet" ? incoming.payload : undefined;
    const stalling = /^[qQ]T/.test(payload ?? "") ? setInterval(() => output.write(framed("O")), STALL_MS) : undefined;
    const reply = payload === undefined ? FAILURE : await this.#answer(payload).finally(() => clearInterval(stalling));
    if (this.#ending !== "kill") output.write((this.#lastReply = framed(reply)));
  }

  /** An empty reply says that a packet is not supported. */
  async #answer(payload: string): Promise<string> {
    const [opening = "", long, short] = /^(qXfer:[\w-]+|[qQv][\w?]*)[:;]?|^(.)/s.exec(payload) ?? [];
    const name = long ?? short ?? "";
    try {
      if (name === "QTinit") this.#browser.deselect();
      return (await this.#handlers.get(name)?.(payload.slice(opening.length))) ?? "";
    } catch (error) {
      if (error instanceof Malformed)
        this.connection.complain(errors.malformed(payload.slice(0, SHOWN_CHARACTERS), error.message));
      else if (error instanceof TracepinError) this.connection.complain(error);
      else throw error;
      return FAILURE;
    }
  }

  #ownHandlers(): Handlers {
    const { target } = this;
    const thread = hexOf(target.pid);
    const features = ["QStartNoAckMode", "TraceStateVariables", ...OBJECTS.map((it) => `qXfer:${it}:read`)];
    const ok = (): string => "OK";
    return {
      qSupported: () =>
        [`PacketSize=${hexOf(PACKET_SIZE)}`, ...[...features, ...target.features].map((it) => `${it}+`)].join(";"),
      QStartNoAckMode: () => ((this.#acknowledges = false), "OK"),
      "qXfer:features": transferring(() => targetDescription().join("\n")),
      "qXfer:libraries-svr4": transferring(() => target.files.libraryList),
      "qXfer:exec-file": transferring(() => target.files.program?.file.path ?? ""),
      "qXfer:traceframe-info": transferring(() => this.#browser.frameInfo),
      "?": () => `T05thread:${thread};`,
      qC: () => `QC${thread}`,
      qfThreadInfo: () => `m${thread}`,
      qsThreadInfo: () => "l",
      H: ok,
      T: ok,
      qSymbol: ok,
      M: refuseWrite,
      X: refuseWrite,
      G: refuseWrite,
      P: refuseWrite,
      D: () => ((this.#ending = "detach"), "OK"),
      k: () => ((this.#ending = "kill"), ""),
    };
  }
}
