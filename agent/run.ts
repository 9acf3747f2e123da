import { kernelAt, PLAIN_CALL } from "./kernel.js";
import { RunMemory } from "./memory.js";

type Area = import("./protocol.js").Area;
type RuntimeAddresses = import("./protocol.js").RuntimeAddresses;

const nativeRoutine = (address: string): (() => void) => new NativeFunction(ptr(address), "void", [], PLAIN_CALL);
const mapped = ({ start, size }: Area): { start: NativePointer; size: number } => ({ start: ptr(start), size });

/** The agent's side of one run. No JavaScript runs at a hit. */
export class Run {
  readonly memory: RunMemory;
  #state: "preparing" | "patched" | "released" = "preparing";

  constructor(readonly runtime: RuntimeAddresses) {
    this.memory = new RunMemory(kernelAt(ptr(runtime.systemCall)), mapped(runtime.area));
  }

  /** Places or undoes the patches, as the host commands while it holds every other thread. */
  serve(): void {
    this.#state = "patched";
    nativeRoutine(this.runtime.serveHost)();
  }

  release(areas: readonly Area[] | undefined): void {
    this.#state = "released";
    if (areas) this.memory.unmap(areas.map(mapped));
    else nativeRoutine(this.runtime.goInert)();
  }

  /** The host has gone without a word. Nobody can say where the threads are, so code that they may be in stays. */
  abandon(): void {
    if (this.#state === "preparing") this.memory.unmap();
    if (this.#state === "patched") nativeRoutine(this.runtime.abandonRun)();
  }
}
