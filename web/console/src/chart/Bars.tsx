import type { ReactNode } from "react";
import { formatNumber } from "../format";
import { type Figures, formatFigure, seriesColour } from "./tabulate";

const MAX_BARS = 60;

interface BarsProps {
  label: string;
  figures: Figures;
  /** The series to draw. */
  names: readonly string[];
}

/** A bar for each category and series, in the result's order. Bars lie flat, so that a long name can be read. */
export function Bars({ label, figures, names }: BarsProps): ReactNode {
  const groups = [...figures.xs].slice(0, MAX_BARS).map((x) => ({
    x,
    bars: names.flatMap((name, at) => {
      const value = figures.series.get(name)?.get(x);
      return value === undefined ? [] : { name, value, colour: seriesColour(at) };
    }),
  }));
  const values = groups.flatMap(({ bars }) => bars.map(({ value }) => value));
  const low = Math.min(0, ...values);
  const span = Math.max(0, ...values) - low || 1;
  const percent = (length: number): string => `${(100 * length) / span}%`;
  const hasSeries = names.some(Boolean);

  return (
    <div className="bars" tabIndex={0} role="group" aria-label={label}>
      {hasSeries && (
        <div className="bars-legend">
          {names.map((name, at) => (
            <span key={name}>
              <i style={{ background: seriesColour(at) }} />
              {name}
            </span>
          ))}
        </div>
      )}
      <dl data-grouped={hasSeries}>
        {groups.map(({ x, bars }) => (
          <div key={x}>
            <dt title={String(x)}>{x}</dt>
            {bars.map(({ name, value, colour }) => (
              <dd key={name} title={name || undefined}>
                <i
                  style={{
                    marginLeft: percent(Math.min(value, 0) - low),
                    width: percent(Math.abs(value)),
                    background: colour,
                  }}
                />
                <span>{formatFigure(value)}</span>
              </dd>
            ))}
          </div>
        ))}
      </dl>
      {figures.xs.size > MAX_BARS && (
        <p className="muted">
          These are the first {MAX_BARS} of {formatNumber(figures.xs.size)}. ORDER BY chooses which.
        </p>
      )}
    </div>
  );
}
