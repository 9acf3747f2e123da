/** Those by which a user, a supervisor or a terminal that closes asks a command to end. */
export const ENDING_SIGNALS = new Set<NodeJS.Signals>(["SIGINT", "SIGTERM", "SIGHUP"]);

/** For a command that was started under `nohup`, whose work Node has undone. */
export function ignoreHangups(): void {
  ENDING_SIGNALS.delete("SIGHUP");
  process.on("SIGHUP", () => undefined);
}

/** As a shell reports a process that this signal killed. */
export function statusAfterSignal(signal: number): number {
  return 128 + signal;
}
