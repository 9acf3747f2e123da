import { DistinctNames, isNumber, plainText } from "../../analysis/value-types.js";
import type { Piece } from "../../command/output-file.js";
import { hex } from "../../model/address.js";
import { type Reading, readingsOf } from "../../trace/values/reading.js";
import { forTerminal } from "../../trace/values/terminal.js";
import type { ExportSource } from "./source.js";

const COMMON = ["frame", "tracepoint", "time", "pid", "tid", "function", "file", "line", "pc"];
/** A spreadsheet takes a cell that starts so for a formula, in full-width forms too. */
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;

function textCell(text: string): string {
  const shown = text.replace(/[^\n\t]+/g, forTerminal);
  const inert = FORMULA.test(shown) ? `'${shown}` : shown;
  return inert === "" || /[",;\n\t]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function valueCell(reading: Reading): string {
  if (reading.kind === "missing") return "";
  return isNumber(reading) ? plainText(reading) : textCell(plainText(reading));
}

/** A row for each snapshot, and a column for each expression that any tracepoint collects. */
export function* exportCsv(source: ExportSource): Generator<Piece> {
  const collected = new Set(
    source.file.probes.flatMap(({ collection }) => collection.collected.map(({ name }) => name)),
  );
  const places = new Map([...collected].map((name, at) => [name, at]));
  const names = new DistinctNames();
  const valueNames = [...collected].map((name) => names.take(name));
  yield `${[...COMMON.map((name) => names.takeGivingWay(name)), ...valueNames].map(textCell).join()}\n`;

  const known = (text: string | undefined): string => (text === undefined ? "" : textCell(text));
  for (const columns of source.chunks()) {
    const lines: string[] = [];
    for (const row of source.selection.rowsOf(columns)) {
      const frame = columns.frame(row);
      const { number, probe, time, pid, tid, position, pc } = frame;
      const cells = new Array<string>(places.size);
      for (const [name, reading] of readingsOf(frame)) cells[places.get(name)!] = valueCell(reading);
      const place = [known(position.function), known(position.file), position.line, hex(pc)];
      lines.push(`${[number, probe.tracepoint, time, pid, tid, ...place, ...cells].join()}\n`);
    }
    yield lines.join("");
  }
}
