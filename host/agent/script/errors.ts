import { TracepinError, UNTOUCHED, usage } from "../../model/error.js";
import { describeSystemError } from "../../system/errno.js";

const MOST_DIAGNOSTICS = 20;
const LONGEST_MESSAGE = 2000;

export const errors = {
  unreadable: (path: string, error: unknown) =>
    new TracepinError("file", `cannot read ${path}: ${describeSystemError(error)}`),
  notAScript: (path: string) => usage(`${path} is not an agent script`, "its name must end in .ts, .js or .mjs"),
  notCompiled: ([first, ...others]: readonly string[]) =>
    new TracepinError("syntax", first!, [
      ...others.slice(0, MOST_DIAGNOSTICS),
      ...(others.length > MOST_DIAGNOSTICS ? [`and ${others.length - MOST_DIAGNOSTICS} more`] : []),
    ]),
  untouched: ({ kind, message, hints }: TracepinError) => new TracepinError(kind, message, [...hints, UNTOUCHED]),
  /** `places` are in the user's source, the innermost first. */
  failed(what: string, [place, ...callers]: readonly string[]) {
    const [first, ...more] = what.slice(0, LONGEST_MESSAGE).split("\n");
    return new TracepinError("script", `${place}: ${first}`, [...more, ...callers.map((it) => `called from ${it}`)]);
  },
  unloaded: ({ kind, message, hints }: TracepinError) =>
    new TracepinError(kind, message, [...hints, "the script has been unloaded, and the program goes on"]),
  notCallable: (name: string, why: string, ...hints: string[]) =>
    new TracepinError("expression", `\`${name}\` cannot be called: ${why}`, hints),
  siteGone: () => new TracepinError("debug-info", "the site's library is no longer loaded"),
};
