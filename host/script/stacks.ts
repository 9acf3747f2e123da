import type { Frame } from "../model/frame.js";
import { type Caller, instructionOf } from "../model/probe.js";
import { codeText } from "./code-names.js";
import type { Hit } from "./hit.js";

const MOST_REMEMBERED = 100_000;

/** A stack that has been seen, with those that go on from it. */
interface Path {
  readonly text: string;
  readonly callers: Map<bigint, Path>;
}

export function callersOf(frame: Frame | undefined): readonly Caller[] {
  return frame?.captures.find((capture) => capture.kind === "stack")?.callers ?? [];
}

/** Gives a stack as its frames, each with a newline after it. Equal stacks get one string, which is quick as a key. */
export class StackTexts {
  /** By space. */
  readonly #roots = new Map<number, Path>();
  #size = 0;

  of(hit: Hit, depth: number): string {
    const { frame } = hit;
    if (!frame) return "";
    if (this.#size > MOST_REMEMBERED) this.#forget();
    const { space } = frame.probe;
    if (!this.#roots.has(space)) this.#roots.set(space, { text: "", callers: new Map() });
    let path = this.#step(this.#roots.get(space)!, { pc: frame.pc, interrupted: true }, hit);
    for (const caller of callersOf(frame).slice(0, depth - 1)) path = this.#step(path, caller, hit);
    return path.text;
  }

  #forget(): void {
    this.#roots.clear();
    this.#size = 0;
  }

  #step(from: Path, caller: Caller, { processes, frame }: Hit): Path {
    let path = from.callers.get(caller.pc);
    if (path) return path;
    const instruction = instructionOf(caller);
    const name = processes.code.at(frame, instruction);
    const offset = name.offset === undefined ? undefined : name.offset + (caller.pc - instruction);
    path = { text: `${from.text}${codeText({ ...name, offset }, caller.pc)}\n`, callers: new Map() };
    from.callers.set(caller.pc, path);
    this.#size++;
    return path;
  }
}

export const framesOfStack = (text: string): string[] => text.split("\n").slice(0, -1);
