// The packets that read a trace: its status and definitions, finding a frame, and what that frame holds.

import { hex } from "../../../model/address.js";
import { Malformed } from "../errors.js";
import { definitionLines, statusLine, usageOf, variableLine } from "../format/experiment.js";
import { hexOf, isMinusOne, numberIn, partsOf, wordIn } from "../format/hex.js";
import { type GdbRegister, PC, REGISTERS } from "../format/registers.js";
import { encodeFrame, type TraceFrame } from "../format/trace-frame.js";
import { PACKET_SIZE } from "./packets.js";
import type { Handlers, Registers, Target } from "./target.js";

const MOST_BYTES_A_REPLY = PACKET_SIZE / 2;
const END_OF_LIST = "l";
const NO_SUCH_FRAME = "F-1";
const UNREADABLE = "E14";

function registerText({ pc, registers, known }: Registers, register: GdbRegister): string {
  if (register === PC) return Buffer.from(BigUint64Array.of(pc).buffer).toString("hex");
  const { offset, size } = register;
  return registers && known.has(register) ? registers.toString("hex", offset, offset + size) : "xx".repeat(size);
}

function searchFor([kind, ...parts]: readonly string[]): (tracepoint: number, pc: bigint) => boolean {
  const [first = 0n, last = 0n] = parts.map(wordIn);
  if (kind === "pc" && parts.length === 1) return (_, pc) => pc === first;
  if (kind === "tdp" && parts.length === 1) return (tracepoint) => tracepoint === Number(first);
  if (kind === "range" && parts.length === 2) return (_, pc) => first <= pc && pc <= last;
  if (kind === "outside" && parts.length === 2) return (_, pc) => pc < first || last < pc;
  throw new Malformed("expected a frame's number, or a search");
}

export class Browser {
  #selected: { readonly number: number; readonly frame: TraceFrame } | undefined;
  #unlisted: string[] = [];
  /** How far `tsave` has read: the next frame, and the bytes before it that it has yet to take. */
  #upload = { offset: 0, bytes: Buffer.alloc(0), next: 0 };

  constructor(private readonly target: Target) {}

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

  get #registers(): Registers {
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
      upload.bytes = Buffer.concat([upload.bytes, encodeFrame(frame.tracepoint, frame)]);
      upload.next++;
    }
  }
}
