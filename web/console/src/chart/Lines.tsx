import { type ReactNode, useEffect, useEffectEvent, useMemo, useState } from "react";
import type { AlignedData } from "uplot";
import { Plot } from "./Plot";
import { MAX_SERIES } from "./spec";
import { type Figures, largestSeries } from "./tabulate";

interface LinesProps {
  label: string;
  figures: Figures;
  names: readonly string[];
  /** What to call the one line of a chart with no series. */
  measure: string;
}

/** Lines over a column of times. */
export function Lines({ label, figures, names, measure }: LinesProps): ReactNode {
  const data = useMemo((): AlignedData => {
    const times = Array.from(Float64Array.from(figures.xs as Set<number>).sort());
    const lines = names.map((name) => figures.series.get(name));
    return [times, ...lines.map((points) => times.map((time) => points?.get(time) ?? null))];
  }, [figures, names]);
  return <Plot label={label} names={names.map((name) => name || measure)} data={data} />;
}

const SAMPLE_EVERY_MS = 250;
const SAMPLES = (5 * 60_000) / SAMPLE_EVERY_MS;

interface Sample {
  time: number;
  values: Map<string, number | undefined>;
}

/** Lines of what the result's values have been in the last five minutes of being drawn. */
export function Recording({ label, figures, names, measure, isLive }: LinesProps & { isLive: boolean }): ReactNode {
  const [samples, setSamples] = useState<Sample[]>([]);
  // Some more than are drawn, since one of those may be drawn later.
  const values = useMemo(
    () => new Map(largestSeries(figures, 4 * MAX_SERIES).map((name) => [name, figures.series.get(name)?.get(0)])),
    [figures],
  );
  const record = useEffectEvent((isGap: boolean) => {
    const time = (performance.timeOrigin + performance.now()) / 1000;
    const sample: Sample = { time, values: isGap ? new Map<string, number>() : values };
    setSamples((last) => [...last.slice(1 - SAMPLES), sample]);
  });
  useEffect(() => {
    if (!isLive) return;
    const timer = setInterval(() => record(false), SAMPLE_EVERY_MS);
    return () => {
      clearInterval(timer);
      record(true);
    };
  }, [isLive]);

  const data = useMemo(
    (): AlignedData => [
      samples.map(({ time }) => time),
      ...names.map((name) => samples.map(({ values }) => values.get(name) ?? null)),
    ],
    [samples, names],
  );
  return <Plot label={label} names={names.map((name) => name || measure)} data={data} isStepped />;
}
