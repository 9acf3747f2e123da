import { isIntegral } from "../expression/types.js";
import { parseExpression } from "../language/tracepoint.js";
import type { Collection } from "../model/collection.js";
import type { Frame } from "../model/frame.js";
import type { Value } from "../model/value.js";
import type { TraceFile } from "../trace/trace-file.js";
import { Machine } from "../values/machine.js";
import { readerOf, type Reading } from "../values/reading.js";
import { NO_COLLECTION, recordedValue } from "../values/recorded-scope.js";
import { integerOf } from "../values/scalars.js";
import { readingText } from "../values/text.js";
import { errors } from "./errors.js";

export type Trace = Pick<TraceFile, "frameCount" | "frame" | "frames" | "info">;

/** What commands share: a trace, and the frame of it that is selected. */
export class Session {
  selected: Frame | undefined;
  /** How many values `print` has shown. */
  printed = 0;
  ended = false;

  constructor(readonly trace: Trace) {}

  /** The selected frame, for a command that needs one. */
  get frame(): Frame {
    if (!this.selected) throw errors.noFrame();
    return this.selected;
  }

  get #collection(): Collection {
    return this.selected?.probe.collection ?? NO_COLLECTION;
  }

  bind(text: string): Value {
    return recordedValue(parseExpression(text), this.#collection);
  }

  read(value: Value): Reading {
    return readerOf(value, this.#collection.limits)(new Machine(this.selected));
  }

  /** An argument such as the N of `tfind N`, which may be any expression. */
  integer(text: string): number {
    const reading = this.read(this.bind(text));
    if (reading.kind !== "scalar" || !isIntegral(reading.type)) throw errors.notNumber(text, readingText(reading));
    return Number(integerOf(reading.type, reading.bits));
  }
}
