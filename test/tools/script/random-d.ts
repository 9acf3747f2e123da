// Random clauses for test/programs/script/events.c. What they aggregate does not depend on the order of its two threads.

import fc from "fast-check";

const joined = (...parts: (string | fc.Arbitrary<string>)[]) =>
  fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))).map((all) => all.join(""));

const words = (text: string) => fc.constantFrom(...text.split(" "));

/** `§` stands for a number that keeps one script's variables apart from the others' in a run. */
const { clause, number, variable } = fc.letrec<Record<string, string>>((tie) => ({
  variable: fc.oneof(
    words("self->n§ this->n§ self->tiny§ self->pair§.left"),
    joined("self->byNumber§[", tie("number"), " & 3]"),
    joined("self->byText§[", fc.oneof(tie("text"), fc.constant("event->path")), "]"),
    joined("self->fixed§[(", tie("number"), ") & 7]"),
  ),
  number: fc.oneof(
    { maxDepth: 3, depthIdentifier: "value" },
    words(
      "arg1 arg2 (int)arg1 0 1 -7 255u 0x80000000 4611686018427387904 self->n§ this->n§ event->id event->big event->delta " +
        "event->small event->flags event->kind (long)(event->weight*3) event->parent->id event->user[1] limit§",
    ),
    tie("variable"),
    joined("(", tie("number"), " ", words("+ - * / % & | ^ << >> < <= == != && || ^^"), " ", tie("number"), ")"),
    joined(words("- ~ ! (char) (unsigned) (uint16_t) (long)"), "(", tie("number"), ")"),
    joined("(", tie("number"), " ? ", tie("number"), " : ", tie("number"), ")"),
    joined("(", tie("variable"), words("++ --"), ")"),
    joined("(", tie("text"), " ", words("== != < >="), " ", tie("text"), ")"),
    joined(words("strlen("), tie("text"), ")"),
    joined("mixed[", tie("number"), ", ", tie("number"), "]"),
    joined("xlate<struct pair>(", words("event event->parent"), ").", words("left right")),
    joined("ntohl(", tie("number"), ")"),
    joined("index(", tie("text"), ', "a")'),
  ),
  text: fc.oneof(
    { maxDepth: 3, depthIdentifier: "value" },
    words(
      '"ada" "" "/api/orders" probefunc execname self->s§ this->s§ stringof(event->user) copyinstr(event->path) copyinstr(event->path,4)',
    ),
    joined("(", tie("number"), " ? ", tie("text"), " : ", tie("text"), ")"),
    joined("basename(", tie("text"), ")"),
    fc.constant("stringof(event->kind)"),
    joined(
      words("inet_ntoa( inet_ntoa6( inet_ntop(2+8*(arg2&1), inet_ntop(arg2, link_ntop(1,"),
      words("event event->parent"),
      ")",
    ),
  ),
  key: fc.oneof(
    joined("lltostr(", tie("number"), ")"),
    tie("text"),
    words("event->path event->kind self->p§ event->weight ustack(2)"),
  ),
  statement: fc.oneof(
    { maxDepth: 2, depthIdentifier: "statement" },
    joined(tie("variable"), words("= += ^="), tie("number"), ";"),
    joined("self->total§ += ", tie("number"), ";"),
    joined(words("self->s§ this->s§"), " = ", tie("text"), ";"),
    fc.constant("self->p§ = event->path;"),
    joined("@¶[", tie("key"), "] = count();"),
    joined("@¶[", tie("number"), "] = ", words("sum min max avg stddev quantize"), "(", tie("number"), ");"),
    joined("@¶ = lquantize(", tie("number"), ", -5, 300, 7, arg2);"),
    joined("@¶ = llquantize(", tie("number"), ", 10, 0, 17, 20);"),
    joined("if (", tie("number"), ") { ", tie("statement"), " } else { ", tie("statement"), " }"),
  ),
  clause: joined(
    "pid$target::report:entry ",
    fc.oneof(fc.constant(""), joined("/", tie("number"), "/"), joined("/", tie("number"), " && ", tie("number"), "/")),
    " { ",
    fc.array(tie("statement"), { minLength: 1, maxLength: 4 }).map((all) => all.join(" ")),
    " }",
  ),
}));

/** These keep variables in the host: one is assigned under a speculation, and samples read another. */
const hostClause = fc.oneof(
  joined(
    "pid$target::report:entry { this->spec§ = ",
    number,
    " ? speculation() : 0; speculate(this->spec§); ",
    variable,
    " = ",
    number,
    "; }",
    "pid$target::report:entry { discard(this->spec§); }",
  ),
  joined("profile-997 { this->sampled = ", words("self->n§ self->tiny§ self->byNumber§[1]"), "; }"),
);

const DECLARATIONS = `self long n§; this long n§; self char tiny§; self struct pair pair§; self int byNumber§[int]; self long byText§[string];
  self short fixed§[6]; self string s§; this string s§; BEGIN { self->total§ = 0; limit§ = 40; self->p§ = 0; }`;
const SHARED = `struct pair { int left; long right; }; inline long mixed[int x, char y] = x * 3 + y;
  translator struct pair < struct event *e > { left = e->big; right = e->parent->id; };`;
const LAST =
  'pid$target::report:entry { @¶[self->n§, this->n§, self->tiny§, self->s§, this->s§, self->total§, self->pair§.left, self->byText§["ada"]] = count(); }';

/** `count` scripts as one. */
export function randomScripts(seed: number, count: number) {
  let aggregations = 0;
  const scripts = fc.sample(
    fc.array(fc.oneof({ arbitrary: clause, weight: 5 }, hostClause), { minLength: 1, maxLength: 3 }),
    { seed, numRuns: count },
  );
  const texts = scripts.map((clauses, index) =>
    [DECLARATIONS, ...clauses, LAST].join("\n").replaceAll("§", String(index)),
  );
  return [SHARED, ...texts].join("\n").replace(/¶/g, () => `a${aggregations++}`);
}
