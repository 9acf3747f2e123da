// The code of a live process, at the addresses by which GDB names it.

import { orNothing } from "../../../compile/language/errors.js";
import type { TracepointSpec } from "../../../compile/language/tracepoint.js";
import { hex } from "../../../model/address.js";
import { isDynamicLoader } from "../../../model/dynamic-loader.js";
import type { ProbeProgram } from "../../../model/probe.js";
import { readUsdtNotes } from "../../../symbols/elf/notes.js";
import { Program } from "../../../symbols/program.js";
import { errors } from "../errors.js";
import { type LoadedFile, LoadedFiles } from "../loaded-files.js";

function filesOf(pid: number): LoadedFiles {
  const opened = Program.ofProcess(pid);
  const [program, ...libraries] = opened.modules.map((it) => ({
    file: it.file,
    bias: opened.image.biasOf(it),
    module: it,
  }));
  // GDB could not open a library that was loaded from memory.
  const onDisk = libraries.filter(({ file }) => !file.path.startsWith("/memfd:"));
  return new LoadedFiles(program, onDisk, opened);
}

export class Code {
  files: LoadedFiles;

  constructor(private readonly pid: number) {
    this.files = filesOf(pid);
  }

  /** The trace of a process that has gone can still be read, with the files that it last had. */
  refresh(): void {
    const fresh = orNothing(() => filesOf(this.pid));
    if (!fresh) return;
    this.files.close();
    this.files = fresh;
  }

  /** The file may be closed by the next call. */
  fileAt(address: bigint): LoadedFile {
    if (!this.files.withCodeAt(address)) this.refresh();
    const found = this.files.withCodeAt(address);
    if (!found) throw errors.notCode(address);
    return found;
  }

  isInLoader(address: bigint): boolean {
    return isDynamicLoader(this.files.withCodeAt(address)?.module?.name ?? "");
  }

  isGoAt(address: bigint): boolean {
    const { module, bias } = this.fileAt(address);
    return module!.isGoAt(Number(address - bias));
  }

  /** At a USDT probe, the run raises the semaphore. No later plan places it in another library that is loaded there. */
  specAt(address: bigint, program: ProbeProgram): TracepointSpec {
    const { file, bias, module } = this.fileAt(address);
    const { name } = module!;
    const inFile = address - bias;
    const note = readUsdtNotes(file).find((it) => it.address === Number(inFile) && it.semaphore !== undefined);
    return {
      text: `*${hex(address)}`,
      location: note
        ? { kind: "usdt", provider: note.provider, name: note.name }
        : { kind: "address", address, isBare: true },
      chooseSites: (sites) => sites.filter((site) => site.address === inFile && site.module.name === name),
      isInternal: true,
      collect: [],
      program,
    };
  }
}
