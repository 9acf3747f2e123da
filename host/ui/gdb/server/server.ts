// Serves one connection from GDB: the packets that are the same for a process and a recording.

import { report } from "../../../command/failure.js";
import { warn } from "../../../command/streams.js";
import { hex } from "../../../model/address.js";
import { TracepinError } from "../../../model/error.js";
import { errors } from "../errors.js";
import { definitionLines, statusLine, usageOf, variableLine } from "../format/experiment.js";
import { hexOf, isMinusOne, Malformed, numberIn, partsOf, wordIn } from "../format/hex.js";
import { encodeFrame, type TraceFrame } from "../format/trace-frame.js";
import {
  ALL_REGISTERS,
  type GdbRegister,
  isX87,
  NO_REGISTERS,
  PC,
  REGISTERS,
  targetDescription,
} from "../format/registers.js";
import {
  framed,
  type Handler,
  type Handlers,
  type Incoming,
  PACKET_SIZE,
  PacketReader,
  type RegisterSet,
  type GdbTarget,
  threadOf,
  transferring,
} from "./packets.js";

const MOST_BYTES_A_REPLY = PACKET_SIZE / 2;
const END_OF_LIST = "l";
const NO_SUCH_FRAME = "F-1";
const UNREADABLE = "E14";

function registerText({ pc, registers, known }: RegisterSet, register: GdbRegister): string {
  if (register === PC) return Buffer.from(BigUint64Array.of(pc).buffer).toString("hex");
  const { offset, size } = register;
  return registers && known.has(register) ? registers.toString("hex", offset, offset + size) : "xx".repeat(size);
}

/** `tsave` cannot mark a frame's register as not collected. So its file is told only of those that a probe can read. */
const SAVED = new Set(REGISTERS.filter((register) => register === PC || register.terms.length > 0));
/** The filler of the x87's registers passes for no number. */
const NEEDED_BY_TSAVE = [...SAVED].filter((register) => !isX87(register));

function searchFor([kind, ...parts]: readonly string[]): (tracepoint: number, pc: bigint) => boolean {
  const [first = 0n, last = 0n] = parts.map(wordIn);
  if (kind === "pc" && parts.length === 1) return (_, pc) => pc === first;
  if (kind === "tdp" && parts.length === 1) return (tracepoint) => tracepoint === Number(first);
  if (kind === "range" && parts.length === 2) return (_, pc) => first <= pc && pc <= last;
  if (kind === "outside" && parts.length === 2) return (_, pc) => pc < first || last < pc;
  throw new Malformed("expected a frame's number, or a search");
}

/** The packets that read a trace: its status and definitions, finding a frame, and what that frame holds. */
class FrameQueries {
  #selected: { readonly number: number; readonly frame: TraceFrame } | undefined;
  #unlisted: string[] = [];
  /** How far `tsave` has read: the next frame, and the bytes before it that it has yet to take. */
  #upload = { offset: 0, bytes: Buffer.alloc(0), next: 0 };

  #hasWarnedOfSaving = false;

  constructor(private readonly target: GdbTarget) {}

  readonly handlers: Handlers = {
    qTStatus: async () => `T${statusLine((await this.target.experiment()).status)}`,
    qTfP: async () => this.#list((await this.target.experiment()).definitions.flatMap(definitionLines)),
    qTfV: async () => this.#list((await this.target.experiment()).variables.map(variableLine)),
    qTsP: () => this.#unlisted.pop() ?? END_OF_LIST,
    qTsV: () => this.#unlisted.pop() ?? END_OF_LIST,
    qTP: (rest) => this.#usage(rest),
    qTV: (rest) => this.#variable(numberIn(rest)),
    qTBuffer: (rest) => this.#raw(rest),
    QTFrame: (rest) => this.#find(rest),
    g: () => REGISTERS.map((register) => registerText(this.#registers, register)).join(""),
    p: (rest) => registerText(this.#registers, REGISTERS[numberIn(rest, REGISTERS.length - 1)]!),
    m: (rest) => this.#memory(rest),
  };

  /** Tells GDB what the frame holds, so that it can call the rest unavailable. */
  get frameInfo(): string {
    if (!this.#selected) throw new Malformed("no frame is selected");
    const { memory, variables } = this.#selected.frame;
    const parts = [
      ...memory.map(({ address, bytes }) => `<memory start="${hex(address)}" length="${hex(bytes.length)}"/>`),
      ...Array.from(variables.keys(), (number) => `<tvar id="${number}"/>`),
    ];
    return `<traceframe-info>${parts.join("")}</traceframe-info>`;
  }

  deselect(): void {
    this.#selected = undefined;
  }

  get #registers(): RegisterSet {
    return this.#selected?.frame ?? this.target.registers;
  }

  #list(lines: string[]): string {
    this.#unlisted = lines.reverse();
    return this.#unlisted.pop() ?? END_OF_LIST;
  }

  async #usage(text: string): Promise<string> {
    const [number, address] = partsOf(text, ":", 2).map(wordIn);
    const { definitions } = await this.target.experiment();
    const definition = definitions.find((it) => it.number === Number(number) && it.address === address);
    // GDB asks about tracepoints that it has yet to send, too.
    return definition ? `V${usageOf(definition)}` : "";
  }

  #variable(number: number): string {
    const value = this.#selected ? this.#selected.frame.variables.get(number) : this.target.variable(number);
    return value === undefined ? "U" : `V${hexOf(value)}`;
  }

  #find(text: string): string {
    if (isMinusOne(text)) return (this.deselect(), "OK");
    const { frames } = this.target;
    const next = (this.#selected?.number ?? -1) + 1;
    const number = text.includes(":") ? frames.find(next, searchFor(text.split(":"))) : numberIn(text);
    const frame = number === undefined ? undefined : frames.at(number);
    if (number === undefined || !frame) return NO_SUCH_FRAME;
    this.#selected = { number, frame };
    return `F${hexOf(number)}T${hexOf(frame.tracepoint)}`;
  }

  #memory(text: string): string {
    const [address = 0n, length] = partsOf(text, ",", 2).map(wordIn);
    const size = Math.min(Number(length), MOST_BYTES_A_REPLY);
    const { target } = this;
    const block = this.#selected?.frame.memory.find(
      (it) => it.address <= address && address < it.address + BigInt(it.bytes.length),
    );
    const bytes =
      block?.bytes.subarray(Number(address - block.address)).subarray(0, size) ??
      target.files.constantsAt(address, size) ??
      (this.#selected ? undefined : target.read(address, size));
    return bytes?.length ? Buffer.from(bytes).toString("hex") : UNREADABLE;
  }

  #raw(text: string): string {
    const [offset = 0, length = 0] = partsOf(text, ",", 2).map((part) => numberIn(part));
    if (length === 0) throw new Malformed("expected a length");
    if (offset === 0 || offset < this.#upload.offset) this.#upload = { offset: 0, bytes: Buffer.alloc(0), next: 0 };
    const upload = this.#upload;
    const size = Math.min(length, MOST_BYTES_A_REPLY);
    for (;;) {
      const taken = Math.min(offset - upload.offset, upload.bytes.length);
      [upload.offset, upload.bytes] = [upload.offset + taken, upload.bytes.subarray(taken)];
      const frame = upload.bytes.length < size ? this.target.frames.at(upload.next) : undefined;
      if (!frame) return upload.bytes.toString("hex", 0, size) || END_OF_LIST;
      upload.bytes = Buffer.concat([upload.bytes, encodeFrame(frame.tracepoint, this.#savable(frame))]);
      upload.next++;
    }
  }

  #savable(frame: TraceFrame): TraceFrame {
    if (!frame.registers || NEEDED_BY_TSAVE.every((register) => frame.known.has(register))) return frame;
    if (!this.#hasWarnedOfSaving) warn(errors.savedWithoutRegisters);
    this.#hasWarnedOfSaving = true;
    return { ...frame, registers: undefined };
  }
}

const FAILURE = "E01";
const OBJECTS = ["features", "libraries-svr4", "exec-file", "traceframe-info"];
/** GDB waits six seconds for a reply. For a trace packet, an empty `O` packet restarts that timeout. */
const STALL_MS = 3000;
const SHOWN_CHARACTERS = 40;

function refuseWrite(): never {
  throw errors.readOnly();
}

/** On standard input and output. */
export class Server {
  readonly #handlers: Map<string, Handler>;
  readonly #queries: FrameQueries;
  #acknowledges = true;
  /** GDB reads the target description on connecting, before it asks about the trace, and again for the file of `tsave`. */
  #described = ALL_REGISTERS;
  #lastReply: Buffer | undefined;
  #ending: "detach" | "kill" | undefined;

  constructor(private readonly target: GdbTarget) {
    this.#queries = new FrameQueries(target);
    this.#handlers = new Map(Object.entries({ ...this.#ownHandlers(), ...this.#queries.handlers, ...target.handlers }));
  }

  /** Until GDB leaves, or the input ends. The target is closed however that comes about. */
  async serve(): Promise<void> {
    const { target } = this;
    const { stdin: input, stdout: output } = process;
    const reader = new PacketReader();
    let work = Promise.resolve();
    try {
      await new Promise<void>((resolve, reject) => {
        const take = async (incoming: Incoming): Promise<void> => {
          if (!this.#ending) await this.#take(incoming);
          if (this.#ending) resolve();
        };
        // Ctrl-C comes while a `continue` is still to be answered, so it cannot wait its turn.
        input.on("data", (bytes: Buffer) => {
          for (const incoming of reader.read(bytes)) {
            if (incoming.kind === "interrupt") setImmediate(() => target.interrupt());
            else work = work.then(() => take(incoming)).catch(reject);
          }
        });
        for (const stream of [input, output]) stream.on("error", resolve);
        input.on("end", resolve).on("close", resolve);
      });
    } finally {
      const interrupting = setInterval(() => target.interrupt());
      await work;
      clearInterval(interrupting);
      await target.close(this.#ending ?? "kill");
    }
  }

  async #take(incoming: Incoming): Promise<void> {
    const output = process.stdout;
    if (incoming.kind === "resend")
      return void (this.#acknowledges && this.#lastReply && output.write(this.#lastReply));
    if (this.#acknowledges) output.write(incoming.kind === "damaged" ? "-" : "+");
    if (this.#acknowledges && incoming.kind === "damaged") return;
    const payload = incoming.kind === "packet" ? incoming.payload : undefined;
    const stalling = /^[qQ]T/.test(payload ?? "") ? setInterval(() => output.write(framed("O")), STALL_MS) : undefined;
    const reply = payload === undefined ? FAILURE : await this.#answer(payload).finally(() => clearInterval(stalling));
    if (payload !== "k") output.write((this.#lastReply = framed(reply)));
  }

  /** An empty reply says that a packet is not supported. */
  async #answer(payload: string): Promise<string> {
    const [prefix = "", long, short] = /^(qXfer:[\w-]+|[qQv][\w?]*)[:;]?|^(.)/s.exec(payload) ?? [];
    const name = long ?? short ?? "";
    try {
      if (name === "QTinit") this.#queries.deselect();
      if (name === "qTStatus") this.#described = SAVED;
      const handler = this.#handlers.get(name);
      return handler ? ((await handler(payload.slice(prefix.length))) ?? "OK") : "";
    } catch (error) {
      const cause =
        error instanceof Malformed ? errors.malformed(payload.slice(0, SHOWN_CHARACTERS), error.message) : error;
      if (!(cause instanceof TracepinError)) throw cause;
      // A reply can say no more than that there was an error. GDB shows what goes to stderr.
      report(cause);
      return FAILURE;
    }
  }

  #ownHandlers(): Handlers {
    const { target } = this;
    const thread = threadOf(target.pid);
    const features = [
      "QStartNoAckMode",
      "multiprocess",
      "TraceStateVariables",
      ...OBJECTS.map((it) => `qXfer:${it}:read`),
    ];
    const ok = (): string => "OK";
    return {
      qSupported: () =>
        [`PacketSize=${hexOf(PACKET_SIZE)}`, ...[...features, ...target.features].map((it) => `${it}+`)].join(";"),
      QStartNoAckMode: () => ((this.#acknowledges = false), "OK"),
      "qXfer:features": transferring(() =>
        targetDescription(this.#described, target.halved ?? NO_REGISTERS).join("\n"),
      ),
      "qXfer:libraries-svr4": transferring(() => target.files.libraryList),
      "qXfer:exec-file": transferring(() => target.files.program?.file.path ?? ""),
      "qXfer:traceframe-info": transferring(() => this.#queries.frameInfo),
      "?": () => `T05thread:${thread};`,
      qC: () => `QC${thread}`,
      qfThreadInfo: () => `m${thread}`,
      qsThreadInfo: () => "l",
      H: ok,
      T: ok,
      qSymbol: ok,
      M: refuseWrite,
      G: refuseWrite,
      P: refuseWrite,
      D: () => ((this.#ending = "detach"), "OK"),
      vKill: () => ((this.#ending = "kill"), "OK"),
      k: () => ((this.#ending = "kill"), ""),
    };
  }
}
