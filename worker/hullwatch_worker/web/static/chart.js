// The hull as a band over time, with the average, the consensus and the vote running through it.

import { DAY, inForce } from "./timeline.js";
import { format } from "./words.js";

const TAIL = 0.05; // of the width, over which the latest numbers are drawn
const RIBBON = 9; // pixels above the plot
const RIGHT_MARGIN = 12;
const WIDEST_LABEL = 64;
const FONT = "12px system-ui, sans-serif";
const LABELS = [
  [365 * DAY, format({ year: "numeric" })],
  [28 * DAY, format({ month: "short", year: "numeric" })],
  [DAY, format({ day: "numeric", month: "short" })],
  [60, format({ hour: "2-digit", minute: "2-digit" })],
  [0, format({ hour: "2-digit", minute: "2-digit", second: "2-digit" })],
];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A label is centred on its tick, so one too near the right edge would be cut, and is left out. */
function timeLabels(plot, ticks, axis, space, step) {
  const label = LABELS.find(([least]) => step >= least)[1];
  const dayOf = (tick) => LABELS[2][1](tick * 1000);
  const startsDay = (i) => step < DAY && (i === 0 || dayOf(ticks[i]) !== dayOf(ticks[i - 1]));
  const fits = (tick) => ((plot.scales.x.max - tick) / step) * space + RIGHT_MARGIN >= WIDEST_LABEL / 2;
  return ticks.map((tick, i) => (fits(tick) ? label(tick * 1000) + (startsDay(i) ? `\n${dayOf(tick)}` : "") : null));
}

export class Chart {
  #plot = null;
  #points = [];
  #outcome = 0;
  #flags = [];
  #news = [];
  #xs = [];
  #cursor = null; // the point that the reader is on

  /** `onPoint(point, outcome, isLatest)` is told which numbers to spell out. */
  constructor(element, onPoint) {
    this.element = element;
    this.onPoint = onPoint;
    new ResizeObserver(() => element.clientWidth && this.#plot?.setSize(this.#size())).observe(element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#plot?.redraw(true, true));
    element.addEventListener("keydown", (event) => this.#step(event));
    element.addEventListener("blur", () => this.showLatest());
  }

  showLatest() {
    this.#plot?.setCursor({ left: -10, top: -10 });
  }

  clear() {
    this.#plot?.destroy();
    this.#plot = this.#cursor = null;
    this.#points = [];
  }

  draw({ points, flags, news }, outcome) {
    [this.#points, this.#outcome, this.#flags, this.#news] = [points, outcome, flags, news];
    const [first, last] = [points[0].x, points.at(-1).x];
    this.#xs = [...points.map((point) => point.x), last + (last > first ? Math.max((last - first) * TAIL, 0.01) : 60)];
    const line = (of) => [...points, points.at(-1)].map((point) => of(point)?.[outcome] ?? null);
    const data = [
      ...[this.#xs, line((point) => point.hull?.high), line((point) => point.hull?.low)],
      ...["vote", "average", "consensus"].map((pool) => line((point) => point[pool])),
    ];
    if (this.#plot) this.#plot.setData(data);
    else this.#plot = new uPlot(this.#options(), data, this.element);
    this.#tell();
  }

  #size = () => ({ width: this.element.clientWidth, height: this.element.clientHeight });

  #tell() {
    const last = this.#points.length - 1;
    const at = Math.min(this.#cursor ?? last, last);
    if (at >= 0) this.onPoint(this.#points[at], this.#outcome, at === last);
  }

  #step(event) {
    const last = this.#points.length - 1;
    const from = this.#cursor ?? last;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: last }[event.key];
    if (to === undefined || event.altKey || event.metaKey || !this.#plot) return;
    event.preventDefault();
    const at = Math.min(Math.max(to, 0), last);
    const left = this.#plot.valToPos((this.#xs[at] + this.#xs[at + 1]) / 2, "x");
    this.#plot.setCursor({ left, top: 0 });
  }

  #options() {
    const paths = uPlot.paths.stepped({ align: 1, alignGaps: 1 });
    const line = (name, width, dash) => ({ stroke: () => colour(name), width, dash, paths, points: { show: false } });
    const axis = { stroke: () => colour("quiet"), font: FONT, ticks: { show: false } };
    const grid = { stroke: () => colour("line"), width: 1 };
    return {
      ...this.#size(),
      tzDate: (x) => uPlot.tzDate(new Date(x * 1000), "Etc/UTC"),
      padding: [22, RIGHT_MARGIN, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: { x: { range: (plot, first, last) => [first, last] }, y: { range: [-0.02, 1.02] } },
      axes: [
        { ...axis, grid: { show: false }, values: timeLabels, space: WIDEST_LABEL + 8, size: 42 },
        { ...axis, grid, size: 44, splits: [0, 0.25, 0.5, 0.75, 1], values: (plot, ticks) => ticks.map((t) => `${t * 100}%`) },
      ],
      series: [
        ...[{}, line("hull-edge", 1), line("hull-edge", 1)],
        ...[line("vote", 2.5), line("average", 2), line("consensus", 2, [5, 3].map((n) => n * devicePixelRatio))],
      ],
      bands: [{ series: [1, 2], fill: () => colour("hull") }],
      hooks: {
        drawClear: [(plot) => this.#shadeEscapes(plot)],
        draw: [(plot) => this.#flagAlerts(plot)],
        setCursor: [(plot) => this.#follow(plot)],
      },
    };
  }

  /** Numbers hold until the next point, so the one that counts is the last before the cursor. */
  #follow(plot) {
    const { left } = plot.cursor;
    const x = plot.posToVal(left, "x");
    this.#cursor = left < 0 ? null : Math.max(inForce(this.#points, x), 0);
    this.#tell();
  }

  /** A ribbon along the top while the vote is outside, and the gap between it and the band. */
  #shadeEscapes(plot) {
    const { ctx, bbox } = plot;
    const edges = this.#xs.map((x) => Math.round(plot.valToPos(x, "x", true)));
    const shapes = { ribbon: new Path2D(), escape: new Path2D() };
    this.#points.forEach(({ outside, hull, vote }, i) => {
      if (!outside) return;
      const width = Math.max(edges[i + 1] - edges[i], 1);
      shapes.ribbon.rect(edges[i], bbox.top - RIBBON * devicePixelRatio, width, 5 * devicePixelRatio);
      if (!hull) return;
      const [y, low, high] = [vote, hull.low, hull.high].map((shares) => plot.valToPos(shares[this.#outcome], "y", true));
      const nearest = Math.min(Math.max(y, high), low);
      shapes.escape.rect(edges[i], Math.min(y, nearest), width, Math.abs(y - nearest));
    });
    ctx.save();
    for (const [name, shape] of Object.entries(shapes)) {
      ctx.fillStyle = colour(name);
      ctx.fill(shape);
    }
    ctx.restore();
  }

  #flagAlerts(plot) {
    const { ctx, bbox } = plot;
    const [size, tip] = [6 * devicePixelRatio, bbox.top - RIBBON * devicePixelRatio];
    ctx.save();
    ctx.fillStyle = colour("flag");
    ctx.beginPath();
    for (const time of this.#flags) {
      const x = plot.valToPos(time, "x", true);
      ctx.moveTo(x, tip);
      ctx.lineTo(x - size, tip - 1.8 * size);
      ctx.lineTo(x + size, tip - 1.8 * size);
    }
    for (const time of this.#news) {
      const [x, y] = [plot.valToPos(time, "x", true), tip - size];
      ctx.moveTo(x, y);
      ctx.arc(x, y, 0.7 * size, 0, 2 * Math.PI);
    }
    ctx.fill();
    ctx.restore();
  }
}
