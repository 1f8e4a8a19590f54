// The menu of tags in the header. The tag that is chosen filters every list.

import { bind, chosen, restore } from "./address.js";
import { get } from "./api.js";
import { $, h, show } from "./dom.js";
import { shortened } from "./words.js";

const MOST_OFFERED = 200;
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

bind($("tag-filter"), "page", "warnings", "leaders");

/** The chosen tag, as part of a query or an address. */
export const tagged = () => (chosen().tag ? { tag: chosen().tag } : {});

export const commonestTags = async () => (await get("tags", { limit: MOST_OFFERED })).tags.map(({ tag }) => tag);

/** Offer these and the chosen one. With no list, the menu goes. */
export function offerTags(common) {
  const names = common ? [...new Set([...common, chosen().tag])].filter(Boolean).sort(inOrder) : [];
  show($("tag"), h("option", { value: "" }, "Any tag"), names.map((name) => h("option", { value: name, "data-key": name }, shortened(name, 40))));
  restore($("tag-filter"));
  $("tag-filter").hidden = names.length === 0;
}
