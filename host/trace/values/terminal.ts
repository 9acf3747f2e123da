/** Control characters, lone surrogates, line and paragraph separators, and whatever reorders text. */
export const UNSAFE_CHARACTERS = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

const SHORT_ESCAPES = new Map([
  ["\n", "\\n"],
  ["\r", "\\r"],
  ["\t", "\\t"],
]);

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Text as one line that cannot steer a terminal: each character that could is spelt out as an escape. */
export function forTerminal(text: string): string {
  return text.replace(UNSAFE_CHARACTERS, (character) => SHORT_ESCAPES.get(character) ?? unicodeEscape(character));
}

/** The same, for source lines and tables. */
export function forTerminalWithTabs(text: string): string {
  return text.replace(/[^\t]+/g, forTerminal);
}

/** At most `length` characters and an ellipsis. A surrogate pair is not split. */
export function shortened(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).replace(/\p{Cs}$/u, "")}…` : text;
}

/** JSON allows characters that can steer a terminal, so those are escaped too. */
export function quoted(text: string): string {
  return /^[ !#-[\]-~]*$/.test(text) ? `"${text}"` : JSON.stringify(text).replace(UNSAFE_CHARACTERS, unicodeEscape);
}
