// Which rows are in view. All are equally tall, so that costs the same for any number of them.
import { type RefObject, useLayoutEffect, useState } from "react";
import { flushSync } from "react-dom";

export const ROW_HEIGHT = 26;
export const HEADER_HEIGHT = 42;
const OVERSCAN = 6;
/** Browsers limit an element's height. Past this, a pixel of scrolling moves the rows by more than a pixel. */
const MAX_HEIGHT = 8_000_000;

export interface Viewport {
  /** The rows to render. */
  start: number;
  end: number;
  /** The height to scroll through, and where within it row `start` stands. */
  height: number;
  offset: number;
  rowsPerPage: number;
  reveal: (row: number) => void;
}

/** With `followsEnd`, a view that is at the end stays there as rows come. */
export function useViewport(scroller: RefObject<HTMLElement | null>, count: number, followsEnd: boolean): Viewport {
  const [{ scrollTop, inView, isAtEnd }, setView] = useState({ scrollTop: 0, inView: 0, isAtEnd: true });

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return;
    const measure = (): void => {
      const { scrollTop, clientHeight, scrollHeight } = element;
      setView((last) => ({
        scrollTop,
        inView: Math.max(clientHeight - HEADER_HEIGHT, 0),
        isAtEnd: scrollHeight - scrollTop - clientHeight < 2 || (last.isAtEnd && scrollTop >= last.scrollTop),
      }));
    };
    // At once, so that a frame never shows the new position without its rows.
    const onScroll = (): void => flushSync(measure);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    element.addEventListener("scroll", onScroll, { passive: true });
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", onScroll);
    };
  }, [scroller]);

  const fullHeight = count * ROW_HEIGHT;
  const height = Math.min(fullHeight, MAX_HEIGHT);
  const range = Math.max(height - inView, 0);
  const scale = height < fullHeight ? (fullHeight - inView) / range : 1;
  const sticks = followsEnd && isAtEnd;
  const scrolled = sticks ? range : Math.min(Math.max(scrollTop, 0), range);
  const top = scrolled * scale;

  useLayoutEffect(() => {
    if (sticks) scroller.current?.scrollTo({ top: range });
  }, [scroller, sticks, range]);

  const start = Math.max(Math.floor(top / ROW_HEIGHT) - OVERSCAN, 0);
  return {
    start,
    end: Math.min(Math.ceil((top + inView) / ROW_HEIGHT) + OVERSCAN, count),
    height,
    offset: Math.round(start * ROW_HEIGHT - top + scrolled),
    rowsPerPage: Math.max(Math.floor(inView / ROW_HEIGHT), 1),
    reveal(row) {
      const wanted = Math.min(Math.max(top, (row + 1) * ROW_HEIGHT - inView), row * ROW_HEIGHT);
      if (wanted !== top) scroller.current?.scrollTo({ top: wanted / scale });
    },
  };
}
