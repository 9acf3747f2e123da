import type { EndNote, Note } from "../notes.js";
import type { Records } from "../pack.js";
import { type Ending, type NoteEncoder, TraceWriter, type TraceWriterOptions } from "../trace-writer.js";
import type { Redactor } from "./redactor.js";

/** Masks records where they lie, so that no chunk ever holds a secret. */
export class RedactingWriter extends TraceWriter {
  constructor(
    options: TraceWriterOptions,
    private readonly redactor: Redactor,
  ) {
    super({ ...options, run: redactor.note(options.run) });
  }

  /** `encode` may have the bytes of the note as it was. */
  override note(note: Note, encode?: NoteEncoder): void {
    const masked = this.redactor.note(note);
    super.note(masked, masked === note ? encode : undefined);
  }

  override add(records: Records): boolean {
    return super.add(this.redactor.maskRecords(records));
  }

  override endNote(ending: Ending): EndNote {
    return this.redactor.note(super.endNote(ending));
  }
}
