import { useEffect, useEffectEvent, useState } from "react";

/** The value, renewed at most once in so many milliseconds. After a quiet time it is renewed at once. */
export function usePaced<T>(value: T, milliseconds: number): T {
  const [paced, setPaced] = useState({ value, at: 0 });
  const take = useEffectEvent(() => setPaced({ value, at: performance.now() }));
  const isBehind = paced.value !== value;
  useEffect(() => {
    if (!isBehind) return;
    const timer = setTimeout(take, paced.at + milliseconds - performance.now());
    return () => clearTimeout(timer);
  }, [isBehind, paced, milliseconds]);
  return paced.value;
}
