import { type CallPath, StackTable } from "../../analysis/stack-table.js";
import { hex, liveAddress } from "../../model/address.js";
import { type Caller, instructionOf } from "../../model/probe.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { CodeName, Symboliser } from "../../symbols/symboliser.js";
import type { Hit } from "./hit.js";
import { bytesOf } from "./strings.js";

const MOST_REMEMBERED = 100_000;

/** The table has the innermost frames nearest its root, under one path for each address space. The data is the text. */
type Path = CallPath<string>;

export function callersOf(frame: RawSnapshot | undefined): readonly Caller[] {
  return frame?.captures.find((capture) => capture.kind === "stack")?.callers ?? [];
}

/** Gives a stack as its frames, each with a newline after it. Equal stacks get one string, which is quick as a key. */
export class StackTexts {
  #table = new StackTable<string>();

  of(hit: Hit, depth: number): string {
    const { frame } = hit;
    if (!frame) return "";
    if (this.#table.all.length > MOST_REMEMBERED) this.#table = new StackTable();
    const { root } = this.#table;
    const space = this.#table.child(root, root.frame, frame.probe.space);
    let path = this.#step(space, { pc: frame.pc, interrupted: true }, hit);
    for (const caller of callersOf(frame).slice(0, depth - 1)) path = this.#step(path, caller, hit);
    return path.data!;
  }

  #step(from: Path, caller: Caller, { processes, frame }: Hit): Path {
    const known = from.children?.get(caller.pc);
    if (known) return known;
    const instruction = instructionOf(caller);
    const name = processes.code.at(frame, instruction);
    const offset = name.offset === undefined ? undefined : name.offset + (caller.pc - instruction);
    const path = this.#table.child(from, { function: codeText({ ...name, offset }, caller.pc) }, caller.pc);
    path.data = `${from.data ?? ""}${path.frame.function}\n`;
    return path;
  }
}

export const framesOfStack = (text: string): string[] => text.split("\n").slice(0, -1);

// Names for addresses in the code of the traced processes, as D spells them.

export type { CodeName };

export class CodeNames {
  constructor(private readonly symboliser?: Symboliser) {}

  /** `frame` says which process it is in. */
  at(frame: RawSnapshot | undefined, word: bigint): CodeName {
    if (!frame) return {};
    const address = liveAddress(word);
    const name = this.symboliser?.symbolAt(frame.probe.space, address) ?? {};
    if (name.function !== undefined) return name;
    const module = name.module ?? (address === frame.probe.address ? frame.probe.module : undefined);
    return { module, function: frame.positionsAt(address).at(-1)?.function };
  }
}

/** ``libc.so.6`malloc+0x1f``, with as much of it as is known. */
export function codeText({ module, function: name, offset }: CodeName, address: bigint): string {
  const place = name === undefined ? hex(address) : `${name}${offset ? `+${hex(offset)}` : ""}`;
  return bytesOf(module === undefined ? place : `${module}\`${place}`);
}
