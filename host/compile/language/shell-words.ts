// Words as a shell takes them apart, with its quotes and backslashes. Nothing is expanded.

const QUOTING = /\\([^]?)|'([^']*)'?|"((?:\\[^]|[^"])*)"?/g;
const WORD = new RegExp(`(?:${QUOTING.source}|\\S)+`, "g");
const CLOSED_QUOTING = /\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"/g;

/** The last quote may be open. */
export function shellWords(line: string): string[] {
  const unquoted = (_: string, escaped?: string, single?: string, double?: string): string =>
    escaped ?? single ?? double!.replace(/\\(["\\$`])/g, "$1");
  return (line.match(WORD) ?? []).map((word) => word.replace(QUOTING, unquoted));
}

/** Or a backslash with nothing after it. */
export function hasOpenQuote(line: string): boolean {
  return /['"\\]/.test(line.replace(CLOSED_QUOTING, ""));
}
