import { isatty } from "node:tty";
import { ENDING_SIGNALS } from "../system/signals.js";
import { STDIN } from "./streams.js";

interface Stoppable {
  readonly pid: number;
  readonly finished: Promise<unknown>;
  stop(): Promise<unknown>;
  /** Only the run of a launched program has it. */
  readonly exitStatus?: unknown;
  /** Set where the run is on another machine, whose pids mean nothing here. */
  readonly host?: string | undefined;
  signal?(signal: NodeJS.Signals): void;
}

export const isFromTerminal = (signal: NodeJS.Signals): boolean => signal === "SIGINT" && isatty(STDIN);

/** The first signal ends the run. What a later one does depends on whether there is a program to wait for. */
export function handleSignals(starting: Promise<Stoppable>): void {
  let isEnding = false;
  const onSignal = async (signal: NodeJS.Signals): Promise<void> => {
    const wasEnding = isEnding;
    isEnding = true;
    const run = await starting;
    // Ctrl-C cannot reach a program on another machine by itself.
    if (run.host !== undefined && run.signal && (wasEnding || isFromTerminal(signal))) {
      run.signal(signal);
      return void (await run.stop());
    }
    await run.stop();
    if (!wasEnding) return;
    // Ctrl-C reaches a launched program from the terminal.
    if (run.exitStatus) return void (signal !== "SIGINT" && process.kill(run.pid, signal));
    // Exiting would wait for a write that a stalled reader is holding up.
    process.removeAllListeners(signal).kill(process.pid, signal);
  };
  for (const signal of ENDING_SIGNALS) process.on(signal, () => void onSignal(signal).catch(() => undefined));
  const noteEnd = (): void => void (isEnding = true);
  starting.then((run) => run.finished).then(noteEnd, noteEnd);
}
