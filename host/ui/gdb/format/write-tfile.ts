import { definitionLines, type Experiment, statusLine, variableLine } from "./experiment.js";
import { hexOf } from "./hex.js";
import { type GdbRegister, PC, targetDescription } from "./registers.js";
import { encodeFrame, HEADER, type TraceFrame } from "./trace-frame.js";

export const TFILE_MAGIC = "\x7fTRACE0\n";
/** GDB refuses a file with a longer one. */
const LONGEST_LINE = 998;
const PIECE_BYTES = 1 << 18;

/**
 * A whole trace file, in pieces. GDB takes the registers that lie past the end of a frame's block to be unavailable, so
 * the block ends with the last of `collected`. It has no way to leave out one before that.
 */
export function* tfilePieces(
  { status, variables, definitions }: Experiment,
  frames: Iterable<TraceFrame>,
  collected: ReadonlySet<GdbRegister>,
): Generator<Buffer> {
  const blockSize = Math.max(...[PC, ...collected].map(({ offset, size }) => offset + size));
  const lines = [
    `R ${hexOf(blockSize)}`,
    ...targetDescription().map((line) => `tdesc ${line}`),
    `status ${statusLine(status)}`,
    // GDB numbers them as it comes to them, from the last to the first.
    ...variables.toReversed().map((variable) => `tsv ${variableLine(variable)}`),
    ...definitions.toReversed().flatMap((definition) => definitionLines(definition).map((line) => `tp ${line}`)),
  ];
  yield Buffer.from(`${TFILE_MAGIC}${lines.filter((line) => line.length <= LONGEST_LINE).join("\n")}\n\n`);

  let piece: Buffer[] = [];
  let size = 0;
  for (const frame of frames) {
    piece.push(encodeFrame(frame.tracepoint, { ...frame, registers: frame.registers?.subarray(0, blockSize) }));
    if ((size += piece.at(-1)!.length) < PIECE_BYTES) continue;
    yield Buffer.concat(piece);
    [piece, size] = [[], 0];
  }
  // A frame of tracepoint 0 marks the end.
  yield Buffer.concat([...piece, Buffer.alloc(HEADER.size)]);
}
