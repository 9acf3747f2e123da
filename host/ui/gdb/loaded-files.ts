import { hex } from "../../model/address.js";
import { type ElfFile, PT } from "../../symbols/elf/elf-file.js";
import { readUsdtNotes } from "../../symbols/elf/notes.js";
import type { ObjectFile } from "../../symbols/object-file.js";

export interface LoadedFile {
  readonly file: ElfFile;
  readonly bias: bigint;
  /** Only of a live process. */
  readonly module?: ObjectFile;
}

const xmlText = (text: string): string => text.replace(/[&<>"'\p{Cc}]/gu, (it) => `&#${it.codePointAt(0)};`);

/** The program and its libraries, as GDB asks about them. */
export class LoadedFiles {
  constructor(
    readonly program: LoadedFile | undefined,
    readonly libraries: readonly LoadedFile[],
    private readonly owner?: { close(): void },
  ) {}

  /** GDB tells libraries apart by `lm`, the address of the loader's entry. Any address of their own does as well. */
  get libraryList(): string {
    const entries = this.libraries.map(({ file, bias }) => {
      const dynamic = hex(bias + BigInt(file.segment(PT.dynamic)?.start ?? 0));
      const addresses = `lm="${dynamic}" l_addr="${hex(bias)}" l_ld="${dynamic}" lmid="0"`;
      return `<library name="${xmlText(file.path)}" ${addresses}/>`;
    });
    return `<library-list-svr4 version="1.0">${entries.join("")}</library-list-svr4>`;
  }

  withCodeAt(address: bigint): LoadedFile | undefined {
    return this.#all.find(({ file, bias }) => file.isCode(Number(address - bias)));
  }

  /** Whether a USDT probe has its semaphore there. */
  hasSemaphoreAt(address: bigint): boolean {
    return this.#all.some(({ file, bias }) =>
      readUsdtNotes(file).some((it) => it.semaphore === Number(address - bias)),
    );
  }

  /** Code and constants, which the files have without our patches, and still have when the process has gone. */
  constantsAt(address: bigint, size: number): Uint8Array | undefined {
    for (const { file, bias } of this.#all) {
      const at = Number(address - bias);
      const section = file.sections().find((it) => it.start <= at && at < it.end && it.start > 0);
      if (section?.executable || section?.name === ".rodata")
        return file.readAt(at, Math.min(size, section.end - at)).bytes;
    }
    return undefined;
  }

  close(): void {
    if (this.owner) this.owner.close();
    else for (const { file } of this.#all) file.close();
  }

  get #all(): readonly LoadedFile[] {
    return this.program ? [this.program, ...this.libraries] : this.libraries;
  }
}
