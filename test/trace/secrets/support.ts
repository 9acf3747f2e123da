import { closeSync, fstatSync, openSync, readFileSync } from "node:fs";
import { inflateSync } from "node:zlib";
import { eachChunk } from "../../../host/analysis/columns.js";
import { scanChunks, TraceFile } from "../../../host/trace/trace-file.js";

/** The file, each of its notes inflated, and each of its records unpacked. */
export function decompressed(path: string) {
  const [whole, descriptor, file] = [readFileSync(path), openSync(path, "r"), TraceFile.open(path)];
  const notes = [...scanChunks(descriptor, fstatSync(descriptor).size, () => undefined)]
    .filter(({ header }) => header.kind === "NOTE")
    .map(({ header, offset }) => inflateSync(whole.subarray(offset, offset + header.length)));
  const bodies = Array.from(eachChunk(file), ({ bytes, start, count }) =>
    Buffer.from(bytes.subarray(0, 8 * start[count])),
  );
  closeSync(descriptor);
  file.close();
  return Buffer.concat([whole, ...notes, ...bodies]);
}

/** What the programs of programs/secrets plant: texts, and a pin in either order of bytes or in digits. */
export const plantedIn = (bytes: Buffer) => [
  ...new Set(bytes.toString("latin1").match(/LANT(-[a-z\d]+)?|PLNT|TNLP|1414417488|544e4c50/g)),
];
