// Every pool of the whole crowd, and of each published group beside it.

import { h, theirs } from "./dom.js";
import { labelled, section, table } from "./parts.js";
import { POOLS, number } from "./words.js";

/** `everyone` has the whole crowd's own `pools`. `cell(numbers)` words one pool, and `picture(group)` draws a row. */
export function groups(question, everyone, { lead, pools, cell, picture }) {
  const extra = Object.keys(question.pools ?? {}).filter((name) => !pools.includes(name));
  const names = [...pools.map((pool) => POOLS[pool]), ...extra.map(poolName)];
  const row = (id, name, group) => {
    const numbers = [...pools.map((pool) => group[pool]), ...extra.map((pool) => group.pools?.[pool])];
    return [
      id,
      h("div", name, group.withheld && h("span.badge", "Withheld")),
      labelled("Forecasters", group.withheld && !group.forecasters ? "–" : number(group.forecasters)),
      ...numbers.map((one, i) => labelled(theirs(names[i]), one ? cell(one) : "–")),
      group.average && picture(group),
    ];
  };
  const parts = Object.entries(question.by_group ?? {});
  const rows = [
    row("all", "Everyone", { ...everyone, hull: null, forecasters: question.forecasters, pools: question.pools }),
    ...parts.map(([name, group]) => row(`group ${name}`, theirs(name), group)),
  ];
  const columns = [
    ...[["Crowd", "name"], ["Forecasters", "number"], ...names.map((name) => [theirs(name), "number"])],
    [h("span.unseen", "Picture"), "picture"],
  ];
  const scrolling = h("div.scrolls", { tabindex: extra.length > 3 && 0 }, table("outcomes.groups", columns, rows));
  return section(parts.length ? "Groups and pools" : "Pools", null, h("p.lead", lead), scrolling);
}

/** A user's own pool is named by its function. */
const poolName = (name) => (name.includes(":") ? name.split(":")[1] : name[0].toUpperCase() + name.slice(1));
