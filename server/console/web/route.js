// All that a page shows follows from its URL: #/job?name=billing&ns=prod&tz=Asia/Tokyo

/** @typedef {Record<string, string | undefined>} Params */

/** @type {{hash: string, page: string, params: Params}} */
let parsed = { hash: "", page: "", params: {} };

export function route() {
  const { hash } = location;
  if (hash !== parsed.hash) {
    const [, page = "", query] = hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
    parsed = { hash, page, params: Object.fromEntries(new URLSearchParams(query)) };
  }
  return parsed;
}

export const namespace = () => route().params.ns || "default";

/**
 * A link that keeps the namespace and the time zone.
 * @param {string} page
 * @param {Params} params
 */
export function href(page, params = {}) {
  const { ns, tz } = route().params;
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries({ ns, tz, ...params })) {
    if (value) query.set(key, value);
  }
  return `#/${page}${query.size ? `?${query}` : ""}`;
}

/**
 * A link to the present page with other parameters, from the start of its list.
 * @param {Params} changes
 */
export const hrefWith = (changes) =>
  href(route().page, { ...route().params, page: undefined, ...changes });

/** @param {{name?: string, group?: string}} job */
export const jobHref = ({ name, group }) =>
  href("job", { name, group: group === "DEFAULT" ? undefined : group });

/** Reads the page's data again at once. */
export const reload = () => dispatchEvent(new Event("reload"));
