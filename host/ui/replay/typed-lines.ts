// The lines typed in earlier sessions. They may quote a program's data, so only their owner can read them.

import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";

export const HISTORY_SIZE = 1000;
const PRIVATE = { file: 0o600, directory: 0o700 };

function historyPath(): string {
  const { XDG_STATE_HOME: state = "" } = process.env;
  return join(isAbsolute(state) ? state : join(homedir(), ".local/state"), "tracepin/history");
}

/** Newest first. The file is trimmed once it has twice as many as are kept. */
export function loadHistory(): string[] {
  try {
    const all = readFileSync(historyPath(), "utf8")
      .split("\n")
      .filter((line) => line !== "");
    const kept = all.slice(-HISTORY_SIZE);
    if (all.length > 2 * HISTORY_SIZE) writeFileSync(historyPath(), kept.map((line) => `${line}\n`).join(""));
    return kept.filter((line, index) => line !== kept[index - 1]).reverse();
  } catch {
    return [];
  }
}

/** A line at a time, so that sessions side by side lose nothing of each other's. */
export function addToHistory(line: string): void {
  try {
    mkdirSync(dirname(historyPath()), { recursive: true, mode: PRIVATE.directory });
    appendFileSync(historyPath(), `${line}\n`, { mode: PRIVATE.file });
  } catch {
    // Replay works as well without a home to write to.
  }
}
