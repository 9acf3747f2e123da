import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";

/** The system's words for an error number. */
export function describeErrno(errno: number): string {
  const number = Math.abs(errno);
  const name = Object.entries(constants.errno).find(([, value]) => value === number)?.[0];
  return getSystemErrorMap().get(-number)?.[1] ?? name ?? `error ${number}`;
}

/** The system's words for what went wrong, without the call and the path that Node puts around them. */
export function describeSystemError(error: unknown): string {
  const { errno, message } = error as NodeJS.ErrnoException;
  return errno === undefined ? message : describeErrno(errno);
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException).code ?? "");
}

/** For what may be hidden from us or gone, or can be done without: undefined where `work` throws. */
export function unlessFailed<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
