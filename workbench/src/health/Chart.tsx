// One series over time.

import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { time } from "../common/format";
import { useWindowEvent } from "../common/hooks";
import { Empty } from "../common/States";
import { THEME_CHANGED } from "../shell/theme";

interface Props {
  label: string;
  /** Seconds since 1970, and a value. */
  points: [number, number][];
  format: (value: number) => string;
  /** A state, which holds until the next point. Otherwise each point stands by itself. */
  isStepped?: boolean;
}

const HEIGHT = 170;
const MARGIN_SECONDS = 5;

export function Chart(props: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const [, setRedraws] = useState(0);
  useWindowEvent(THEME_CHANGED, () => setRedraws((count) => count + 1));
  useEffect(() => {
    const element = parent.current;
    if (!element) return;
    const data: uPlot.AlignedData = [
      props.points.map(([time]) => time),
      props.points.map(([, value]) => value),
    ];
    const plot = new uPlot(options(props, element), data, element);
    const observer = new ResizeObserver(() =>
      plot.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    observer.observe(element);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  });
  if (!props.points.length)
    return (
      <Empty title="Nothing recorded yet">
        Queries through this server, probes and maintenance add points.
      </Empty>
    );
  return (
    <div
      class="chart"
      ref={parent}
      role="img"
      aria-label={`${props.label}, ${props.points.length} points`}
    />
  );
}

function options({ label, format, isStepped }: Props, element: HTMLElement): uPlot.Options {
  const style = getComputedStyle(element);
  const [colour, text, line] = [isStepped ? "--dead" : "--accent", "--dim", "--line"].map((name) =>
    style.getPropertyValue(name),
  );
  const axis = {
    stroke: text,
    font: `11px ${style.fontFamily}`,
    ticks: { show: false },
    grid: { stroke: line, width: 1 },
  };
  const clock = (seconds: number) => time(new Date(seconds * 1000).toISOString());
  const tick = (seconds: number, step: number) =>
    step >= 86_400
      ? clock(seconds).slice(0, 10)
      : clock(seconds).slice(step >= 3600 ? 5 : 11, step >= 60 ? 16 : 19);
  return {
    width: element.clientWidth,
    height: HEIGHT,
    cursor: { y: false, drag: { x: false } },
    scales: {
      x: { range: (_, first, last) => [first - MARGIN_SECONDS, last + MARGIN_SECONDS] },
      y: { range: (_, __, most) => [0, most * 1.15 || 0.1] },
    },
    axes: [
      {
        ...axis,
        space: 90,
        size: 28,
        grid: { show: false },
        values: (_, ticks, __, ___, step) => ticks.map((it) => tick(it, step)),
      },
      { ...axis, size: 56, values: (_, ticks) => ticks.map(format) },
    ],
    series: [
      { label: "Time", value: (_, seconds) => (seconds === null ? "–" : clock(seconds)) },
      {
        label,
        value: (_, value) => (value === null ? "–" : format(value)),
        stroke: colour,
        fill: isStepped ? `${colour}22` : undefined,
        width: 2,
        paths: isStepped ? uPlot.paths.stepped?.({ align: 1 }) : () => null,
        points: { show: true, size: isStepped ? 4 : 6, fill: colour },
      },
    ],
  };
}
