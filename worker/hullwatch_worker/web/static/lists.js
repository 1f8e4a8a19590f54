// Lists that come a page at a time, and the reader's place in them.

import { choose, chosen } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { number } from "./words.js";

const MOST_PAGES = 1e6;

let turned = null; // the section whose page has been turned, and the address of that page
const places = new Map(); // by address: where the reader was when they followed a link from it

/** Fetch the page that the address gives as `name`. A list can shrink under its reader, who then gets its last page. */
export async function paged({ name = "page", of, size }, path, query) {
  const fetchPage = async (page) => {
    const reply = await get(path, { ...query, offset: (page - 1) * size, limit: size });
    const last = Math.max(Math.ceil(reply.total / size), 1);
    return page > last ? fetchPage(last) : { ...reply, pager: last > 1 && pager(page, last, reply.total) };
  };
  const button = (words, page, off) =>
    h("button", { type: "button", "data-turn": name, "data-page": page, "aria-disabled": off && "true" }, words);
  const pager = (page, last, total) =>
    h(
      "nav.pager",
      { "aria-label": `Pages of ${of}` },
      h("span.quiet", `${number((page - 1) * size + 1)}–${number(Math.min(page * size, total))} of ${number(total)}`),
      button("Previous", page - 1, page === 1),
      button("Next", page + 1, page === last),
    );
  return fetchPage(Math.min(Math.max(parseInt(chosen()[name]) || 1, 1), MOST_PAGES));
}

addEventListener("click", ({ target }) => {
  const [link, section] = [target.closest("main a"), target.closest("section")];
  if (link && section) places.set(location.hash || "#/", { hash: link.hash, section, top: scrollY });
  const { turn, page } = target.dataset;
  if (!turn || target.hasAttribute("aria-disabled")) return;
  choose({ [turn]: page > 1 ? page : "" });
  turned = { section, address: location.hash };
});

/** After a draw, put the focus and the window where the reader will go on from. */
export function placeReader(arriving) {
  const place = arriving && places.get(location.hash || "#/");
  if (place) {
    [...place.section.querySelectorAll("a")].find((link) => link.hash === place.hash)?.focus({ preventScroll: true });
    scrollTo(0, place.top);
  } else if (arriving) {
    scrollTo(0, 0);
  } else if (turned?.address === location.hash) {
    const first = turned.section.querySelector(":is(.card, tbody) a, table");
    (first?.querySelector("a") ?? first)?.focus({ preventScroll: true });
    turned.section.scrollIntoView({ block: "start" });
  }
  if (arriving) places.delete(location.hash || "#/");
  turned = null;
}
