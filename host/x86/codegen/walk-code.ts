// Compiles walks, as routines that the probes of one module share. A routine takes its arguments on the stack.

import { cached, onceEach } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { missing, type Search, type Term } from "../../model/term.js";
import { MAX_TREE_DEPTH, MAX_WALK_STEPS, type Step, type Walk } from "../../model/walk.js";
import { type Assembler, Label } from "./assembler.js";
import { type Failure, HitFrame, ROOM_REGISTER, STEPS_REGISTER, type TermEmitter } from "./hit-frame.js";
import { at, eax, edx, type Memory, rax, rcx, rdx, rsp } from "./operands.js";

/** Gives the code of terms whose variables are at these places. */
export type TermsWith = (frame: HitFrame, variable: (index: number) => Memory) => TermEmitter;

/** A routine knows nothing of the site. */
export const IN_ROUTINE = { frameAddress: missing("in a walk"), entrySlot: (): undefined => undefined };

/** The lowest bit of the register that counts steps has another use. */
const STEP = 2;

const routinesOf = onceEach<Assembler, Map<object, Label>>(() => new Map());

/** The one routine for `subject` in the caller's code. */
export function routineFor(caller: HitFrame, subject: object, emit: (frame: HitFrame) => void): Label {
  const { code, surroundings } = caller;
  return cached(routinesOf(code), subject, () => code.defer(() => emit(HitFrame.ofWalk(code, surroundings))));
}

/** The result is in rax and rdx. `setRoom` runs last, unless the caller is a walk's routine too and so shares its room. */
export function callWalk(
  frame: HitFrame,
  routine: Label,
  terms: TermEmitter,
  given: readonly Term[],
  failure: Failure,
  setRoom?: () => void,
): void {
  const { code } = frame;
  const saved = frame.isInWalk ? [] : [ROOM_REGISTER, STEPS_REGISTER, ...frame.unsavedClobbers];
  for (const register of saved) frame.push(register);
  for (const term of given) {
    terms.emit(term, failure);
    frame.push(rax);
  }
  if (!frame.isInWalk) {
    if (frame.mayFault === 0) frame.call("guard_may_fault");
    else frame.load(rax, frame.mayFault);
    code.and(eax, 1);
    code.lea(STEPS_REGISTER, at(rax, MAX_WALK_STEPS * STEP));
    setRoom?.();
  }
  code.call(routine);
  frame.reserve(-given.length * WORD);
  for (const register of saved.toReversed()) frame.pop(register);
}

/** Runs the steps of one walk, within its routine. */
export class WalkCode {
  readonly terms: TermEmitter;
  /** Where the walk goes when a term fails or its steps run out. */
  readonly cut = new Label();
  readonly failure: Failure;
  /** How many items it has yielded. */
  readonly count: () => Memory;
  readonly #code: Assembler;
  readonly #variable: (index: number) => Memory;
  readonly #steps: readonly Step[];
  readonly #trees = new Map<Step, (index: number) => Memory>();

  /** The caller has pushed `given` words, of which the first `taken` are the walk's arguments. */
  constructor(
    private readonly frame: HitFrame,
    { code: { variables, steps } = { variables: 0, steps: [] } }: Walk,
    termsWith: TermsWith,
    taken: number,
    private readonly given = taken,
  ) {
    this.#code = frame.code;
    this.#steps = steps;
    const own = frame.allot(1 + variables - taken);
    this.count = () => own(0);
    this.#variable = (index) => (index < taken ? this.argument(index) : own(1 + index - taken));
    this.terms = termsWith(frame, this.#variable);
    for (const tree of treesIn(steps)) this.#trees.set(tree, frame.allot(1 + MAX_TREE_DEPTH));
    this.failure = { label: () => this.cut, pushed: frame.pushed };
    this.#code.mov(this.count(), 0);
  }

  argument(index: number): Memory {
    return at(rsp, this.frame.pushed + (this.given - index) * WORD);
  }

  /** `visit` deals with the words of one item, and may leave the walk. */
  run(visit: (words: readonly Term[]) => void, steps = this.#steps): void {
    for (const step of steps) this.#step(step, visit);
  }

  #step(step: Step, visit: (words: readonly Term[]) => void): void {
    const code = this.#code;
    const [first, second] = [new Label(), new Label()];
    switch (step.kind) {
      case "set":
        return this.#set(step.variable, step.term);
      case "yield":
        visit(step.words);
        return code.add(this.count(), 1);
      case "if":
        this.#unless(step.condition, first);
        this.run(visit, step.then);
        if (step.otherwise.length > 0) code.jmp(second);
        code.bind(first);
        this.run(visit, step.otherwise);
        return void code.bind(second);
      case "while":
        code.bind(first);
        this.#unless(step.condition, second);
        this.#takeStep();
        this.run(visit, step.body);
        code.jmp(first);
        return void code.bind(second);
      case "tree":
        return this.#tree(step, visit);
    }
  }

  /** The nodes whose left side is being visited wait on a stack, after a word that points to its top. */
  #tree(tree: Extract<Step, { kind: "tree" }>, visit: (words: readonly Term[]) => void): void {
    const code = this.#code;
    const stack = this.#trees.get(tree)!;
    const [descend, ascend, done] = [new Label(), new Label(), new Label()];
    const compareTopWith = (index: number): void => {
      code.mov(rcx, stack(0));
      code.lea(rdx, stack(index));
      code.cmp(rcx, rdx);
    };
    code.lea(rax, stack(0));
    code.mov(stack(0), rax);
    this.#set(tree.variable, tree.root);

    code.bind(descend);
    code.test(rax, rax);
    code.jumpIf("e", ascend);
    this.#takeStep();
    compareTopWith(MAX_TREE_DEPTH);
    code.jumpIf("e", this.cut);
    code.add(stack(0), WORD);
    code.mov(at(rcx, WORD), rax);
    code.noteRaxIsAt(this.#variable(tree.variable));
    this.#set(tree.variable, tree.left);
    code.jmp(descend);

    code.bind(ascend);
    compareTopWith(0);
    code.jumpIf("e", done);
    code.sub(stack(0), WORD);
    code.mov(rax, at(rcx));
    code.mov(this.#variable(tree.variable), rax);
    this.run(visit, tree.body);
    this.#set(tree.variable, tree.right);
    code.jmp(descend);
    code.bind(done);
  }

  /** The value stays in rax. */
  #set(variable: number, term: Term): void {
    this.terms.emit(term, this.failure);
    this.#code.mov(this.#variable(variable), rax);
  }

  #unless(condition: Term, otherwise: Label): void {
    this.terms.jumpIf(condition, false, otherwise, this.failure);
  }

  #takeStep(): void {
    this.#code.sub(STEPS_REGISTER, STEP);
    this.#code.jumpIf("l", this.cut);
  }
}

function treesIn(steps: readonly Step[]): Step[] {
  return steps.flatMap((step) => {
    if (step.kind === "if") return treesIn([...step.then, ...step.otherwise]);
    return "body" in step ? [...(step.kind === "tree" ? [step] : []), ...treesIn(step.body)] : [];
  });
}

/** Gives the result in rax, and in rdx whether there is one. */
function emitSearchRoutine(frame: HitFrame, search: Search, termsWith: TermsWith): void {
  const { code } = frame;
  const { walk, sought, matches, gives, isTest } = search;
  const taken = search.arguments.length;
  const word = frame.allot(walk.words);
  const walking = new WalkCode(frame, walk, termsWith, taken, taken + sought.length);
  const variable = (index: number): Memory =>
    index < walk.words
      ? word(index)
      : index === walk.words
        ? walking.count()
        : walking.argument(taken + index - walk.words - 1);
  const ofItem = termsWith(frame, variable);
  const [found, decided, done] = [new Label(), new Label(), new Label()];

  walking.run((words) => {
    words.forEach((term, index) => {
      walking.terms.emit(term, walking.failure);
      code.mov(word(index), rax);
    });
    ofItem.jumpIf(matches, true, found, walking.failure);
  });
  code.mov(rax, isTest || gives < walk.words ? 0 : variable(gives));
  code.jmp(decided);
  code.bind(walking.cut);
  code.mov(eax, 0);
  code.mov(edx, 0);
  code.jmp(done);
  code.bind(found);
  code.mov(rax, isTest ? 1 : variable(gives));
  code.bind(decided);
  code.mov(edx, 1);
  code.bind(done);
  frame.return();
}

/** Leaves the result in rax, and in rdx whether there is one. */
export function emitSearch(
  frame: HitFrame,
  search: Search,
  terms: TermEmitter,
  termsWith: TermsWith,
  failure: Failure,
): void {
  const routine = routineFor(frame, search, (own) => emitSearchRoutine(own, search, termsWith));
  callWalk(frame, routine, terms, [...search.arguments, ...search.sought], failure);
}
