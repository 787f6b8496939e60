// The view is the address after its #. Nothing else remembers a choice, so links, reload and Back all work.

const current = () => new URLSearchParams(location.hash.slice(1));
let onChange = () => {};

function addressWith(changes) {
  const parameters = current();
  for (const [name, value] of Object.entries(changes)) {
    parameters.delete(name);
    if (Array.isArray(value)) for (const one of value.length ? value : [""]) parameters.append(name, one);
    else if (value !== null && value !== false && value !== "") parameters.set(name, value);
  }
  return `#${parameters}`;
}

export const view = {
  get: (name) => current().get(name),

  number(name, usual) {
    const value = Number.parseFloat(current().get(name));
    return Number.isFinite(value) ? value : usual;
  },

  /** Return null where the address leaves the choice to the page. An empty list is a choice. */
  list: (name) => (current().has(name) ? current().getAll(name).filter(Boolean) : null),

  /** A change to null, false or "" takes the name out of the address. */
  href: addressWith,

  /** Change the view, as a step that Back undoes. */
  go(changes) {
    history.pushState(null, "", addressWith(changes));
    onChange();
  },

  /** Change the view with no such step, as for each letter typed. */
  adjust(changes) {
    history.replaceState(null, "", addressWith(changes));
    onChange();
  },

  follow(listener) {
    onChange = listener;
    addEventListener("popstate", listener);
  },
};
