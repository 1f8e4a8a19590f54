// Lines and bands over time, with alerts marked along the top.

import { DAY } from "./amounts.js";
import { inForce } from "./timeline.js";
import { format } from "./times.js";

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
const dashes = () => [5, 3].map((length) => length * devicePixelRatio);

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
  #picture = null;
  #flags = [];
  #news = [];
  #xs = [];
  #cursor = null; // the point that the reader is on

  /** `onPoint(point, isLatest)` is told which numbers to spell out. */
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
    this.#plot = this.#cursor = this.#picture = null;
    this.#points = [];
  }

  /**
   * The picture gives heights from 0 to 1. Its `lines` each have a `colour`, a `width` and `of(point)`; its
   * `bands` are [upper line, lower line, colour]; `ticks` and level `rules` have a `place`; and `escape(point)`
   * is the gap to shade, if any.
   */
  draw({ points, flags, news }, picture) {
    if (this.#picture?.name !== picture.name) this.clear();
    [this.#points, this.#picture, this.#flags, this.#news] = [points, picture, flags, news];
    const [first, last] = [points[0].x, points.at(-1).x];
    this.#xs = [...points.map((point) => point.x), last + (last > first ? Math.max((last - first) * TAIL, 0.01) : 60)];
    const data = [this.#xs, ...picture.lines.map(({ of }) => [...points, points.at(-1)].map((point) => of(point) ?? null))];
    if (this.#plot) this.#plot.setData(data);
    else this.#plot = new uPlot(this.#options(), data, this.element);
    this.#tell();
  }

  #size = () => ({ width: this.element.clientWidth, height: this.element.clientHeight });

  #tell() {
    const last = this.#points.length - 1;
    const at = Math.min(this.#cursor ?? last, last);
    if (at >= 0) this.onPoint(this.#points[at], at === last);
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
    const line = ({ colour: name, width, dashed }) => ({ stroke: () => colour(name), width, dash: dashed && dashes(), paths, points: { show: false } });
    const ticks = (field) => () => this.#picture.ticks.map((tick) => tick[field]);
    const size = () => 16 + 7 * Math.max(...ticks("words")().map((words) => words.length), 4);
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
        { ...axis, grid, size, splits: ticks("place"), values: ticks("words") },
      ],
      series: [{}, ...this.#picture.lines.map(line)],
      bands: this.#picture.bands.map(([upper, lower, name]) => ({ series: [upper + 1, lower + 1], fill: () => colour(name) })),
      hooks: {
        drawClear: [(plot) => this.#shadeEscapes(plot)],
        draw: [(plot) => this.#drawRules(plot), (plot) => this.#flagAlerts(plot)],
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
    this.#points.forEach((point, i) => {
      if (!point.outside) return;
      const width = Math.max(edges[i + 1] - edges[i], 1);
      shapes.ribbon.rect(edges[i], bbox.top - RIBBON * devicePixelRatio, width, 5 * devicePixelRatio);
      if (!point.hull) return;
      const [y, nearest] = this.#picture.escape(point).map((place) => plot.valToPos(place, "y", true));
      shapes.escape.rect(edges[i], Math.min(y, nearest), width, Math.abs(y - nearest));
    });
    ctx.save();
    for (const [name, shape] of Object.entries(shapes)) {
      ctx.fillStyle = colour(name);
      ctx.fill(shape);
    }
    ctx.restore();
  }

  #drawRules(plot) {
    const { ctx, bbox } = plot;
    for (const { place, colour: name, width, dashed } of this.#picture.rules ?? []) {
      const y = Math.round(plot.valToPos(place, "y", true));
      ctx.save();
      Object.assign(ctx, { strokeStyle: colour(name), lineWidth: width * devicePixelRatio });
      ctx.setLineDash(dashed ? dashes() : []);
      ctx.stroke(new Path2D(`M${bbox.left} ${y}h${bbox.width}`));
      ctx.restore();
    }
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
