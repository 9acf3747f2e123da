import { roundUp } from "../../model/address.js";
import { ByteReader } from "../byte-reader.js";

const HEADER_SIZE = 12;
const ALIGNMENT = 4;

export interface Note {
  readonly owner: string;
  readonly type: number;
  readonly body: ByteReader;
}

export function* readNotes(notes: ByteReader): Generator<Note> {
  while (notes.position + HEADER_SIZE <= notes.bytes.length) {
    const [ownerSize, size, type] = [notes.u32(), notes.u32(), notes.u32()];
    const owner = notes.take(roundUp(ownerSize, ALIGNMENT)).toString("latin1").replace(/\0+$/, "");
    const start = notes.position;
    yield { owner, type, body: new ByteReader(notes.bytes.subarray(start, start + size), notes.path) };
    notes.position = start + roundUp(size, ALIGNMENT);
  }
}
