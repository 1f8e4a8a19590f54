// The view of all alerts, past and present, and their table, which a question's view has too.

import { bind, chosen, restore } from "./address.js";
import { get } from "./api.js";
import { $, h, show, theirs } from "./dom.js";
import { paged } from "./lists.js";
import { alertBadge, table } from "./parts.js";
import { commonestTags, tagged } from "./tags.js";
import { moment } from "./times.js";
import * as words from "./words.js";

bind($("alert-filters"), "page");

export async function load() {
  const wanted = Object.entries({ ...restore($("alert-filters")), ...tagged(), question_id: chosen().of });
  const [{ total, alerts, pager }, learned, tags] = await Promise.all([
    paged({ of: "alerts", size: 25 }, "alerts", Object.fromEntries(wanted.filter(([, value]) => value))),
    get("learned"),
    commonestTags(),
  ]);
  const draw = () => {
    document.title = "Alerts · hullwatch";
    show($("alert-count"), words.number(total));
    show($("alert-record"), kindTable([...learned.kinds, ...learned.numeric_kinds.filter(({ share }) => share != null)]));
    show(
      $("alert-list"),
      chosen().of && h("p.lead", "Of one question only. ", h("a.link", { href: "#view=alerts" }, "See every question’s")),
      total ? alertTable(alerts, { titled: true }) : h("p.empty", "No alert matches."),
      h("div.foot", pager),
    );
  };
  return { name: "alerts", draw, tags };
}

/** Keep nothing out of sight, where it would outlast an erasure. */
export function leave() {
  show($("alert-list"));
}

function kindTable(kinds) {
  const columns = [["Kind"], ["On questions", "number"], ["Right", "number"], ["Average said", "number"]];
  const rows = kinds.map(({ kind, numeric, share, track_record: { resolved, right, expected } }) => [
    ...[`${kind} ${numeric}`, [words.KINDS[kind], numeric && " at a threshold"], words.percent(share)],
    resolved ? `${words.number(right)} of ${words.number(resolved)} (${words.percent(right / resolved)})` : "–",
    words.percent(expected),
  ]);
  return [
    table("kinds", columns, rows),
    h("p.quiet.small", "The share is of the questions with a large enough crowd. A resolved question counts once for each kind, by its first. A kind adds something if it is right more often than the average said."),
  ];
}

export function alertTable(episodes, { titled = false } = {}) {
  const columns = [
    ...(titled ? [["Question", "title"]] : []),
    ...[["Opened", "opened"], ["Kind", "level"], ["For", "name"], ["Consensus then", "number"], ["Ending", "ending"]],
  ];
  const rows = episodes.map((episode) => {
    const { alert_id: id, ts, probability } = episode.opened;
    const link = h("a.clamped", { href: words.linkTo(episode.question) }, theirs(words.titleOf(episode.question)));
    return [
      ...[id, ...(titled ? [link] : []), moment(ts), alertBadge(episode.opened)],
      [h("span.narrow.quiet", "For "), theirs(words.outcomeOf(episode))],
      [h("span.narrow.quiet", "Consensus then "), words.percent(probability)],
      words.fate(episode),
    ];
  });
  return table("alerts", columns, rows);
}
