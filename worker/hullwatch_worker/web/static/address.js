// All that the reader has chosen is in the address, so that a view can be reloaded and shared.

export const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^#\/?/, "")));

/** The address of a view. Empty choices are left out. */
export const addressOf = (choices) =>
  `#${new URLSearchParams(Object.entries(choices).filter(([, value]) => value)).toString() || "/"}`;

/** Change some choices. Back returns to the old ones, unless they are replaced. */
export function choose(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressOf({ ...chosen(), ...changes }));
  dispatchEvent(new Event("hashchange"));
}

/** Put a form's fields in the address. A change to them returns these lists to their first pages. */
export function bind(form, ...pages) {
  form.addEventListener("input", ({ target }) => {
    const isDefault = target.selectedIndex === 0;
    const stillTyping = target.type === "search" && target.name in chosen();
    choose({ [target.name]: isDefault ? "" : target.value, ...Object.fromEntries(pages.map((page) => [page, ""])) }, { replace: stillTyping });
  });
}

/** Set a form's fields from the address, and return them. What a field cannot hold is dropped. */
export function restore(form) {
  for (const field of form.querySelectorAll("[name]")) {
    const value = chosen()[field.name] ?? "";
    if (field.options) field.selectedIndex = Math.max([...field.options].findIndex((one) => one.value === value), 0);
    else if (field.value !== value) field.value = value.slice(0, field.maxLength);
  }
  return Object.fromEntries(new FormData(form));
}
