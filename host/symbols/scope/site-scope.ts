import { isAbsolute, join } from "node:path";
import type { SourcePosition } from "../../model/location.js";
import type { Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { absent, type Macro, type Scope, type SourceLanguage, type Value, type Variable } from "../../model/value.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { CodeView } from "../dwarf/line-table.js";
import { hasMacros } from "../dwarf/macro-table.js";
import { ifReadable, linesOnlyAdvice, splitFileAdvice, uncoveredAdvice, WHY } from "../errors.js";
import { prologueOf } from "../go/stack-check.js";
import { GoVariables } from "../go/variables.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import type { Prototype } from "../type-files/type-files.js";
import { Globals } from "./globals.js";
import { hasOnlyLines } from "./lines-only.js";
import { movedArguments } from "./moved-arguments.js";
import { asPassed } from "./parameters.js";
import { declaredParameters, declaredResult, prototypeAt } from "./prototypes.js";
import { resultOf } from "./result.js";
import { SiteFrame } from "./site-frame.js";
import { isOfFirstIteration } from "./tail-recursion.js";
import { VariableReader } from "./variable-reader.js";
import { type Declared, type Visible, visibleVariables } from "./visible-variables.js";

/** A site, as far as its variables are concerned. */
export interface ScopeLocation {
  readonly image: Image;
  readonly module: ObjectFile;
  readonly point: CodeView;
  /** The function, perhaps inlined, whose variables are meant. */
  readonly copy: FunctionCopy | undefined;
  /** The first instruction of the out-of-line function. */
  readonly entry: number | undefined;
  /** The site is where an inlined call begins. */
  readonly isInlinedEntry?: boolean;
}

function named(declared: readonly Declared[], values: readonly Value[]): Variable[] {
  const variables: Variable[] = [];
  values.forEach((value, index) => {
    const name = declared[index]?.name;
    if (name !== undefined) variables.push({ name, ...value });
  });
  return variables;
}

/** Works out each part when it is first asked for. */
export class SiteScope implements Scope {
  readonly pc: Term;
  readonly atCall: boolean;
  readonly #at: ScopeLocation;
  readonly #frame: SiteFrame;
  readonly #known: {
    globals?: Globals;
    visible?: Visible;
    go?: GoVariables;
    prototype?: Prototype;
    parameters?: Variable[];
    locals?: Variable[];
    given?: Scope["given"];
  } = {};

  constructor(
    at: ScopeLocation,
    private readonly position?: SourcePosition,
  ) {
    this.#at = at;
    this.#frame = new SiteFrame(at.module, at.point, at.copy?.outermost, at.entry);
    this.pc = at.module.addressTerm(at.point.address);
    const go = at.module.goFunctions().at(at.point.address);
    this.atCall = this.#frame.isEntry && !at.copy?.caller && (!go || prologueOf(at.module, go).usesRegisters);
  }

  get language(): SourceLanguage {
    const { module, point, copy } = this.#at;
    if (module.goFunctions().at(point.address)) return "go";
    return this.#prototype()?.language ?? copy?.die.abstract.unit.language() ?? copy?.unit.language() ?? "other";
  }

  get frameAddress(): Term {
    return this.#frame.address();
  }

  get parameters(): readonly Variable[] {
    return (this.#known.parameters ??= this.#readParameters());
  }

  get locals(): readonly Variable[] {
    return (this.#known.locals ??= this.#readLocals());
  }

  /** The `$argN` that are not where the ABI would have them. */
  get given(): Scope["given"] {
    this.#known.parameters ??= this.#readParameters();
    return this.#known.given;
  }

  get debugInfoAdvice(): Scope["debugInfoAdvice"] {
    const { module, copy, point } = this.#at;
    if ((copy && !hasOnlyLines(copy)) || this.#prototype()) return undefined;
    return () => {
      const debugInfo = module.debugInfo();
      if (!debugInfo) return module.debugInfoAdvice();
      const unit = debugInfo.unitAt(point.address);
      if (unit?.splitFile !== undefined) return splitFileAdvice(module.name, unit.splitFile);
      return (unit ? linesOnlyAdvice : uncoveredAdvice)(module.name);
    };
  }

  global(name: string): Value | undefined {
    return this.#globals().value(name);
  }

  type(name: string): Type | undefined {
    return this.#globals().type(name);
  }

  macro(name: string): Macro | undefined {
    const { image, module, copy } = this.#at;
    const declared = (): Macro | undefined => image.typeFiles.macro(name);
    if (!copy) return declared();
    const { directory = "", file, line = 0 } = this.position ?? {};
    const path = file === undefined || isAbsolute(file) ? file : join(directory, file);
    // After link-time optimisation only the source's unit has macros, and after dwz only the code's.
    const unit = hasMacros(copy.unit) ? copy.unit : copy.die.abstract.unit;
    return (
      ifReadable(() => module.macros().definition(unit, name, path, line)) ??
      (this.#isVariable(name) ? undefined : declared())
    );
  }

  errno(): Value {
    return this.#globals().errno();
  }

  /** The result of the function whose entry this is. Undefined without debug information, and for assembly. */
  result(): Value | undefined {
    const { module, copy, point, entry } = this.#at;
    const prototype = this.#prototype();
    if (prototype) return declaredResult(prototype);
    if (!copy || this.language === "other" || hasOnlyLines(copy)) return undefined;
    return copy.isGo ? this.#go()?.result : resultOf(module, copy, point.address === entry);
  }

  /** The program was not compiled with the macros of `--types`, so they hide none of its variables. */
  #isVariable(name: string): boolean {
    const { parameters, locals } = this.#visible();
    return this.#at.image.typeFiles.modules.length > 0 && [...parameters, ...locals].some((it) => it.name === name);
  }

  /** What `--types` says of the function that begins here, where the program's own debug information says nothing. */
  #prototype(): Prototype | undefined {
    const { image, module, copy, point } = this.#at;
    if (image.typeFiles.modules.length === 0 || !this.atCall || module.isGoAt(point.address)) return undefined;
    if (copy && !hasOnlyLines(copy)) return undefined;
    return (this.#known.prototype ??= prototypeAt(image, module, point.address));
  }

  #globals(): Globals {
    const { image, module, copy } = this.#at;
    return (this.#known.globals ??= new Globals(image, module, copy, this.#at.point.address));
  }

  #visible(): Visible {
    const { copy, point } = this.#at;
    return (this.#known.visible ??= copy ? visibleVariables(copy, point.address) : { parameters: [], locals: [] });
  }

  #go(): GoVariables | undefined {
    const { module, copy, point } = this.#at;
    if (!copy?.isGo) return undefined;
    const frame = this.#frame;
    return (this.#known.go ??= new GoVariables(module, copy, point.address, frame, this.#reader(frame, point)));
  }

  #readParameters(): Variable[] {
    const go = this.#go();
    if (go) return go.parameters;
    const prototype = this.#prototype();
    if (prototype) return declaredParameters(prototype, this.frameAddress);
    const { module, copy, point, isInlinedEntry = false } = this.#at;
    const declared = this.#visible().parameters;
    const entry = copy?.entry;
    const reader = this.#reader(this.#frame, point);
    // A compiler may bind a parameter a view or two after the one at which its function is entered.
    const orLater = isInlinedEntry || point.address === entry?.address;
    const values = declared.map(({ die }) => this.#unlessStale(die, reader.read(die, orLater)));
    const withBounds = (value: Value, index: number): Value => reader.withBounds(declared[index]!.die, value);
    if (!copy || copy.caller || !entry) return named(declared, values.map(withBounds));
    const readerAtEntry = (): VariableReader => this.#reader(new SiteFrame(module, entry, copy, entry.address), entry);
    const call = { module, copy, frame: this.#frame, point, declared, readerAtEntry };
    const passed = asPassed(call, values);
    if (this.atCall) this.#known.given = movedArguments(call, passed);
    if (passed !== values) passed.forEach(({ place }, index) => reader.passed.set(declared[index]!.die, place));
    const withHome = (value: Value, index: number): Omit<Variable, "name"> => {
      const { place } = values[index]!;
      const home = place.kind === "missing" && place.why === WHY.notYetLive && reader.homeOf(declared[index]!.die);
      return home ? { ...value, home } : value;
    };
    return named(declared, passed.map(withBounds).map(withHome));
  }

  #readLocals(): Variable[] {
    const go = this.#go();
    if (go) return go.locals;
    const declared = this.#visible().locals;
    if (declared.length === 0) return [];
    const reader = this.#reader(this.#frame, this.#at.point);
    const values = declared.map(({ die }) => this.#unlessStale(die, reader.readLocal(die)));
    return named(declared, values);
  }

  #unlessStale(die: Die, value: Value): Value {
    const { module, copy, point } = this.#at;
    const isStale = copy && value.place.kind !== "missing" && isOfFirstIteration(module, copy, die, point);
    return isStale ? { type: value.type, place: absent(WHY.startsOver) } : value;
  }

  #reader(frame: SiteFrame, point: CodeView): VariableReader {
    return new VariableReader(this.#at.module, this.#at.image.threadLocals, frame, point, (die) => this.#concrete(die));
  }

  #concrete(die: Die): Die {
    const { copy, point } = this.#at;
    if (die.abstract !== die) return die;
    for (let outer = copy; outer; outer = outer.caller) {
      const { parameters, locals } = visibleVariables(outer, point.address);
      const found = [...parameters, ...locals].find((it) => it.die.abstract === die);
      if (found) return found.die;
    }
    return die;
  }
}
