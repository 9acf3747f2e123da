// GDB's remote protocol: the framing (`$payload#checksum`, acknowledgements, Ctrl-C), and what a target must answer.

import { errors } from "../errors.js";
import type { Experiment } from "../format/experiment.js";
import { hexOf, Malformed, numberIn, partsOf } from "../format/hex.js";
import type { Registers } from "../format/registers.js";
import type { TraceFrame } from "../format/trace-frame.js";
import type { LoadedFiles } from "../loaded-files.js";

export const PACKET_SIZE = 0x8000;
const INTERRUPT = "\x03";

export type Incoming =
  | { readonly kind: "packet"; readonly payload: string }
  /** Its checksum is wrong, or it is longer than GDB was told that it may be. */
  | { readonly kind: "damaged" | "oversized" }
  | { readonly kind: "interrupt" | "resend" };

function checksumOf(payload: string): string {
  let sum = 0;
  for (let index = 0; index < payload.length; index++) sum += payload.charCodeAt(index);
  return Buffer.of(sum).toString("hex");
}

/** Each character of a payload stands for one byte. */
export function framed(payload: string): Buffer {
  return Buffer.from(`$${payload}#${checksumOf(payload)}`, "latin1");
}

export class PacketReader {
  /** Undefined between packets. */
  #payload: string | undefined;
  #checksum: string | undefined;
  /** GDB sends its first packet again every two seconds while we start, and expects one reply. */
  #greeting: string | undefined;

  *read(bytes: Buffer): Generator<Incoming> {
    for (const character of bytes.toString("latin1")) {
      if (character === "$") {
        [this.#payload, this.#checksum] = ["", undefined];
      } else if (this.#payload === undefined) {
        if (character === INTERRUPT) yield { kind: "interrupt" };
        if (character === "+") this.#greeting = undefined;
        if (character === "-") yield { kind: "resend" };
      } else if (this.#checksum === undefined) {
        if (character === "#") this.#checksum = "";
        else if (this.#payload.length <= PACKET_SIZE) this.#payload += character;
      } else if ((this.#checksum += character.toLowerCase()).length === 2) {
        const payload = this.#payload;
        this.#payload = undefined;
        if (payload === this.#greeting) continue;
        this.#greeting = payload.startsWith("qSupported:") ? payload : undefined;
        if (payload.length > PACKET_SIZE) yield { kind: "oversized" };
        else yield this.#checksum === checksumOf(payload) ? { kind: "packet", payload } : { kind: "damaged" };
      }
    }
  }
}

// `qXfer`, by which GDB reads an object of any size, a part at a time.

const ESCAPE_BIT = 0x20;
/** A byte may take two characters once it is escaped, and the reply starts with a letter. */
const MOST_BYTES_A_PART = PACKET_SIZE / 2 - 1;

const escaped = (special: string): string => `}${String.fromCharCode(special.charCodeAt(0) ^ ESCAPE_BIT)}`;

/** `m` says that more follows, and `l` that this is the last. */
function partOf(object: Buffer, offset: number, length: number): string {
  if (length === 0) throw new Malformed("expected a length");
  const end = offset + Math.min(length, MOST_BYTES_A_PART);
  const bytes = object.subarray(offset, end).toString("latin1");
  return (end < object.length ? "m" : "l") + bytes.replace(/[#$}*]/g, escaped);
}

/** The handler for `qXfer:OBJECT`, which takes `read:ANNEX:OFFSET,LENGTH`. */
export function transferring(contents: () => string | Buffer): Handler {
  return (rest) => {
    const [verb, , range] = partsOf(rest, ":", 3);
    if (verb !== "read") throw errors.readOnly();
    const [offset, length] = partsOf(range!, ",", 2).map((part) => numberIn(part));
    return partOf(Buffer.from(contents()), offset!, length!);
  };
}

/** The one thread that GDB is shown. It learns the process's id only from this form. */
export const threadOf = (pid: number): string => `p${hexOf(pid)}.${hexOf(pid)}`;

export type RegisterSet = Pick<TraceFrame, "pc" | "registers" | "known">;

/** Takes what follows a packet's name, and gives the reply, or nothing for `OK`. Throws for an error. */
export type Handler = (rest: string) => string | void | Promise<string | void>;
export type Handlers = Readonly<Record<string, Handler>>;

export interface Frames {
  at(number: number): TraceFrame | undefined;
  /** The first from `from` on for which `matches` holds. */
  find(from: number, matches: (tracepoint: number, pc: bigint) => boolean): number | undefined;
}

/** What GDB is connected to: a process, or a recording. It is shown as one thread. */
export interface GdbTarget {
  readonly pid: number;
  readonly files: LoadedFiles;
  readonly frames: Frames;
  /** The vector registers of which some frames have only the lower half. */
  readonly halved?: Registers;
  /** The packets that only this kind of target takes, and what `qSupported` is to say of them. */
  readonly handlers: Handlers;
  readonly features: readonly string[];
  /** `registers`, `read` and `variable` serve while no frame is selected. `read` stops short at unmapped memory. */
  readonly registers: RegisterSet;
  read(address: bigint, size: number): Uint8Array;
  variable(number: number): bigint | undefined;
  experiment(): Experiment | Promise<Experiment>;
  /** Ends a `continue`. */
  interrupt(): void;
  close(how: "detach" | "kill"): void | Promise<void>;
}
