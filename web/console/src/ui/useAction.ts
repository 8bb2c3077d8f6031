import { useState } from "react";

export interface Action<Arguments extends unknown[]> {
  run: (...values: Arguments) => void;
  isPending: boolean;
  /** What the last run threw. */
  error: unknown;
}

/** Something that a button does, which takes time and may fail. */
export function useAction<Arguments extends unknown[]>(
  act: (...values: Arguments) => Promise<unknown>,
): Action<Arguments> {
  const [state, setState] = useState<{ isPending: boolean; error: unknown }>({ isPending: false, error: undefined });
  const run = (...values: Arguments): void => {
    setState({ isPending: true, error: undefined });
    act(...values).then(
      () => setState({ isPending: false, error: undefined }),
      (error: unknown) => setState({ isPending: false, error }),
    );
  };
  return { run, ...state };
}
