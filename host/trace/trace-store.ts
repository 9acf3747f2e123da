// Where a run keeps its trace: it goes out as it is made, or only its tail is kept, until the end.

import { existsSync, statSync } from "node:fs";
import type { Writable } from "node:stream";
import { TracepinError } from "../model/error.js";
import { CheckpointPace } from "../system/checkpoint-pace.js";
import { type Chunk, frameChunk } from "./chunk.js";
import { Tail, type TailSize } from "./circular-tail.js";
import { isWorthKeeping } from "./earlier-file.js";
import type { EndNote, RunNote } from "./notes.js";
import { TraceOutput } from "./output-file.js";
import { encodeNote } from "./schema.js";
import type { TraceWriter, WrittenChunk } from "./trace-writer.js";

export type Destination = string | Writable | undefined;

/** `end` is the note that would end the whole trace now. A circular store returns it with the counts of its tail. */
export interface TraceStore {
  readonly failure?: TracepinError | undefined;
  readonly isCongested: boolean;
  /** After `finish`: the trace had no snapshots, so the file that had its name was left there. */
  readonly keptEarlier: boolean;
  /** Called once the tracepoints are armed. Until then the destination is left as it was. */
  begin(): void;
  write(chunk: WrittenChunk): void;
  summarize(writer: TraceWriter, end: EndNote): EndNote;
  /** Copies the trace so far to a file. The run goes on. */
  save(path: string, writer: TraceWriter, end: EndNote): Promise<EndNote>;
  finish(writer: TraceWriter, end: EndNote): Promise<EndNote>;
  /** For a run that never began. */
  abandon(): Promise<void>;
}

const errors = {
  nothingKept: () =>
    new TracepinError("file", "this run keeps no trace that could be saved", ["start it with -o FILE, or --circular"]),
  nothingYet: (path: string) =>
    new TracepinError("file", `nothing has been recorded yet, so ${path} is left as it was`, ["choose another name"]),
  notAFile: (path: string) => new TracepinError("file", `${path} is not a regular file`, ["choose another name"]),
  ownFile: (path: string) => new TracepinError("file", `${path} is the run's own trace file`, ["choose another name"]),
};

const isEmpty = ({ frames }: EndNote): boolean => frames.every((count) => count === 0);

function* framed(chunks: Iterable<Chunk>): Generator<Buffer> {
  for (const chunk of chunks) yield frameChunk(chunk);
}

/** A file that is there already stays as it is unless the new one is whole. */
export async function writeWhole(
  output: TraceOutput,
  parts: (Iterable<Buffer> | AsyncIterable<Buffer>)[],
  run?: RunNote,
): Promise<void> {
  try {
    if (!output.isFile) output.commit();
    for (const part of parts) await output.writeAll(part);
    if (output.isFile) output.commit(run);
  } finally {
    await output.close();
  }
}

/** Opening a named pipe could hold up the run for ever. */
export function openCopy(path: string, isEmpty: boolean): TraceOutput {
  if (existsSync(path) && !statSync(path).isFile()) throw errors.notAFile(path);
  if (isEmpty && isWorthKeeping(path)) throw errors.nothingYet(path);
  return new TraceOutput(path);
}

export class StreamedTrace implements TraceStore {
  /** Until the first snapshot, the file that has the trace's name stays there. */
  keptEarlier = false;
  #early: Chunk[] | undefined = [];

  constructor(readonly output: TraceOutput | undefined) {}

  get failure(): TracepinError | undefined {
    return this.output?.failure;
  }

  get isCongested(): boolean {
    return this.output?.isCongested ?? false;
  }

  begin(): void {
    const early = this.#early!;
    this.keptEarlier = this.output?.displaces ?? false;
    if (!this.keptEarlier) this.output?.commit();
    this.#early = undefined;
    for (const chunk of early) this.write(chunk);
  }

  write(chunk: Chunk): void {
    if (this.#early) return void this.#early.push(chunk);
    this.output?.write(chunk);
    if (!this.keptEarlier || chunk.kind !== "SNAP") return;
    this.keptEarlier = false;
    this.output!.commit();
  }

  summarize(_: TraceWriter, end: EndNote): EndNote {
    return end;
  }

  async save(path: string, _: unknown, end: EndNote): Promise<EndNote> {
    const { output } = this;
    if (!output?.isFile) throw errors.nothingKept();
    const copy = openCopy(path, isEmpty(end));
    if (output.isAt(path)) {
      await copy.close();
      throw errors.ownFile(path);
    }
    await writeWhole(copy, [output.readBack(), framed([{ kind: "NOTE", payload: encodeNote(end) }])]);
    return end;
  }

  async finish(_: unknown, end: EndNote): Promise<EndNote> {
    this.write({ kind: "NOTE", payload: encodeNote(end) });
    await this.output?.close();
    return end;
  }

  async abandon(): Promise<void> {
    await this.output?.close();
  }
}

export class CircularTrace implements TraceStore {
  readonly tail: Tail;
  keptEarlier = false;
  readonly #pace = new CheckpointPace();
  #checkpoint = Promise.resolve();
  /** A pipe or a device, which cannot be opened twice. */
  readonly #held: TraceOutput | undefined;

  /** A file is made and removed at once, so that a bad place shows up now and not at the end. */
  constructor(
    readonly destination: Destination,
    size: TailSize,
  ) {
    const output = destination === undefined ? undefined : new TraceOutput(destination);
    if (output?.isFile) void output.close();
    else this.#held = output;
    this.tail = new Tail(size);
  }

  get isCongested(): boolean {
    return false;
  }

  begin(): void {}

  write(chunk: WrittenChunk): void {
    this.tail.add(chunk);
  }

  summarize(writer: TraceWriter, end: EndNote): EndNote {
    return this.tail.read(writer, end).end;
  }

  async save(path: string, writer: TraceWriter, end: EndNote): Promise<EndNote> {
    return this.#writeTo(openCopy(path, isEmpty(end)), writer, end);
  }

  /** Undefined unless the trace is to go to a regular file. */
  get path(): string | undefined {
    return typeof this.destination === "string" && !this.#held ? this.destination : undefined;
  }

  get isCheckpointDue(): boolean {
    return this.#pace.isDue;
  }

  /** Writes the tail to the trace's own file, as a trace that is cut. */
  checkpoint(writer: TraceWriter, end: EndNote): void {
    this.#checkpoint = this.#pace.take(async () => {
      if (isEmpty(end)) return 0;
      const output = new TraceOutput(this.path!);
      await this.#writeTo(output, writer, { ...end, stop: "cut" }, writer.catalogue.run);
      return output.size;
    });
  }

  async finish(writer: TraceWriter, end: EndNote): Promise<EndNote> {
    await this.#checkpoint;
    this.keptEarlier = this.path !== undefined && !this.tail.hasSnapshots && isWorthKeeping(this.path);
    if (this.destination === undefined || this.keptEarlier) return this.summarize(writer, end);
    return this.#writeTo(this.#held ?? new TraceOutput(this.destination), writer, end, writer.catalogue.run);
  }

  async abandon(): Promise<void> {
    await this.#held?.close();
  }

  async #writeTo(output: TraceOutput, writer: TraceWriter, whole: EndNote, run?: RunNote): Promise<EndNote> {
    const { chunks, end } = this.tail.read(writer, whole);
    await writeWhole(output, [framed(chunks)], run);
    return end;
  }
}

export function openStore(destination: Destination, tail: TailSize | undefined): TraceStore {
  if (tail) return new CircularTrace(destination, tail);
  return new StreamedTrace(destination === undefined ? undefined : new TraceOutput(destination));
}
