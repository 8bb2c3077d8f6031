/** Something that changes, and tells when. */
export interface Source<T> {
  read(): T;
  close(): void;
}

/** For `useSyncExternalStore`. */
export interface Store<T> {
  readonly subscribe: (notify: () => void) => () => void;
  readonly get: () => T;
}

/** Each takes its source's value, and returns the function that tells React. */
const due = new Set<() => () => void>();
let isFrameRequested = false;

/** All stores move in the same frame, so that no render sees two queries at different commits. */
function showFrame(): void {
  isFrameRequested = false;
  const notifiers = [...due].map((take) => take());
  due.clear();
  for (const notify of notifiers) notify();
}

function requestFrame(): void {
  if (isFrameRequested) return;
  isFrameRequested = true;
  if (typeof requestAnimationFrame === "function") requestAnimationFrame(showFrame);
  else setTimeout(showFrame, 16);
}

/** A store for one subscriber that follows a source once a frame. The source is open only while it is subscribed. */
export function framedStore<T>(initial: T, open: (changed: () => void) => Source<T>): Store<T> {
  let shown = initial;
  return {
    get: () => shown,
    subscribe(notify) {
      const take = (): (() => void) => {
        shown = source.read();
        return notify;
      };
      const changed = (): void => {
        due.add(take);
        requestFrame();
      };
      const source = open(changed);
      if (source.read() !== shown) changed();
      return () => {
        source.close();
        due.delete(take);
        shown = initial;
      };
    },
  };
}
