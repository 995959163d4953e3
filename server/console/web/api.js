// Calls to the node, typed by the protos.

/** @import * as v1 from "detent/v1" */
import { namespace } from "./route.js";

export class ApiError extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  const text = error instanceof Error ? error.message : String(error);
  // A message that begins with a field's name keeps its spelling.
  return /^\S+:/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

// The token stays in this tab, and is sent only in a header.
export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  /** @param {string} value */
  set: (value) => sessionStorage.setItem("token", value),
};

/**
 * @template {v1.Method} M
 * @param {M} method
 * @param {v1.Request<M>} request
 * @returns {Promise<v1.Response<M>>}
 */
export async function call(method, request) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (token.get()) headers.set("Authorization", `Bearer ${token.get()}`);
  const response = await fetch(`detent.v1.Scheduler/${method}`, {
    method: "POST",
    headers,
    body: JSON.stringify({ namespace: namespace(), ...request }),
    signal: AbortSignal.timeout(15_000),
  }).catch(() => {
    throw new ApiError("UNAVAILABLE", "The node does not answer.");
  });
  const answer = await response.json().catch(() => {
    throw new ApiError("UNAVAILABLE", `The node's answer (HTTP ${response.status}) is not JSON.`);
  });
  if (!response.ok) throw new ApiError(answer.code, answer.message);
  return answer;
}

/**
 * Reads one page of a list. A search may pass many rows that do not match, so it goes on past a few
 * empty pages.
 * @template {{nextPageToken?: string}} Page
 * @param {string | undefined} pageToken
 * @param {(pageToken?: string) => Promise<Page>} read
 * @param {(page: Page) => unknown} hasItems
 */
export async function readPage(pageToken, read, hasItems) {
  let page = await read(pageToken);
  for (let more = 2; more > 0 && !hasItems(page) && page.nextPageToken; --more) {
    page = await read(page.nextPageToken);
  }
  return page;
}

/** @type {v1.GetCallerResponseJson} */
export let caller = {};

export async function identify() {
  caller = await call("GetCaller", {});
}

/** @param {v1.Method} method */
export const may = (method) => caller.methods?.includes(method) ?? false;
