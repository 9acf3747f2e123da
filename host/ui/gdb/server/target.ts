import type { Experiment } from "../format/experiment.js";
import type { TraceFrame } from "../format/trace-frame.js";
import type { LoadedFiles } from "../loaded-files.js";

export type Registers = Pick<TraceFrame, "pc" | "registers" | "known">;

/** Takes what follows a packet's name, and gives the reply. Throws `Malformed` or a `TracepinError` for an error. */
export type Handler = (rest: string) => string | Promise<string>;
export type Handlers = Readonly<Record<string, Handler>>;

export interface Frames {
  at(number: number): TraceFrame | undefined;
  /** The first from `from` on for which `matches` holds. */
  find(from: number, matches: (tracepoint: number, pc: bigint) => boolean): number | undefined;
}

/** What GDB is connected to: a process, or a recording. It is shown as one thread. */
export interface Target {
  readonly pid: number;
  readonly files: LoadedFiles;
  readonly frames: Frames;
  /** The packets that only this kind of target takes, and what `qSupported` is to say of them. */
  readonly handlers: Handlers;
  readonly features: readonly string[];
  /** These three are for while no frame is selected. Memory gives fewer bytes, or none, where it ends. */
  readonly registers: Registers;
  read(address: bigint, size: number): Uint8Array;
  variable(number: number): bigint | undefined;
  experiment(): Experiment | Promise<Experiment>;
  /** Ends a `continue`. */
  interrupt(): void;
  close(how: "detach" | "kill"): void | Promise<void>;
}
