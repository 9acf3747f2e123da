// Which names stand for secrets: those that the user gives, and those that look like one.

import picomatch from "picomatch";
import { usage } from "../../model/error.js";
import { cached, RecentCache } from "../../model/memo.js";

export type NameTest = (name: string) => boolean;

export interface Masking {
  /** Globs for the names to mask. */
  readonly redact?: readonly string[] | undefined;
  /** Globs for names that only look like secrets. */
  readonly reveal?: readonly string[] | undefined;
  /** The data is for another machine, so every name that looks like a secret is masked. */
  readonly isSent?: boolean | undefined;
}

// These three match a name's words, in lower case and joined by spaces.
const ANYWHERE = /pass ?(word|phrase)|passwd|secret(?!ar)|credential|authorization|\bcookies?\b|\bbearer\b/;
const AT_END =
  /(\b(pass|pwd?|auth|jwt|otp|creds|cvv)|token|(require|store|key)pass|masterauth|(api|access|private|priv|master|signing|encryption|session|account|license) ?key)$/;
const ABOUT_A_SECRET =
  /^(no|has|is|use|ask|skip|max|min|num) | (file|path|dir|fd|stdin|len|length|size|count|type|kind|name|mode|policy|prompt|timeout|ttl|enabled|required)$/;

const WORDS = /[A-Z]+(?![a-z])|[A-Z]?[a-z]+/g;
const MOST_NAMES_KEPT = 1 << 14;

function remembering(test: NameTest): NameTest {
  const known = new RecentCache<string, boolean>(MOST_NAMES_KEPT);
  return (name) => cached(known, name, () => test(name));
}

export const looksSecret = remembering((name) => {
  const words = (name.match(WORDS) ?? []).join(" ").toLowerCase();
  return (ANYWHERE.test(words) || AT_END.test(words)) && !ABOUT_A_SECRET.test(words);
});

/** A member has no path where it is masked, so `user->pin` stands for every `pin`. */
const LAST_MEMBER = /(?<=\.|->)[^.>]*\w[^.>]*$/;

function matcher(flag: string, glob: string): NameTest {
  if (glob.trim() === "") throw usage(`${flag} needs a name or a glob`, "such as password or '*_key'");
  return picomatch([glob, ...(LAST_MEMBER.exec(glob) ?? [])], { nocase: true, dot: true, nonegate: true, bash: true });
}

export class SecretNames {
  /** Whether any variable or member is masked for its name. */
  readonly hasAny: boolean;
  /** Whether the user named any. */
  readonly hasGiven: boolean;
  /** Whether to mask what looks like a secret within a text. */
  readonly masksByLooks: boolean;
  /** The globs of `redact` that no name has matched yet. */
  readonly unmatched: Set<string>;
  readonly isMasked: NameTest;
  /** For a name in a URL or among a program's arguments, where looks are always enough. */
  readonly isSuspect: NameTest;

  constructor({ redact = [], reveal = [], isSent = false }: Masking) {
    const given = redact.map((glob) => ({ glob, matches: matcher("--redact", glob) }));
    const revealed = reveal.map((glob) => matcher("--reveal", glob));
    const isGiven: NameTest = (name) => {
      const matching = given.filter(({ matches }) => matches(name));
      for (const { glob } of matching) this.unmatched.delete(glob);
      return matching.length > 0;
    };
    this.unmatched = new Set(redact);
    this.masksByLooks = !reveal.includes("*");
    this.hasGiven = redact.length > 0;
    this.hasAny = this.hasGiven || (isSent && this.masksByLooks);
    this.isSuspect = remembering((name) => isGiven(name) || (looksSecret(name) && !revealed.some((it) => it(name))));
    this.isMasked = isSent ? this.isSuspect : remembering(isGiven);
  }
}
