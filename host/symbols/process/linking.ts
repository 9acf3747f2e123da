// What the loader has made of a symbol. Its decisions are read back from the tables that it filled.

import { liveAddress, type LiveAddress } from "../../model/address.js";
import { instructionsIn } from "../../x86/index.js";
import { R_X86_64, type Relocation } from "../elf/dynamic.js";
import type { ElfSymbol } from "../elf/symbols.js";
import type { ObjectFile } from "../object-file.js";
import type { CodeAddress, Image } from "./image.js";

/** The functions whose addresses an IFUNC's resolver mentions. It returns one of them. */
function candidatesOf({ file, symbols }: ObjectFile, resolver: ElfSymbol): number[] {
  const mentioned = new Set(instructionsIn(file, resolver).flatMap(({ constant }) => constant ?? []));
  const isFunction = ({ kind }: ElfSymbol): boolean => kind === "function";
  return [...mentioned].filter((address) => symbols().startingAt(address).some(isFunction));
}

function filled(image: Image, module: ObjectFile, wanted: (slot: Relocation) => boolean): LiveAddress[] {
  const words = module
    .dynamic()
    .slots()
    .filter(wanted)
    .map((it) => image.readSlot(module, it.address));
  return words.flatMap((it) => (it ? [liveAddress(it)] : []));
}

/** Where a module's variable really is: the program may hold a copy, which the module then uses in its place. */
export function boundAddress(image: Image, module: ObjectFile, address: number): CodeAddress {
  const [program] = image.modules;
  if (module === program) return { module, address };
  const isAlias = (symbol: ElfSymbol | undefined): boolean => symbol?.kind === "object" && symbol.start === address;
  const [word] = filled(image, module, (it) => it.type === R_X86_64.globDat && isAlias(it.symbol));
  const bound = word && image.locate(word);
  if (bound) return bound;
  // The module does not look the variable up. If the program has copied it, then only the program uses it.
  const names = module.dynamic().symbols().filter(isAlias);
  const copy = program
    ?.dynamic()
    .slots()
    .find((slot) => slot.type === R_X86_64.copy && names.some((it) => it.name === slot.symbol?.name));
  return program && copy ? { module: program, address: copy.address } : { module, address };
}

const isFunction = ({ module: { file }, address }: CodeAddress): boolean =>
  file.isCode(address) && !file.isStub(address);

function boundImplementation(image: Image, module: ObjectFile, symbol: ElfSymbol): LiveAddress | undefined {
  // A slot that is not bound yet points back into its own procedure linkage table.
  const isChoice = (word: LiveAddress): boolean => {
    const found = image.locate(word);
    return found?.module === module && isFunction(found);
  };
  const own = filled(image, module, (it) => it.type === R_X86_64.irelative && it.addend === symbol.start).find(
    isChoice,
  );
  if (own !== undefined) return own;
  const importsIt = ({ symbol: imported, type }: Relocation): boolean =>
    type !== R_X86_64.copy && imported?.name === symbol.name && imported.version === symbol.version;
  for (const user of image.modules.filter((it) => it.dynamic().named(symbol.name).length > 0)) {
    const bound = filled(image, user, importsIt).find(isChoice);
    if (bound !== undefined) return bound;
  }
  return undefined;
}

/**
 * The code that may run for an IFUNC. Empty where nothing tells. A static program has chosen nothing at its entry
 * point, nor looked at the processor, so its resolver would choose wrongly there: every candidate is taken.
 */
export function implementationsOf(image: Image, module: ObjectFile, symbol: ElfSymbol): LiveAddress[] {
  const bound = boundImplementation(image, module, symbol);
  if (bound !== undefined) return [bound];
  const isStatic = module === image.modules[0] && module.interpreter === undefined && module.soname === undefined;
  if (isStatic) return candidatesOf(module, symbol).map((it) => image.live(module, it));
  const chosen = image.askResolver(module, symbol.start);
  return chosen === undefined ? [] : [chosen];
}

/** An old version of a symbol runs only for the modules that ask for it. It often just calls the new one. */
export function isInUse(image: Image, module: ObjectFile, symbol: ElfSymbol): boolean {
  if (!symbol.superseded || !module.dynamic().exported(symbol.name)) return true;
  const asksForIt = (user: ObjectFile): boolean =>
    user
      .dynamic()
      .named(symbol.name)
      .some((it) => !it.defined && it.version === symbol.version);
  return image.modules.some(asksForIt);
}

/** Where a call through a word that the loader fills will go. Undefined for any other word, or where that is not sure. */
export function targetOfSlot(image: Image, module: ObjectFile, address: number): CodeAddress | undefined {
  const slot = module
    .dynamic()
    .slots()
    .find((it) => it.address === address);
  const [word] = filled(image, module, (it) => it === slot);
  const bound = word && image.locate(word);
  // A static program fills its slots after its entry point.
  if (bound && isFunction(bound)) return bound;
  const imported = slot?.type === R_X86_64.jumpSlot ? slot.symbol : undefined;
  for (const library of imported ? image.modules : []) {
    const isIt = ({ defined, version }: ElfSymbol): boolean => defined && (!version || version === imported!.version);
    const symbol = library.dynamic().named(imported!.name).find(isIt);
    if (!symbol) continue;
    if (symbol.kind !== "indirect") return { module: library, address: symbol.start };
    return image.locate(implementationsOf(image, library, symbol)[0] ?? 0n);
  }
  return undefined;
}
