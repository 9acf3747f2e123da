// Stacks as flame graphs have them.

export const UNKNOWN_CALLERS = { function: "(callers not recorded)" };
const UNSEEN = { function: "(stack not seen)" };
/** By a pass that keeps what it made of each, so as not to read it again. */
export const MAX_STACKS_REMEMBERED = 50_000;

export interface NamedLevel {
  readonly function: string;
  readonly file?: string | null | undefined;
  readonly line?: number | null | undefined;
}

/** `levels` has the innermost first. The result is never empty. */
export function callersFirst(levels: readonly NamedLevel[], isCut: boolean): NamedLevel[] {
  return levels.length === 0 ? [UNSEEN] : [...(isCut ? [UNKNOWN_CALLERS] : []), ...levels.toReversed()];
}
