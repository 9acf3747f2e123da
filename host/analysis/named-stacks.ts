// Stacks as flame graphs have them.

export const UNKNOWN_CALLERS = { function: "(callers not recorded)" };
const UNSEEN = { function: "(stack not seen)" };

export interface NamedLevel {
  readonly function: string;
  readonly file?: string | null | undefined;
  readonly line?: number | null | undefined;
}

/** `levels` has the innermost first. The result is never empty. */
export function callersFirst(levels: readonly NamedLevel[], isCut: boolean): NamedLevel[] {
  return levels.length === 0 ? [UNSEEN] : [...(isCut ? [UNKNOWN_CALLERS] : []), ...levels.toReversed()];
}
