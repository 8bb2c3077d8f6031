/** Callbacks. One that throws is reported as an uncaught error, and disturbs neither the others nor the client. */
export class Listeners<T> {
  readonly #all = new Set<{ readonly call: (value: T) => void }>();

  /** Returns the function that removes it. */
  add(call: (value: T) => void): () => void {
    const listener = { call };
    this.#all.add(listener);
    return () => void this.#all.delete(listener);
  }

  /** Returns a function that gives `values` to those who listen now, as long as they still do. */
  prepare(values: readonly T[]): () => void {
    const listeners = [...this.#all];
    return () => {
      for (const value of values) {
        for (const listener of listeners) {
          try {
            if (this.#all.has(listener)) listener.call(value);
          } catch (error) {
            queueMicrotask(() => {
              throw error;
            });
          }
        }
      }
    };
  }

  emit(value: T): void {
    this.prepare([value])();
  }

  clear(): void {
    this.#all.clear();
  }
}
