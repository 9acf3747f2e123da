// OTLP's file format: a request a line, in JSON.

import { OtlpEncoder } from "../../command/otlp/encoder.js";
import type { Piece } from "../../command/output-file.js";
import { ByteWriter } from "../../model/byte-writer.js";
import { SampledRows } from "../../tools/profile/samples.js";
import { machineOver } from "../../trace/values/machine.js";
import type { ExportSource } from "./source.js";

export function exportOtlp(source: ExportSource): Generator<Piece> {
  const { file, selection } = source;
  const { catalogue } = file;
  const [out, sampled] = [new ByteWriter(), new SampledRows(file)];
  const encoder = new OtlpEncoder(
    {
      ...{ catalogue, run: catalogue.run, isWhole: selection.isWhole },
      has: (hit) => source.has(hit),
      machineAt: (hit) => source.machineAt(hit),
    },
    { take: ({ bytes }) => out.bytes(bytes) },
  );
  return source.visit(encoder, (columns) => {
    if (!columns) encoder.flush();
    for (const row of columns && sampled.event !== undefined ? selection.rowsOf(columns) : [])
      if (sampled.kindOf(columns!, row)) encoder.log(machineOver(columns!).moveTo(row));
    return out.lend();
  });
}
