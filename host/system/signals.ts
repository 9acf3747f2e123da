/** Those by which a user, a supervisor or a terminal that closes asks a command to end. */
export const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** As a shell reports a process that this signal killed. */
export function statusAfterSignal(signal: number): number {
  return 128 + signal;
}
