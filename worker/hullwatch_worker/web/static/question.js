// The view of one question. What differs by its kind is in categorical.js and numeric.js.

import { addressOf, choose, chosen } from "./address.js";
import { alertTable } from "./alerts.js";
import { get } from "./api.js";
import * as categorical from "./categorical.js";
import { Chart } from "./chart.js";
import { $, h, show, theirs } from "./dom.js";
import * as numeric from "./numeric.js";
import { alertBadge, key, section, statusBadge, swatch, tagLinks, whyNoNumbers } from "./parts.js";
import { hasNumbers, timeline } from "./timeline.js";
import { day, moment } from "./times.js";
import * as words from "./words.js";

const FEW_CALLOUTS = 3;
const FEW_ALERTS = 10;
const MOST_FLAGS = 200;
const chart = new Chart($("chart"), drawReadout);
let shown = null; // {question, history, alerts, open, learned, series, kind, menu, charted}

$("charted").addEventListener("change", ({ target }) => {
  choose({ [shown.menu.name]: shown.menu.options[target.value] }, { replace: true });
});
$("details").addEventListener("click", ({ target }) => {
  if (target.id === "all-outcomes") choose({ outcomes: chosen().outcomes ? "" : "all" }, { replace: true });
});
$("latest").addEventListener("click", () => chart.showLatest());

export async function load() {
  const id = chosen().question;
  try {
    const [question, history, alerts, open, learned] = await Promise.all([
      get("questions/", { id }),
      get("history/", { id }),
      get("alerts", { question_id: id, limit: MOST_FLAGS }),
      get("alerts", { question_id: id, state: "open", sort: "worth", limit: MOST_FLAGS }),
      get("learned"),
    ]);
    // The replies are of different instants. If the outcomes changed between them, the history is not of these.
    const fits = JSON.stringify(history.outcomes) === JSON.stringify(question.outcomes);
    const fresh = { question, history: fits ? history : { ...history, days: [], moments: [question] }, alerts, open: open.alerts, learned };
    return { name: "question", draw: () => draw(fresh) };
  } catch (error) {
    if (error.status === 404) return { name: "missing" };
    throw error;
  }
}

/** Keep nothing out of sight, where it would outlast an erasure. */
export function leave() {
  shown = null;
  chart.clear();
  for (const id of ["about", "chart-heading", "charted", "readout", "present", "details"]) show($(id));
}

function draw(fresh) {
  const { question, history, alerts } = fresh;
  const kind = question.numeric ? numeric : categorical;
  const menu = kind.menu(fresh);
  const arriving = shown?.question.question_id !== question.question_id;
  const charted = [chosen()[menu.name], !arriving && shown.charted, ...menu.preferred].find((name) => menu.options.includes(name));
  if (arriving) chart.clear();
  shown = { ...fresh, series: timeline(history, alerts.alerts), kind, menu, charted };
  document.title = `${words.shortened(words.titleOf(question))} · hullwatch`;
  drawAbout();
  drawPictures();
  show($("details"), kind.standing(shown), alerts.total > 0 && episodes(alerts), kind.scores(question));
  if (arriving) $("about").querySelector("h1").focus({ preventScroll: true });
}

function drawAbout() {
  const { question, open, learned } = shown;
  const closing = question.status === "open" && question.closes_at;
  const facts = [
    words.counted(question.forecasters, "forecaster"),
    ["updated ", words.ago(question.ts)],
    closing && `${question.closed || new Date(closing) < Date.now() ? "closed" : "closes"} ${day(closing)}`,
    question.resolved_at && `${question.status} ${day(question.resolved_at)}`,
    question.title && ["id ", theirs(words.shortened(question.question_id))],
  ].filter(Boolean);
  const title = words.titleOf(question);
  const more = open.length - FEW_CALLOUTS;
  const href = addressOf({ view: "alerts", of: question.question_id, state: "open" });
  show(
    $("about"),
    h(title.length > 160 ? "h1.long" : "h1", { tabindex: -1 }, theirs(title)),
    h("p.facts.quiet", statusBadge(question), facts.map((fact, i) => [i > 0 && " · ", fact])),
    question.tags && h("p.tags", tagLinks(question.tags)),
    open.slice(0, FEW_CALLOUTS).map((episode) =>
      h(
        `div.callout.${episode.opened.level}`,
        h("p", alertBadge(episode.opened), words.evidence(episode)),
        h("p.quiet", words.WORTH[episode.opened.level], " ", words.trackRecord(episode.opened, learned)),
      ),
    ),
    more > 0 && h("p.facts", h("a.link", { href }, words.counted(more, "more open alert"))),
  );
}

function drawPictures() {
  const { question, history, alerts, series, kind, menu, charted } = shown;
  const drawn = series.points.some(hasNumbers);
  show($("chart-heading"), kind.heading(shown));
  show($("charted"), menu.options.map((name, i) => h("option", { value: i }, menu.words?.[name] ?? name)));
  $("charted").setAttribute("aria-label", menu.label);
  $("charted").value = menu.options.indexOf(charted);
  $("chart").hidden = $("legend").hidden = !drawn;
  const present = hasNumbers(question) && kind.present(shown);
  $("present").hidden = !present;
  show($("present"), present);
  if (!drawn) {
    chart.clear();
    show($("readout"));
    show($("chart-notes"), h("p.empty", `${whyNoNumbers(question)}.`));
    return;
  }
  const picture = kind.picture(shown);
  chart.draw(series, picture);
  const notes = [
    !hasNumbers(question) && `${whyNoNumbers(question)} at present.`,
    ...picture.notes,
    series.points.some((point) => point.day) && "A past day shows its closing numbers.",
    alerts.total > MOST_FLAGS && `Only the latest ${MOST_FLAGS} alerts are marked.`,
    history.earlier && `Days before ${day(history.earlier)} are not shown.`,
    "Times are UTC.",
  ];
  const marks = { ...(series.flags.length && { alert: "Escape alert opened" }), ...(series.news.length && { news: "Shift or move" }) };
  show($("chart-notes"), h("div.foot", key({ ...picture.key, ...marks })), h("p.quiet.small", notes.filter(Boolean).join(" ")));
}

/** The chart's legend, with the numbers under its cursor, or else the latest. */
function drawReadout(point, latest) {
  const tile = ([mark, name, value]) => h("div", h("dt", swatch(mark, true), name), h("dd", value));
  const when = latest ? "Latest" : point.day ? `End of ${day(point.day)}` : moment(point.ts);
  const where = point.outside != null && ` · the vote ${latest ? "is" : "was"} ${point.outside ? "outside" : "inside"} the hull`;
  $("legend").classList.toggle("past", !latest);
  $("readout").setAttribute("aria-live", latest ? "off" : "polite"); // a step is read out, but not each update
  show(
    $("readout"),
    h("dl", { class: shown.kind.tilesClass(shown) }, shown.kind.tiles(point, shown).map(tile)),
    h("p.quiet.small", h("strong", when), ` · ${words.counted(point.forecasters, "forecaster")}`, where),
  );
}

function episodes({ total, alerts }) {
  const href = addressOf({ view: "alerts", of: shown.question.question_id });
  return section(
    ...["Alerts", words.number(total), alertTable(alerts.slice(0, FEW_ALERTS))],
    total > FEW_ALERTS && h("div.foot", h("a.link", { href }, `See all ${words.number(total)}`)),
  );
}
