import { type ReactNode, useEffect, useEffectEvent, useRef } from "react";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { formatCompact } from "../format";
import { useIsDark } from "../theme";
import { formatFigure, seriesColour } from "./tabulate";

const DAY = 86_400;
const DATE = "\n{YYYY}-{MM}-{DD}";
// For each least distance between ticks: the text, and what is added when the year, month or day turns.
const TIME_TICKS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * DAY, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [DAY, "{MM}-{DD}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", DATE, null, DATE, null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", DATE, null, DATE, null, null, null, 1],
  [0.001, "{mm}:{ss}.{fff}", DATE, null, DATE, null, null, null, 1],
];

// The library would also step by 2.5, which puts halves on an axis of counts.
const VALUE_STEPS = Array.from({ length: 54 }, (_, at) => [1, 2, 5].map((n) => Number(`${n}e${at - 15}`))).flat();

/** A token's colour as a canvas needs it. */
function resolve(element: HTMLElement, colour: string): string {
  element.style.color = colour;
  const { color } = getComputedStyle(element);
  element.style.color = "";
  return color;
}

/** The legend shows the values under the pointer, or else the latest. */
function legendValue(format: (value: number) => string): uPlot.Series.Value {
  return (plot, value: number | null, series, index) => {
    const shown = index === null ? (plot.data[series] as (number | null)[]).findLast((each) => each !== null) : value;
    return typeof shown === "number" ? format(shown) : "–";
  };
}

/** 12K, unless that would give two ticks one text. */
function valueTicks(_: uPlot, ticks: number[]): string[] {
  const compact = ticks.map(formatCompact);
  const isExact = ticks.every((tick) => Number(tick.toPrecision(3)) === tick);
  return isExact ? compact : ticks.map((tick) => tick.toLocaleString("en", { maximumFractionDigits: 8 }));
}

function options(host: HTMLElement, names: readonly string[], isStepped: boolean): uPlot.Options {
  const axis = {
    stroke: resolve(host, "var(--text-muted)"),
    font: `11px ${getComputedStyle(host).fontFamily}`,
    grid: { stroke: resolve(host, "var(--line-faint)"), width: 1 },
    ticks: { show: false },
  };
  const longest = (texts: string[] | null): number => Math.max(2, ...(texts ?? []).map((text) => text.length));
  return {
    width: 0,
    height: 0,
    padding: [12, 28, 0, 0],
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    cursor: { y: false, drag: { x: false, y: false } },
    axes: [
      { ...axis, values: TIME_TICKS, space: 90, size: 40 },
      { ...axis, values: valueTicks, incrs: VALUE_STEPS, space: 44, size: (_, texts) => 20 + 7 * longest(texts) },
    ],
    series: [
      { label: "UTC", value: legendValue((at) => new Date(at * 1000).toISOString().slice(0, -5).replace("T", " ")) },
      ...names.map((label, at) => ({
        label,
        stroke: resolve(host, seriesColour(at)),
        width: 1.5,
        spanGaps: !isStepped,
        points: { size: 4, space: 24, fill: resolve(host, seriesColour(at)) },
        value: legendValue(formatFigure),
        ...(isStepped && { paths: uPlot.paths.stepped?.({ align: 1, alignGaps: 1 }), points: { show: false } }),
      })),
    ],
  };
}

interface PlotProps {
  label: string;
  names: readonly string[];
  /** The times in rising order, and then each series' values. */
  data: uPlot.AlignedData;
  /** A value holds until the next, and a missing one is a gap. */
  isStepped?: boolean;
}

export function Plot({ label, names, data, isStepped = false }: PlotProps): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const isDark = useIsDark();
  const lineUp = JSON.stringify(names);
  const create = useEffectEvent((element: HTMLElement) => new uPlot(options(element, names, isStepped), data, element));

  useEffect(() => {
    const element = host.current;
    if (!element) return;
    const created = create(element);
    plot.current = created;
    const legend = element.querySelector<HTMLElement>(".u-legend");
    const observer = new ResizeObserver(() => {
      created.setSize({ width: element.clientWidth, height: element.clientHeight - (legend?.offsetHeight ?? 0) });
    });
    observer.observe(element);
    if (legend) observer.observe(legend);
    return () => {
      observer.disconnect();
      created.destroy();
    };
  }, [lineUp, isDark, isStepped]);

  useEffect(() => plot.current?.setData(data), [data]);

  return <div ref={host} className="plot" role="group" aria-label={label} />;
}
