// Splits text as C would, for what reads a script without parsing it.

export interface Token {
  readonly text: string;
  readonly offset: number;
}

const COMMENT = String.raw`//.*|/\*[^]*?(?:\*/|$)`;
const QUOTED = String.raw`"(?:\\[^]|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
const TOKEN = new RegExp(String.raw`${COMMENT}|(${QUOTED}|[\w$]+|\S)`, "g");

/** Without comments. Each mark is a token by itself. */
export function tokensOf(text: string): Token[] {
  return [...text.matchAll(TOKEN)].flatMap(({ 1: token, index }) => (token ? [{ text: token, offset: index }] : []));
}
