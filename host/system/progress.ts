// Long work says how far it has come. Nobody listens unless a command has a terminal to show it on.

/** `total` is absent where it is not known. */
export type ProgressListener = (work: string, done: number, total?: number) => void;

let listener: ProgressListener | undefined;

export function listenToProgress(next: ProgressListener | undefined): void {
  listener = next;
}

/** Cheap enough to call for each of many items. */
export function progress(work: string, done = 0, total?: number): void {
  listener?.(work, done, total);
}

/** Wraps the callback of `map` or `flatMap`. */
export function reporting<T, R>(work: string, each: (item: T) => R): (item: T, index: number, all: readonly T[]) => R {
  return (item, index, all) => {
    progress(work, index, all.length);
    return each(item);
  };
}
