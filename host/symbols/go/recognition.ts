import type { ElfFile } from "../elf/elf-file.js";

/** Go's linker opens its record of the build with this, and `go version` looks for it too. */
const BUILD_INFO_MAGIC = Buffer.from("\xff Go buildinf:", "latin1");
const BUILD_INFO_ALIGNMENT = 16;
const GO_SECTION = /\.gopclntab$|^\.go\.buildinfo$/;

export function holdsGo(file: ElfFile): boolean {
  if (file.sections().length > 0) return file.sections().some((it) => GO_SECTION.test(it.name));
  return file.loads.some((load) => {
    const found = load.executable ? -1 : file.contents(load).bytes.indexOf(BUILD_INFO_MAGIC);
    return found >= 0 && (load.start + found) % BUILD_INFO_ALIGNMENT === 0;
  });
}
