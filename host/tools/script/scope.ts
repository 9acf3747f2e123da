// What a script asks of one site. Most sites of a glob give the same answers, and so can share what is compiled.

import { builtin } from "../../compile/expression/builtins.js";
import { misuse } from "../../compile/expression/errors.js";
import type { ScriptSite } from "../../compile/language/tracepoint.js";
import { TermNumbering } from "../../model/term.js";
import type { Scope, SourceLanguage, Value } from "../../model/value.js";
import { nameOfSite, type ProgramProbe, usdtNamesIn } from "./descriptions.js";
import type { ProbeName } from "./hit.js";
import { termsOfValue } from "./instructions.js";

/** Undefined where the answer cannot be compared with another site's. */
type Question = (site: ScriptSite) => string | undefined;

const numbering = new TermNumbering();

function answerOf(name: string, { scope }: ScriptSite): string | undefined {
  const value = builtin(name, scope);
  if (value?.type.kind !== "integer" || (value.place.kind !== "word" && value.place.kind !== "memory"))
    return undefined;
  const { size, signed, role } = value.type;
  return [size, signed, role, value.place.kind, ...termsOfValue(value).map((term) => numbering.of(term))].join();
}

export class ScriptScope {
  readonly #questions = new Map<string, Question>();

  constructor(
    private readonly probe: ProgramProbe,
    private readonly site: ScriptSite,
  ) {}

  /** For the program's own names and types. */
  get whole(): Scope {
    this.#questions.set("scope", () => undefined);
    return this.site.scope;
  }

  get language(): SourceLanguage {
    this.#questions.set("language", ({ scope }) => scope.language);
    return this.site.scope.language;
  }

  /** `name` is without its `$`. */
  builtin(name: string): Value {
    this.#questions.set(`$${name}`, () => undefined);
    const value = builtin(name, this.site.scope);
    if (!value) throw misuse.unknownVariable(`$${name}`, [], undefined);
    this.#questions.set(`$${name}`, (site) => answerOf(name, site));
    return value;
  }

  /** The provider's name has the process in it, so it is not asked for here. */
  name(field: keyof ProbeName): string {
    const { probe } = this;
    const nameAt = (site: ScriptSite): string => nameOfSite(probe, { ...site, ...usdtNamesIn(site.scope) }, 0)[field];
    this.#questions.set(field, nameAt);
    return nameAt(this.site);
  }

  /** The same for two sites where what has been asked here has the same answers. Undefined where that cannot be told. */
  answersAt(site: ScriptSite): string | undefined {
    const answers = Array.from(this.#questions, ([subject, ask]) => [subject, ask(site)]);
    return answers.some(([, answer]) => answer === undefined) ? undefined : JSON.stringify(answers);
  }
}
