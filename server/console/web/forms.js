// Dialogs and their fields.

/** @import * as v1 from "detent/v1" */
/** @import { Attributes, Child } from "./dom.js" */
import { call, may, messageOf } from "./api.js";
import { byId, h } from "./dom.js";
import { reload } from "./route.js";
import * as time from "./time.js";
import { button, icon, select } from "./widgets.js";

/**
 * `value` throws if what was typed makes none.
 * @template T
 * @typedef {{element: HTMLElement, value: () => T}} Field
 */

/**
 * A field that is left alone gives back `stored` itself, which its control may not hold exactly.
 * @template T
 * @param {string} label
 * @param {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} control
 * @param {T} stored
 * @param {(text: string) => T} parse
 * @returns {Field<T>}
 */
function field(label, control, stored, parse) {
  const untouched = control.value;
  control.setAttribute("aria-label", label);
  const value = () => {
    try {
      return control.value === untouched ? stored : parse(control.value);
    } catch (error) {
      throw new Error(`${label}: ${messageOf(error)}`);
    }
  };
  return { element: h("label", { class: "field" }, h("span", {}, label), control), value };
}

/** @type {(value: string | number | undefined, attributes: Attributes) => HTMLInputElement} */
const input = (value, attributes) =>
  h("input", {
    value,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    ...attributes,
  });

/** @type {(label: string, stored?: string, attributes?: Attributes) => Field<string>} */
export const textField = (label, stored = "", attributes = {}) =>
  field(label, input(stored, attributes), stored, (text) => text.trim());

/** @type {(label: string, stored?: number, attributes?: Attributes) => Field<number | undefined>} */
export const numberField = (label, stored, attributes = {}) =>
  field(label, input(stored, { type: "number", min: 0, ...attributes }), stored, (text) =>
    text ? Number(text) : undefined,
  );

/** @type {(label: string, stored?: string, attributes?: Attributes) => Field<string | undefined>} */
export const durationField = (label, stored, attributes = {}) =>
  field(label, input(stored && time.inUnits(time.span(stored)), attributes), stored, (text) =>
    text.trim() ? time.toDuration(time.parseSpan(text)) : undefined,
  );

/** @type {(label: string, stored?: string, attributes?: Attributes) => Field<string | undefined>} */
export function instantField(label, stored, attributes = {}) {
  const shown = stored && time.toLocalInput(time.instant(stored));
  const control = input(shown, { type: "datetime-local", step: 1, ...attributes });
  return field(`${label} (${time.zone})`, control, stored, (text) =>
    text ? time.toTimestamp(time.fromLocalInput(text)) : undefined,
  );
}

/**
 * @template {string} T
 * @param {string} label
 * @param {Partial<Record<T, string>>} options
 * @param {T} stored
 * @returns {Field<T>}
 */
export function selectField(label, options, stored) {
  const entries = /** @type {[string, string][]} */ (Object.entries(options));
  return field(label, select(entries, stored, {}), stored, (text) => /** @type {T} */ (text));
}

/** @type {(label: string, checked?: boolean) => Field<boolean>} */
export function checkField(label, checked) {
  const box = h("input", { type: "checkbox", checked });
  return { element: h("label", { class: "check" }, box, label), value: () => box.checked };
}

/** @type {(label: string, stored?: Record<string, string>) => Field<Record<string, string>>} */
export function dataField(label, stored = {}) {
  /** @type {Set<Field<string>[]>} */
  const entries = new Set();
  const list = h("div");
  const add = (key = "", value = "") => {
    /** @type {(label: string, text: string) => Field<string>} */
    const cell = (label, text) => field(label, h("textarea", { rows: 1 }, text), text, String);
    const entry = [cell("Key", key), cell("Value", value)];
    const remove = () => entries.delete(entry) && row.remove();
    const removal = button(icon("cross"), remove, { "aria-label": "Remove entry" });
    const row = h("div", { class: "entry" }, ...entry.map((part) => part.element), removal);
    entries.add(entry);
    list.append(row);
    return row;
  };
  for (const key of Object.keys(stored).sort()) add(key, stored[key]);
  const value = () => {
    const pairs = [...entries].map((entry) => entry.map((part) => part.value()));
    const filled = pairs.filter((pair) => pair.some(Boolean));
    const data = Object.fromEntries(filled);
    if (Object.keys(data).length < filled.length)
      throw new Error(`${label}: a key is there twice.`);
    return data;
  };
  const more = button([icon("plus"), "Add entry"], () => add().querySelector("textarea")?.focus());
  return { element: h("fieldset", {}, h("legend", {}, label), list, more), value };
}

/**
 * Fields side by side, where there is room.
 * @param {{element: HTMLElement}[]} fields
 */
export const row = (...fields) => h("div", { class: "row" }, ...fields.map((one) => one.element));

/** @type {(summary: string, ...content: Child[]) => HTMLElement} */
export const folded = (summary, ...content) =>
  h("details", {}, h("summary", {}, summary), ...content);

/**
 * Shows what `describe` makes of the fields in `source`, as they change.
 * @param {HTMLElement} source
 * @param {() => Promise<Child>} describe
 */
export function livePreview(source, describe) {
  const output = h("div", { class: "preview", "aria-live": "polite" });
  let latest = 0;
  const update = () => {
    clearTimeout(latest);
    const mine = setTimeout(async () => {
      const content = await describe().catch((error) =>
        h("p", { class: "fault" }, messageOf(error)),
      );
      if (mine === latest) output.replaceChildren(h("div", {}, content));
    }, 120);
    latest = mine;
  };
  source.addEventListener("input", update);
  update();
  return output;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 5000);
}

/** @type {(title: Child, ...content: Child[]) => HTMLDialogElement} */
export function openDialog(title, ...content) {
  const dialog = h(
    "dialog",
    { "aria-labelledby": "dialog-title" },
    h("h2", { id: "dialog-title" }, title),
    ...content,
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @type {(title: Child, ...content: Child[]) => void} */
export function inform(title, ...content) {
  const close = button("Close", () => dialog.close());
  const dialog = openDialog(title, ...content, h("footer", {}, close));
}

/**
 * @template {v1.Method} M
 * @typedef {object} Form
 * @property {Child} title
 * @property {Child} content
 * @property {string} verb The label of the button that makes the call.
 * @property {boolean} [destructive]
 * @property {() => v1.Request<M>} request
 * @property {(answer: v1.Response<M>) => string} done Says what has happened.
 */

/**
 * @template {v1.Method} M
 * @param {M} method
 * @param {Form<M>} form
 */
function openForm(method, { title, content, verb, destructive, request, done }) {
  const fault = h("p", { class: "fault", role: "alert" });
  const submit = h("button", { type: "submit", class: destructive ? "danger" : "primary" }, verb);
  // Sending the same request again, after a lost answer, must not do it twice.
  let sent = { json: "", requestId: "" };
  /** @param {Event} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const body = request();
      const json = JSON.stringify(body);
      if (json !== sent.json) {
        sent = { json, requestId: crypto.getRandomValues(new Uint32Array(4)).join("-") };
      }
      const answer = await call(method, { ...body, requestId: sent.requestId });
      dialog.close();
      toast(done(answer));
      reload();
    } catch (error) {
      fault.textContent = messageOf(error);
      submit.disabled = false;
      submit.focus();
    }
  };
  const back = button("Go back", () => dialog.close());
  const footer = h("footer", {}, fault, back, submit);
  const dialog = openDialog(title, h("form", { onsubmit }, content, footer));
}

/**
 * A button that opens a form for a call, or nothing if the caller may not make it.
 * @template {v1.Method} M
 * @param {M} method
 * @param {Child} label
 * @param {() => Form<M> | Promise<Form<M>>} makeForm
 * @param {Attributes} attributes
 */
export function action(method, label, makeForm, attributes = {}) {
  const open = async () => {
    try {
      const form = await makeForm();
      if (!document.querySelector("dialog[open]")) openForm(method, form);
    } catch (error) {
      toast(messageOf(error));
    }
  };
  return may(method) && button(label, open, { "data-key": method, ...attributes });
}
