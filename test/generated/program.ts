// Writes a C program from a seed. The program logs its own calls, arguments and results, and some of its lines.

export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x9e3779b1) ^ 0x5bd1e995;
  }

  below(limit: number) {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return Math.floor(((this.#state ^ (this.#state >>> 15)) >>> 0) % limit);
  }

  pick<T>(choices: readonly T[]) {
    return choices[this.below(choices.length)];
  }
}

export interface GeneratedFunction {
  readonly name: string;
  /** The parameters that it logs, in order. A member of a structure has a dot. */
  readonly logged: string[];
  readonly isNeverInlined: boolean;
}

const FUNCTIONS = 9;
const MOST_LOGGED = 4;
const TYPES = ["int", "long", "unsigned char", "short", "double", "float", "struct pair"];
const RESULTS = ["long", "long", "int", "double"];
const NEVER_INLINED = "__attribute__((noinline))";
// prettier-ignore
const LINKAGES = ["", "static", "static", "static inline __attribute__((always_inline))", NEVER_INLINED, `static ${NEVER_INLINED}`];

const PRELUDE = `extern unsigned char bytes[64];
extern unsigned words[64];
void start_log(void), called(int, double, double, double, double), passed(int, int), will_pass(int, int);
__attribute__((cold)) void complain(int);
long returned(int, long);
struct pair { int low; long high; };
unsigned sums[64];`.split("\n");

export class GeneratedProgram {
  readonly functions: GeneratedFunction[] = [];
  /** The numbers of the lines that are logged. */
  readonly lines: number[] = [];
  readonly #text = [...PRELUDE];
  readonly #types: string[][] = [];

  constructor(private readonly random: Random) {
    for (let index = 0; index < FUNCTIONS; index++) this.#function(index);
    this.#write("int main(int argc, char **argv)", "{", "unsigned long h = argc;", "start_log();");
    this.#write("for (int n = argc - 1; n < argc + 3; n++) {");
    for (let index = 0; index < FUNCTIONS; index++) this.#write(`h += (long)${this.#call(index)};`);
    this.#write("}", "return returned(-1, h % 1000) < 0;", "}");
  }

  get source() {
    return `${this.#text.join("\n")}\n`;
  }

  #write(...lines: string[]) {
    this.#text.push(...lines);
  }

  /** `@` stands for the number of the line that has `$` at its end, which is one that is logged. */
  #writeLogged(...lines: string[]) {
    const number = this.#text.length + 1 + lines.findIndex((it) => it.endsWith("$"));
    this.lines.push(number);
    this.#write(...lines.map((it) => it.replace("@", `${number}`).replace(/\$$/, "")));
  }

  #argument(type: string) {
    const { random } = this;
    const value = random.pick([`${random.below(90)}`, `(int)(h % ${3 + random.below(200)})`, `n - ${random.below(9)}`]);
    if (type === "struct pair") return `(struct pair){ ${value}, n * 3 }`;
    return type === "double" || type === "float" ? `(${value}) * 0.25` : value;
  }

  #call(index: number, count = this.random.pick(["n", "n + 9", "(int)(h % 23)", "5"])) {
    const others = this.#types[index].map((it) => this.#argument(it));
    return `f${index}(${[`(unsigned)(${count}) % 29`, ...others].join(", ")})`;
  }

  #statement(index: number) {
    const { random } = this;
    const turns = random.pick(["n", "n", "3", "16"]);
    const loop = `for (int i = 0; i < ${turns}; i++)`;
    const callee = () => `h += (long)${this.#call(random.below(index))};`;
    const pure = (body: string) => this.#writeLogged(`will_pass(@, ${turns});`, loop, `${body}$`);
    const statements = [
      () => this.#writeLogged("passed(@, -1);$"),
      () => this.#writeLogged(`if (h % ${2 + random.below(3)} == 0)`, "passed(@, -1);$"),
      () => this.#writeLogged("if (h % 5 == 1) {", "complain(@);$", "h += n;", "}"),
      () => this.#writeLogged(`${loop} {`, "passed(@, i);$", "h = h * 33 + i;", "}"),
      () => pure("h = h * 1099511628211 ^ bytes[i];"),
      () => pure(random.pick(["sums[i] += words[i] * 3;", "h += words[i];", "sums[i] = 0;", "h += i;"])),
      () => {
        this.#write("switch (h % 7) {");
        for (const value of [0, 1, 2, 3, 5])
          this.#write(`case ${value}:`, `h = h * ${3 + value} + words[${value}];`, "break;");
        this.#writeLogged("default:", "passed(@, -1);$", "}");
      },
    ];
    const calls = [
      () => this.#write(callee()),
      () => this.#write("if (h & 2)", callee()),
      () => this.#write(`for (int turn = 0; turn < ${random.pick(["2", "(n & 3)"])}; turn++)`, callee()),
    ];
    random.pick(index > 0 && random.below(3) === 0 ? calls : statements)();
  }

  #function(index: number) {
    const { random } = this;
    const types = Array.from({ length: random.below(MOST_LOGGED) }, () => random.pick(TYPES));
    const logged = ["n", ...types.map((type, at) => (type === "struct pair" ? `p${at}.high` : `p${at}`))];
    // A build that has only symbols must have something to trace.
    const [linkage, result] = [index === FUNCTIONS - 1 ? NEVER_INLINED : random.pick(LINKAGES), random.pick(RESULTS)];
    const parameters = ["int n", ...types.map((type, at) => `${type} p${at}`)];
    this.#write(`${linkage} ${result} f${index}(${parameters.join(", ")})`, "{", "unsigned long h = 0;");
    if (random.below(4) === 0) this.#write("do", "h++;", "while (bytes[h] % 16 != n % 16);");
    const padded = Array.from({ length: MOST_LOGGED }, (_, at) => logged[at] ?? "0");
    this.#write(`called(${index}, ${padded.join(", ")});`, `h += ${logged.map((it) => `(long)${it}`).join(" + ")};`);
    // An early return invites gcc to split the function.
    if (random.below(3) === 0) this.#write("if (n < 2)", `return returned(${index}, n);`);
    for (let left = 1 + random.below(3); left > 0; left--) this.#statement(index);
    if (random.below(2) === 0) this.#write(`return returned(${index}, h % 9973);`, "}");
    else this.#write(`returned(${index}, h % 9973);`, "return h % 9973;", "}");
    this.#types.push(types);
    this.functions.push({ name: `f${index}`, logged, isNeverInlined: linkage.includes(NEVER_INLINED) });
  }
}
