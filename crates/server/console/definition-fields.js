// A field for each key of a definition, for the forms that create and edit.

import { h } from "./dom.js";
import { field, labelOf, textInput, uniqueId } from "./forms.js";
import { applies } from "./keys.js";
import { words } from "./language.js";

/** @import { Key, Values } from "./keys.js" */

/** @param {Key} key */
function controlFor({ key: name, choices, type, fallback, example }) {
  if (choices) return h("select", { name }, ...choices.map((value) => h("option", { value }, labelOf(name, value) ?? value)));
  const placeholder = fallback ?? words.form.example(example ?? "");
  if (type === "lines") return h("textarea", { name, placeholder, class: "mono", rows: 2, spellcheck: "false", autocapitalize: "off" });
  return textInput({ name, placeholder, inputmode: type === "integer" && "numeric" });
}

/** @param {Key} key */
function fieldFor(key) {
  const control = controlFor(key);
  const element = field(words.definition.keys[key.key][0], control, words.definition.keys[key.key][1]);
  element.classList.toggle("wide", !!key.wide);
  if (key.suggestions) {
    const list = h("datalist", { id: uniqueId() }, ...key.suggestions.map((value) => h("option", { value })));
    control.setAttribute("list", list.id);
    element.append(list);
  }
  return { key, control, element };
}

export class DefinitionFields {
  #fields;
  /** @type {Values} */
  #values = {};

  /** @param {Key[]} keys */
  constructor(keys) {
    this.#fields = keys.map(fieldFor);
  }

  /** @param {(key: Key) => boolean} [isWanted] */
  elements(isWanted = () => true) {
    return this.#fields.filter(({ key }) => isWanted(key)).map(({ element }) => element);
  }

  /** @param {Values} values */
  write(values) {
    this.#values = { ...values };
    for (const { key, control } of this.#fields) control.value = values[key.key];
    this.read();
  }

  /** What is typed now. It also hides the fields that do not go with that. */
  read() {
    for (const { key, control } of this.#fields) this.#values[key.key] = control.value;
    for (const { key, element } of this.#fields) element.hidden = !applies(key, this.#values);
    return { ...this.#values };
  }

  /**
   * Marks the fields that the server found at fault, and no others.
   * @param {string[]} [keys]
   */
  blame(keys = []) {
    for (const { key, control } of this.#fields) control.ariaInvalid = keys.includes(key.key.split(".")[0]) ? "true" : null;
  }

  focusBlamed() {
    const blamed = this.#fields.find(({ control, element }) => control.ariaInvalid && !element.hidden)?.control;
    blamed?.closest("details")?.setAttribute("open", "");
    blamed?.focus();
  }
}
