import { liveAddress, type LiveAddress } from "../../model/address.js";
import type { Binding, LoadedModule } from "../../model/plan.js";
import type { ObjectFile } from "../object-file.js";
import { covers } from "../span.js";
import { TypeFiles } from "../type-files/type-files.js";
import type { LiveMemory } from "./live-memory.js";
import type { MappedModule } from "./object-files.js";
import { ThreadLocals } from "./thread-locals.js";

/** An address as a module's file states it. */
export interface CodeAddress {
  readonly module: ObjectFile;
  readonly address: number;
}

/**
 * The modules of a program as one process has linked them. Only this knows load addresses. It notes what compiling has
 * learnt from the process, since a plan fits another process only if the same holds there.
 */
export class Image {
  /** The program first. */
  readonly modules: readonly ObjectFile[];
  readonly threadLocals: ThreadLocals;
  /** What `readSlot` and `askResolver` have found. */
  readonly bindings = new Map<LiveAddress, Binding>();
  /** Set by whoever uses a fact that holds for this process alone, such as an address that the user gave. */
  isProcessSpecific = false;
  readonly #biases: ReadonlyMap<ObjectFile, bigint>;

  /** `callResolver` runs an IFUNC resolver in the process. It is used only where no relocated slot gives the answer. */
  constructor(
    mapped: readonly MappedModule[],
    readonly memory: LiveMemory,
    private readonly callResolver?: (resolver: LiveAddress) => LiveAddress,
    readonly typeFiles = TypeFiles.NONE,
  ) {
    this.modules = mapped.map(({ module }) => module);
    this.#biases = new Map(mapped.map(({ module, bias }) => [module, bias]));
    this.threadLocals = new ThreadLocals(this);
  }

  get loaded(): LoadedModule[] {
    return this.modules.map((module) => module.loadedWith(this.biasOf(module)));
  }

  biasOf(module: ObjectFile): bigint {
    return this.#biases.get(module)!;
  }

  live(module: ObjectFile, address: number | bigint): LiveAddress {
    return liveAddress(BigInt(address) + this.biasOf(module));
  }

  locate(live: bigint): CodeAddress | undefined {
    for (const [module, bias] of this.#biases)
      if (covers(module.span, Number(live - bias))) return { module, address: Number(live - bias) };
    return undefined;
  }

  /** A dynamic symbol, from the first of these modules that defines it. */
  exported(name: string, among = this.modules): LiveAddress | undefined {
    const module = among.find((it) => it.exported(name) !== undefined);
    return module && this.live(module, module.exported(name)!);
  }

  /** A word that the loader fills. */
  readSlot(module: ObjectFile, address: number): bigint | undefined {
    const word = this.memory.word(this.live(module, address));
    this.#noteBinding(module, address, word);
    return word;
  }

  /** Undefined where nothing can be run in the process. */
  askResolver(module: ObjectFile, address: number): LiveAddress | undefined {
    const chosen = this.callResolver?.(this.live(module, address));
    this.#noteBinding(module, address, chosen, true);
    return chosen;
  }

  agreesWith({ slot, isResolver, target }: Binding): boolean {
    const module = this.modules.find(({ key }) => key === slot.module)!;
    const address = this.live(module, slot.address);
    const found = this.locate((isResolver ? this.callResolver?.(address) : this.memory.word(address)) ?? 0n);
    return found?.module.key === target?.module && found?.address === target?.address;
  }

  #noteBinding(module: ObjectFile, address: number, word: bigint | undefined, isResolver?: true): void {
    const found = this.locate(word ?? 0n);
    const target = found && { module: found.module.key, address: found.address };
    this.bindings.set(this.live(module, address), { slot: { module: module.key, address }, isResolver, target });
  }
}
