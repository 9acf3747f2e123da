// Records the items of a walk, each as the body of a record in itself, in the tail of the record that holds them.

import { binary } from "../../model/arithmetic.js";
import type { Field, ItemProgram, Walker } from "../../model/probe.js";
import { layOut, STATUS_SHORT, WORD } from "../../model/record-layout.js";
import { splitOffset, variable } from "../../model/term.js";
import { Label } from "./assembler.js";
import { emitChoices } from "./dispatch.js";
import { type HitFrame, RECORD_REGISTER, ROOM_REGISTER, TAIL_REGISTER } from "./hit-frame.js";
import { at, eax, type Memory, rax, rdx } from "./operands.js";
import { emitPrefetch } from "./prefetch.js";
import { TermCode, termsWith } from "./term-code.js";
import { IN_ROUTINE, routineFor, WalkCode } from "./walk-code.js";

/** Fills the fields from `first` on, of a body that starts at the record register. */
export type EmitFields = (frame: HitFrame, terms: TermCode, fields: readonly Field[], first: number) => void;

/** What an item's routine gives. */
const OUTCOME = { noRoom: 0, unreadable: 1, recorded: 2 };

/** Sets the flags as `size` more bytes compare with the room, and leaves their end in rax. */
function compareWithRoom({ code }: HitFrame, size: number): void {
  code.lea(rax, at(TAIL_REGISTER, size));
  code.cmp(rax, ROOM_REGISTER);
}

/** The item's words are at the tail already. */
function emitItem(frame: HitFrame, { fields }: ItemProgram, words: number, emitFields: EmitFields): void {
  const { code } = frame;
  const { offsets, fixedSize, maxSize } = layOut(fields);
  const outcome = (given: number) => (): void => {
    code.mov(eax, given);
    frame.return();
  };
  compareWithRoom(frame, fixedSize);
  code.jumpIf("a", frame.aside(outcome(OUTCOME.noRoom)));
  code.mov(RECORD_REGISTER, TAIL_REGISTER);
  code.mov(TAIL_REGISTER, rax);
  emitPrefetch(frame, maxSize);
  const terms = new TermCode(frame, IN_ROUTINE);
  fields.slice(0, words).forEach((field, index) => terms.noteRecorded(field, offsets[index]!));
  emitFields(frame, terms, fields, words);
  // A fault costs microseconds, and after an item that is not there the others would be garbage too.
  const own = fields[words];
  if (own?.kind === "block" && splitOffset(own.address).base?.op === "variable") {
    code.test(at(RECORD_REGISTER, offsets[words]! + WORD, 32), STATUS_SHORT);
    code.jumpIf("ne", frame.aside(outcome(OUTCOME.unreadable)));
  }
  outcome(OUTCOME.recorded)();
}

/** Gives the field's status in rax, and the number of items in rdx. */
function emitWalker(frame: HitFrame, walker: Walker, taken: number, emitFields: EmitFields): void {
  const { code } = frame;
  const { walk, most, cases = [] } = walker;
  const saved = frame.allot(2);
  const [record, start] = [(): Memory => saved(0), (): Memory => saved(1)];
  code.mov(record(), RECORD_REGISTER);
  code.mov(start(), TAIL_REGISTER);
  const walking = new WalkCode(frame, walk, termsWith, taken);
  const [last, done] = [new Label(), new Label()];
  const call = (item: ItemProgram) => (): void =>
    code.call(routineFor(frame, item, (own) => emitItem(own, item, walk.words, emitFields)));

  walking.run((words) => {
    code.cmp(walking.count(), most);
    code.jumpIf("ae", walking.cut);
    compareWithRoom(frame, words.length * WORD);
    code.jumpIf("a", walking.cut);
    words.forEach((word, index) => {
      walking.terms.emit(word, walking.failure);
      code.mov(at(TAIL_REGISTER, index * WORD), rax);
    });
    const choices = cases.map(({ key, item }) => ({ when: binary("equal", variable(0), key), emit: call(item) }));
    const ofItem = new TermCode(frame, { ...IN_ROUTINE, variable: (index) => at(TAIL_REGISTER, index * WORD) });
    emitChoices(frame, ofItem, choices, call(walker.item));
    code.cmp(eax, OUTCOME.unreadable);
    code.jumpIf("b", walking.cut);
    code.jumpIf("e", last);
  });
  code.mov(eax, 0);
  code.jmp(done);
  code.bind(last);
  code.add(walking.count(), 1);
  code.bind(walking.cut);
  code.mov(eax, STATUS_SHORT);
  code.bind(done);
  code.add(rax, TAIL_REGISTER);
  code.sub(rax, start());
  code.mov(rdx, walking.count());
  code.mov(RECORD_REGISTER, record());
  frame.return();
}

export function walkerRoutine(frame: HitFrame, walker: Walker, taken: number, emitFields: EmitFields): Label {
  return routineFor(frame, walker, (own) => emitWalker(own, walker, taken, emitFields));
}
