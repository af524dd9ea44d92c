// Fields, refusals and confirmations, which every form shares.

import { toProblem } from "./api.js";
import { h, patch } from "./dom.js";
import { words } from "./language.js";
import { sentence } from "./reasons.js";

/** @import { Attributes, Child } from "./dom.js" */
/** @import { Reason } from "./reasons.js" */
/** @import { Warned, WarnedOnce } from "./replies.js" */
/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

let lastId = 0;

/** For a label, a hint or a list to point at its element. */
export function uniqueId() {
  return `part-${++lastId}`;
}

/** @param {Attributes} attributes */
export function textInput(attributes) {
  return h("input", { class: "mono", autocomplete: "off", autocapitalize: "off", spellcheck: "false", maxlength: 2048, ...attributes });
}

/** @param {Attributes} attributes */
export function numberInput(attributes) {
  return textInput({ inputmode: "numeric", pattern: "\\s*\\d{1,20}\\s*", title: words.form.wholeNumber, ...attributes });
}

/**
 * A control with its label, and a hint that a screen reader reads after it.
 * @param {string} label
 * @param {Control} control
 * @param {Child} [hint]
 */
export function field(label, control, hint) {
  const note = hint ? h("small", { id: uniqueId() }, hint) : undefined;
  control.id = uniqueId();
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div", { class: "field" }, h("label", { for: control.id }, label), control, note);
}

/**
 * What the form calls a definition's key, or one of the key's choices.
 * @param {string} key
 * @param {string} [value]
 * @returns {string | undefined}
 */
export function labelOf(key, value) {
  const { keys, choices } = words.definition;
  const name = key === "source" ? "source.type" : key;
  if (value === undefined) return Object.hasOwn(keys, name) ? keys[name][0] : undefined;
  return Object.hasOwn(choices, name) && Object.hasOwn(choices[name], value) ? choices[name][value] : undefined;
}

/**
 * The server's reason, in the page's language and the form's words.
 * @param {Reason | string} reason
 */
export function say(reason) {
  // The server begins in lower case, so that a command can put "error:" in front.
  return sentence(reason, labelOf).replace(/^(?!fahao)[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
}

/** @param {unknown} error */
export function explainError(error) {
  const { isUnanswered, reason } = toProblem(error);
  return isUnanswered ? words.form.noAnswer : say(reason);
}

/** @param {Child[]} children */
export function failure(...children) {
  return h("p", { class: "failure", role: "alert" }, ...children);
}

/** @param {Child[]} children */
export function success(...children) {
  return h("p", { class: "success" }, ...children);
}

/** @param {Warned} answer */
export function warningsOf(answer) {
  return (answer.warning_reasons ?? answer.warnings ?? []).map((reason) => h("p", { class: "warning" }, say(reason)));
}

/** @param {WarnedOnce} answer */
export function warningOf({ warning, warning_reason }) {
  return !!warning && h("p", { class: "warning" }, say(warning_reason ?? warning));
}

/**
 * A form's `submit` listener. It runs `action` once at a time, and shows its failure in `outcome`.
 * @param {HTMLElement} outcome
 * @param {() => Promise<unknown>} action
 * @returns {(event: Event) => Promise<void>}
 */
export function submitting(outcome, action) {
  return async (event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.currentTarget);
    // Disabling the button would take the keyboard's focus from it.
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    patch(outcome);
    await action().catch((error) => patch(outcome, failure(explainError(error))));
    form.ariaBusy = null;
  };
}

/**
 * Asks before something that cannot be undone. Escape, Cancel and leaving the page all answer no.
 * @param {{ title: string, action: string, danger?: boolean, typed?: string }} options `typed` must be typed first.
 * @param {Child[]} children
 * @returns {Promise<boolean>}
 */
export function confirmed({ title, action, danger, typed }, ...children) {
  const heading = h("h2", { id: uniqueId() }, title);
  const yes = h("button", { class: danger ? "primary danger" : "primary", disabled: !!typed }, action);
  const proof = typed ? textInput({ autofocus: true, input: () => (yes.disabled = proof?.value !== typed) }) : undefined;
  const no = h("button", { type: "button", autofocus: !typed, click: () => dialog.close() }, words.form.cancel);
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { class: "card", "aria-labelledby": heading.id },
    h("form", { class: "stack", submit: (event) => (event.preventDefault(), dialog.close("yes")) },
      heading,
      ...children,
      proof && field(words.form.typeName(typed ?? ""), proof),
      h("div", { class: "actions" }, no, yes)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => (dialog.remove(), resolve(dialog.returnValue === "yes"))));
}
