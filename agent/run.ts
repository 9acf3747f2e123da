import { kernelAt, PLAIN_CALL } from "./kernel.js";
import { RunMemory } from "./memory.js";

type RuntimeAddresses = import("./protocol.js").RuntimeAddresses;

/** Threads that have ended are looked for this often, and sooner while there are some. */
const SWEEP_MS = { idle: 100, busy: 5 };

/** The agent's side of one run. No JavaScript runs at a hit: the work is the native runtime's. */
export class Run {
  readonly memory: RunMemory;
  readonly #serveHost: () => void;
  readonly #sweepWriters: () => number;
  readonly #abandonRun: () => void;
  #sweep: TimeoutId | undefined;
  #state: "preparing" | "patched" | "released" = "preparing";

  constructor({ area, systemCall, serveHost, sweepWriters, abandonRun }: RuntimeAddresses) {
    this.memory = new RunMemory(kernelAt(ptr(systemCall)), { start: ptr(area.start), size: area.size });
    this.#serveHost = new NativeFunction(ptr(serveHost), "void", [], PLAIN_CALL);
    this.#sweepWriters = new NativeFunction(ptr(sweepWriters), "bool", [], PLAIN_CALL);
    this.#abandonRun = new NativeFunction(ptr(abandonRun), "void", [], PLAIN_CALL);
  }

  /** Places or undoes the patches, as the host commands while it holds every other thread. */
  serve(): void {
    this.#state = "patched";
    this.#serveHost();
    this.#sweepLater(SWEEP_MS.idle);
  }

  release(unmap: boolean): void {
    this.#state = "released";
    if (this.#sweep !== undefined) clearTimeout(this.#sweep);
    if (unmap) this.memory.unmapAll();
    else this.memory.emptyBuffer();
  }

  /** The host has gone without a word, so nobody can say where the threads are, and our code has to stay mapped. */
  abandon(): void {
    if (this.#state === "released") return;
    if (this.#state === "patched") this.#abandonRun();
    this.release(this.#state === "preparing");
  }

  #sweepLater(delay: number): void {
    if (this.#sweep !== undefined) clearTimeout(this.#sweep);
    this.#sweep = setTimeout(() => this.#sweepLater(this.#sweepWriters() ? SWEEP_MS.busy : SWEEP_MS.idle), delay);
  }
}
