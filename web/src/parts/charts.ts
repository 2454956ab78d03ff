/** Pies, bars and lines. Each has a legend of text, and a table near it that says the same. */
import {
  ArcElement,
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  type ChartConfiguration,
  type ChartType,
  DoughnutController,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  Tooltip,
} from "chart.js";
import { seriesColour, themeColour } from "../colours";
import { button, type Child, h, onLeave, swatch } from "../dom";

Chart.register(ArcElement, BarController, BarElement, CategoryScale, DoughnutController);
Chart.register(LinearScale, LineController, LineElement, PointElement, Tooltip);

type Format = (value: number) => string;

interface Series {
  label: string;
  values: readonly number[];
  colour?: string;
}

function chart<Type extends ChartType>(label: string, height: number, configuration: ChartConfiguration<Type>) {
  Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });
  Object.assign(Chart.defaults, { color: themeColour("muted"), borderColor: themeColour("grid") });
  Object.assign(Chart.defaults.font, { family: themeColour("font"), size: 11 });
  const canvas = h("canvas", { role: "img", ariaLabel: label });
  // A chart measures its place, so it waits until it has one, and until it is about to be seen.
  let drawn: Chart<Type> | undefined;
  const observer = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) drawn ??= new Chart(canvas, configuration);
  });
  observer.observe(canvas);
  onLeave(() => {
    observer.disconnect();
    drawn?.destroy();
  });
  return h("div", { className: "chart", style: `height:${height}px` }, canvas);
}

export function legend(items: readonly { label: string; colour: string }[], onPick?: (index: number) => void): Child {
  const entries = items.map(({ label, colour }, index) =>
    onPick ? button([swatch(colour), label], () => onPick(index)) : h("span", "", swatch(colour), label),
  );
  return h("div", "legend", entries);
}

function coloured(series: readonly Series[]): Required<Series>[] {
  return series.map((each, index) => ({ colour: seriesColour(index), ...each }));
}

function clicks(onPick?: (index: number) => void) {
  return {
    onClick: (_: unknown, [hit]: { index: number }[]) => hit && setTimeout(() => onPick?.(hit.index)),
    onHover: (_: unknown, hits: unknown[], { canvas }: { canvas: HTMLCanvasElement }) => {
      canvas.style.cursor = onPick && hits.length ? "pointer" : "";
    },
  };
}

export interface Wedge {
  label: string;
  value: number;
  colour: string;
}

export function pie(
  label: string,
  size: number,
  wedges: readonly Wedge[],
  format: Format,
  onPick?: (i: number) => void,
) {
  return chart(label, size, {
    type: "doughnut",
    data: {
      labels: wedges.map((wedge) => wedge.label),
      datasets: [
        {
          data: wedges.map((wedge) => wedge.value),
          backgroundColor: wedges.map((wedge) => wedge.colour),
          borderColor: themeColour("card"),
          borderWidth: 1,
        },
      ],
    },
    options: {
      cutout: "52%",
      ...clicks(onPick),
      plugins: { tooltip: { callbacks: { label: (item) => ` ${item.label}: ${format(item.parsed)}` } } },
    },
  });
}

interface BarOptions {
  format: Format;
  /** Upright bars suit a histogram, and level ones names. */
  isUpright?: boolean;
  axisTitle?: string;
  onPick?: (index: number) => void;
}

/** Several series are stacked. */
export function bars(label: string, names: readonly string[], series: readonly Series[], options: BarOptions): Child {
  const { format, isUpright, axisTitle } = options;
  const all = coloured(series);
  const amounts = { stacked: true, ticks: { maxTicksLimit: 7, callback: (value: unknown) => format(Number(value)) } };
  const categories = {
    stacked: true,
    grid: { display: false },
    ticks: { autoSkip: Boolean(isUpright), maxRotation: 0 },
    title: { display: Boolean(axisTitle), text: axisTitle },
  };
  const drawing = chart(label, isUpright ? 220 : 20 * names.length + 36, {
    type: "bar",
    data: {
      labels: names.map((name) => (name.length > 36 ? `${name.slice(0, 35)}…` : name)),
      datasets: all.map((each) => ({
        label: each.label,
        data: [...each.values],
        backgroundColor: each.colour,
        borderColor: themeColour("card"),
        borderWidth: all.length > 1 ? { [isUpright ? "top" : "right"]: 1 } : 0,
        categoryPercentage: 0.88,
        maxBarThickness: 48,
      })),
    },
    options: {
      indexAxis: isUpright ? "x" : "y",
      scales: isUpright ? { x: categories, y: amounts } : { x: amounts, y: categories },
      ...clicks(options.onPick),
      plugins: { tooltip: { callbacks: { label: (item) => ` ${item.dataset.label}: ${format(Number(item.raw))}` } } },
    },
  });
  return [drawing, all.length > 1 && legend(all)];
}

/** Each series has a value for each of `xs`. */
export function lines(
  label: string,
  xs: readonly number[],
  series: readonly Series[],
  formatX: Format,
  formatY: Format,
) {
  const all = coloured(series);
  const axis = (format: Format) => ({
    type: "linear" as const,
    ticks: { maxTicksLimit: 8, callback: (value: unknown) => format(Number(value)) },
  });
  const drawing = chart(label, 200, {
    type: "line",
    data: {
      datasets: all.map((each, index) => ({
        label: each.label,
        data: each.values.map((y, i) => ({ x: xs[i], y })),
        borderColor: each.colour,
        backgroundColor: each.colour,
        borderDash: index % 2 ? [6, 3] : [],
        borderWidth: 1.5,
        pointRadius: xs.length > 60 ? 0 : 2,
      })),
    },
    options: {
      parsing: false,
      interaction: { mode: "index", intersect: false },
      scales: { x: { ...axis(formatX), bounds: "data" }, y: { ...axis(formatY), beginAtZero: true } },
      plugins: {
        tooltip: {
          callbacks: {
            title: ([item]) => formatX(item.parsed.x),
            label: (item) => ` ${item.dataset.label}: ${formatY(item.parsed.y)}`,
          },
        },
      },
    },
  });
  return [drawing, all.length > 1 && legend(all)];
}
