// Keeps secrets out of a trace, as it is written or as it is read: out of its notes, and out of the bodies of its records.

import { CURSOR, RECORD } from "../../generated/layout.js";
import type { Collected, Collection } from "../../model/collection.js";
import { onceEach } from "../../model/memo.js";
import type { ItemProgram } from "../../model/probe.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { WORD } from "../../model/record-layout.js";
import { firstIndexWhere } from "../../model/search.js";
import type { Note, RunNote, TracedProcess } from "../notes.js";
import { type Records, recordsOf } from "../pack.js";
import type { Rows } from "../unpack.js";
import { entryCollectionOf, Machine } from "../values/machine.js";
import { compilerOf, type TermCompiler } from "../values/term-compiler.js";
import { collectsText, isMemory } from "./collected-text.js";
import { Descriptions } from "./descriptions.js";
import { type Finder, findersOf, findersOfItem } from "./finders.js";
import { SnapshotMasks } from "./masks.js";
import { type Masking, SecretNames } from "./names.js";
import { Signs } from "./signs.js";
// prettier-ignore
import {
  isDistinctive, maskCommand, maskSource, REDACTED_TEXT, secretsIn, secretsInCommand, secretsInWide, type TextRules,
  withoutStretches,
} from "./texts.js";

/** How the records of one probe are masked. */
interface Plan {
  readonly compiler: TermCompiler;
  readonly finders: readonly Finder[];
  readonly entryFinders: readonly Finder[];
  readonly isExec: boolean;
  /** Otherwise a record is looked into only where its bytes show some sign of a secret. */
  readonly takesEveryRecord: boolean;
}

const EXEC_CALLS = ["execve", "execveat"];

const isExec = ({ kind, position }: ProbeDescription): boolean =>
  (kind === "syscall" || kind === "return") && EXEC_CALLS.includes(position.function ?? "");

const holdsMemory = ({ collection, kind }: ProbeDescription): boolean =>
  kind !== "sample" && collection.fields.some(isMemory);

const withMaskedWords = onceEach((collection: Collection): Collection => ({ ...collection, masksWords: true }));

export class Redactor {
  readonly #names: SecretNames;
  readonly #rules: TextRules;
  readonly #descriptions: Descriptions;
  readonly #signs: Signs;
  /** As they were before they were masked. */
  readonly #probes: ProbeDescription[] = [];
  readonly #plans: Plan[] = [];
  readonly #machine = new Machine(undefined);
  /** Only a copy that is kept can show the bytes that no value has. */
  readonly #clearsUnwritten: boolean;
  /** Whether any probe records memory that is worth searching. */
  #hasText = false;
  #hasExec = false;
  #hasMaskedUnasked = false;

  constructor(masking: Masking) {
    const names = (this.#names = new SecretNames(masking));
    this.#descriptions = new Descriptions(names.isMasked);
    this.#clearsUnwritten = !masking.isSent;
    this.#rules = {
      inUrls: names.masksByLooks ? names.isSuspect : undefined,
      anywhere: names.hasAny ? names.isMasked : undefined,
    };
    this.#signs = new Signs(this.#rules);
  }

  /** Globs that have masked nothing may have been mistyped, and what only looked like a secret may have been none. */
  get warnings(): string[] {
    const unasked = "masked what looks like a secret in some values; --reveal '*' keeps it";
    return [
      ...Array.from(this.#names.unmatched, (glob) => `--redact ${glob} matched no variable, member or key`),
      ...(this.#hasMaskedUnasked ? [unasked] : []),
    ];
  }

  get probeCount(): number {
    return this.#probes.length;
  }

  /** Every note of probes must come through here, in order. */
  note<Kind extends Note>(note: Kind): Kind;
  note(note: Note): Note {
    switch (note.note) {
      case "run":
        return this.#run(note);
      case "tracepoint":
        return { ...note, text: this.source(note.text) };
      case "probes":
        for (const probe of note.probes) this.#addProbe(probe);
        if (!this.#masksWords) return note;
        return { ...note, probes: note.probes.map((it) => ({ ...it, collection: this.collection(it.collection) })) };
      case "end":
        return { ...note, variables: this.#states(note.variables) };
      default:
        return note;
    }
  }

  /** By which to read the records that have been masked. */
  collection(collection: Collection): Collection {
    if (this.#names.hasAny) return this.#descriptions.of(collection);
    return this.#masksWords ? withMaskedWords(collection) : collection;
  }

  /** The text of a tracepoint. */
  source(text: string): string {
    const { inUrls, anywhere } = this.#rules;
    const masked = anywhere ? maskSource(text, anywhere) : text;
    return withoutStretches(masked, secretsIn(masked, { inUrls }));
  }

  /** Gives them ready to be packed. The packer itself finds URLs, which saves reading every record twice. */
  maskRecords(records: Records): Records {
    if (!this.#hasText && !this.#masksWords) return records;
    if (this.#signs.areOnlyUrls && !this.#mayTakeEveryRecord) return { ...records, onUrl: this.#maskEach };
    const { source, cursors } = records;
    for (let at = 0; at < cursors.length; at += CURSOR.size) this.#maskEach(recordsOf(source, cursors, at));
    return records;
  }

  /** A corrupt record is left for the packer to find. */
  readonly #maskEach = (bytes: Buffer): void => {
    const signs = this.#signs.in(bytes, this.#hasText);
    if (signs.length === 0 && !this.#mayTakeEveryRecord) return;
    for (let at = 0, end; at + RECORD.size <= bytes.length; at = end) {
      end = at + bytes.readUInt32LE(at + RECORD.length);
      if (end < at + RECORD.size || end > bytes.length) break;
      this.#mask(bytes.readUInt32LE(at + RECORD.probe), bytes, at + RECORD.size, end, signs);
    }
  };

  maskRows({ bytes, count, probe, start }: Rows): void {
    if (!this.#hasText && !this.#masksWords) return;
    const signs = this.#signs.in(bytes.subarray(0, start[count]! * WORD), this.#hasText);
    if (signs.length === 0 && !this.#mayTakeEveryRecord) return;
    for (let row = 0; row < count; row++)
      this.#mask(probe[row]!, bytes, start[row]! * WORD, start[row + 1]! * WORD, signs);
  }

  get #masksWords(): boolean {
    return this.#names.hasAny || this.#signs.arguments.length > 0;
  }

  get #mayTakeEveryRecord(): boolean {
    return this.#names.hasAny || this.#hasExec;
  }

  #addProbe(probe: ProbeDescription): void {
    this.#probes.push(probe);
    // A secret that is named, or that is known from the command, may be in memory of any type.
    this.#hasText ||=
      (this.#names.masksByLooks || this.#masksWords) &&
      holdsMemory(probe) &&
      (this.#masksWords || collectsText(probe.collection));
    this.#hasExec ||= isExec(probe);
  }

  #run(run: RunNote): RunNote {
    const { hasAny, isMasked, masksByLooks } = this.#names;
    const masked = ({ pid, command: whole }: TracedProcess): TracedProcess => {
      const command = maskCommand(whole);
      if (masksByLooks) this.#seekSecretsOf(whole);
      return { pid, command: hasAny ? maskCommand(command, isMasked) : command };
    };
    return {
      ...run,
      ...masked(run),
      others: run.others?.map(masked),
      tracepoints: run.tracepoints.map((text) => this.source(text)),
      variables: this.#states(run.variables),
    };
  }

  #seekSecretsOf(command: readonly string[]): void {
    secretsInCommand(command, this.#names.isSuspect).forEach((found, at) => {
      const argument = command[at]!;
      for (const stretch of found)
        if (!argument.startsWith(REDACTED_TEXT, stretch[0])) this.#signs.addArgument(argument, stretch);
    });
  }

  #states(values: ReadonlyMap<string, bigint> | undefined): ReadonlyMap<string, bigint> | undefined {
    const isSecret = (name: string): boolean =>
      this.#descriptions.secretStates.has(name) || this.#names.isMasked(`$${name}`);
    return values && new Map([...values].filter(([name]) => !isSecret(name)));
  }

  readonly #findersOfItem = onceEach((program: ItemProgram) => findersOfItem(program, this.#names.isMasked));

  #planOf(probe: ProbeDescription): Plan {
    const { collection } = probe;
    const { hasAny, isMasked, masksByLooks } = this.#names;
    const items = [...collection.collected, ...(collection.printf?.operands ?? [])];
    const find = (of: Collection, kind: Collected["kind"]): Finder[] =>
      hasAny
        ? findersOf(
            of,
            items.filter((item) => item.kind === kind),
            isMasked,
          )
        : [];
    const compiler = compilerOf(withMaskedWords(collection));
    const finders = find(compiler.collection, "value");
    const entryFinders = collection.entry ? find(entryCollectionOf(compiler.collection), "entry") : [];
    const isOfExec = masksByLooks && isExec(probe);
    const mayFind = finders.length + entryFinders.length + compiler.walks.length > 0 || collection.entry !== undefined;
    const takesEveryRecord = isOfExec || (hasAny && (mayFind || (this.#clearsUnwritten && holdsMemory(probe))));
    return { compiler, finders, entryFinders, isExec: isOfExec, takesEveryRecord };
  }

  #mask(probe: number, bytes: Buffer, start: number, end: number, signs: readonly number[]): void {
    if (probe >= this.#probes.length) return;
    const plan = (this.#plans[probe] ??= this.#planOf(this.#probes[probe]!));
    const hasSign = signs.length > 0 && (signs[firstIndexWhere(signs, (at) => at >= start)] ?? end) < end;
    const { compiler } = plan;
    if (!(hasSign || plan.takesEveryRecord) || start + compiler.layout.fixedSize > end) return;
    const machine = this.#machine;
    machine.compiler = compiler;
    machine.place(compiler.layout, bytes, start, end);
    const masks = new SnapshotMasks(machine, this.#masksWords, this.#names.hasGiven);
    for (const { machine: part, program } of this.#names.hasAny ? masks.parts : []) {
      const finders = program ? this.#findersOfItem(program) : part === machine ? plan.finders : plan.entryFinders;
      for (const find of finders) find(part, masks);
    }
    if (hasSign || plan.isExec) this.#findInTexts(masks, plan);
    masks.apply();
    this.#hasMaskedUnasked ||= masks.hasMasked && !this.#names.hasAny;
    if (this.#clearsUnwritten) masks.clearUnwritten(end);
  }

  #findInTexts(masks: SnapshotMasks, { isExec }: Plan): void {
    const { pieces } = masks;
    const texts = pieces.map(({ machine, start, end }) => machine.bytes.toString("latin1", start, end));
    for (const secret of this.#signs.arguments) masks.copiesOf(secret);
    for (const setting of this.#signs.settings) masks.setting(setting);
    pieces.forEach((piece, index) => {
      const isCut = piece.kind !== "block" && piece.end - piece.start >= piece.slot.size;
      for (const [from, to] of secretsIn(texts[index]!, this.#rules, isCut)) masks.text(piece, from, to);
      for (const { stretch, secret } of secretsInWide(texts[index]!, this.#rules, isCut))
        masks.memory(piece.address + stretch[0], stretch[1] - stretch[0], isDistinctive(secret));
    });
    // Texts that follow each other may be the arguments of a command.
    const isSecret = isExec ? this.#names.isSuspect : this.#rules.anywhere;
    if (!isSecret) return;
    const words = pieces.flatMap((piece, at) => (piece.kind === "block" ? [] : { piece, text: texts[at]! }));
    const command = words.map(({ text }) => text.replace(/\0$/, ""));
    secretsInCommand(command, isSecret).forEach((found, at) => {
      for (const [from, to] of found) masks.text(words[at]!.piece, from, to);
    });
  }
}
