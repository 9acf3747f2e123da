// How a mistake in a tracepoint or a script is put into words, and pointed at.

/** How many characters are shown on each side of a mistake. */
export const CONTEXT = 60;

/** One character for each column. */
export function visibleCharacters(text: string): string[] {
  return [...text.replaceAll("\uFEFF", "").replace(/\s/g, " ")];
}

/** The text on each side of a mistake, and under it a caret. */
export function excerpt(before: string, after: string): [line: string, caret: string] {
  const shown = visibleCharacters(before).slice(-CONTEXT);
  const line = [...shown, ...visibleCharacters(after).slice(0, CONTEXT)].join("").trimEnd();
  return [line, `${" ".repeat(shown.length)}^`];
}

/** As Peggy's parsers give it. */
type Expectation =
  | { readonly type: "literal"; readonly text: string }
  | { readonly type: "other"; readonly description: string }
  | { readonly type: "end" | "class" | "any" };

export function namesOfExpected(expected: readonly Expectation[]): string[] {
  const names = expected.flatMap((expectation) => {
    if (expectation.type === "literal") return [`\`${expectation.text}\``];
    if (expectation.type === "end") return ["the end"];
    return expectation.type === "other" && expectation.description !== "space" ? [expectation.description] : [];
  });
  return [...new Set(names)].sort();
}

/** `rest` is the text from the mistake on. */
export function describeUnexpected(rest: string, expected: readonly string[]): string {
  const found = firstToken(rest);
  const choices = [expected.slice(0, -1).join(", "), expected.at(-1)].filter(Boolean).join(" or ");
  return `syntax error: expected ${choices}, found ${found ? `\`${found}\`` : "the end"}`;
}

export function firstToken(text: string): string | undefined {
  return /^[\p{L}\p{N}_$]{1,30}|^./su.exec(text)?.[0];
}
