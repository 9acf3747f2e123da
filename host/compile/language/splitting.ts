// Takes a command's text apart at commas, keywords or spaces, without parsing the expressions in it.

/** `text` with whatever is quoted or in brackets blotted out, to search for what stands outside them. */
export function outline(text: string): string {
  let depth = 0;
  return text.replace(/"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[^]/g, (part) => {
    if ("([{".includes(part)) depth++;
    const shown = depth === 0 && part.length === 1 ? part : "_".repeat(part.length);
    if (")]}".includes(part) && depth > 0) depth--;
    return shown;
  });
}

/** What is before and after the first match of `pattern` outside quotes and brackets. */
export function cutAt(text: string, pattern: RegExp): [before: string, after?: string] {
  const match = pattern.exec(outline(text));
  return match ? [text.slice(0, match.index).trim(), text.slice(match.index + match[0].length).trim()] : [text];
}

export function splitAtCommas(text: string): string[] {
  let start = 0;
  return outline(text)
    .split(",")
    .map(({ length }) => text.slice(start, (start += length + 1) - 1).trim());
}

const QUOTING = /\\([^]?)|'([^']*)'?|"((?:\\[^]|[^"])*)"?/g;
const WORD = new RegExp(`(?:${QUOTING.source}|\\S)+`, "g");
const CLOSED_QUOTING = /\\[^]|'[^']*'|"(?:\\[^]|[^"\\])*"/g;

/** The last quote may be open. */
export function shellWords(line: string): string[] {
  const unquoted = (_: string, escaped?: string, single?: string, double?: string): string =>
    escaped ?? single ?? double!.replace(/\\(["\\$`])/g, "$1");
  return (line.match(WORD) ?? []).map((word) => word.replace(QUOTING, unquoted));
}

/** Whether the line ends inside quotes, or in a backslash. */
export function hasOpenQuote(line: string): boolean {
  return /['"\\]/.test(line.replace(CLOSED_QUOTING, ""));
}
