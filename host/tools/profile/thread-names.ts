/** What threads are called. A trace is told only of those that have records in it. */
export class ThreadNames {
  readonly #names = new Map<number, string>();
  readonly #told = new Map<number, string>();
  readonly #ended = new Set<number>();

  set(tid: number, name: string): void {
    this.#names.set(tid, name);
    this.#ended.delete(tid);
  }

  inherit(tid: number, parent: number): void {
    const name = this.#names.get(parent);
    if (name !== undefined) this.set(tid, name);
  }

  end(tid: number): void {
    this.#ended.add(tid);
  }

  /** The names of these records' threads, where they are new or have changed. */
  takeNews(records: readonly { readonly tid: number }[]): Map<number, string> {
    const news = new Map<number, string>();
    for (const { tid } of records) {
      const name = this.#names.get(tid);
      if (name === undefined || name === this.#told.get(tid)) continue;
      news.set(tid, name);
      this.#told.set(tid, name);
    }
    for (const tid of this.#ended) for (const table of [this.#names, this.#told]) table.delete(tid);
    this.#ended.clear();
    return news;
  }
}
