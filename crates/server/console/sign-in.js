import * as api from "./api.js";
import { h, patch } from "./dom.js";
import { words } from "./language.js";
import { failure } from "./parts.js";

/**
 * @param {import("./cluster.js").Cluster} cluster
 * @returns {import("./parts.js").Page}
 */
export function signInPage(cluster) {
  const { token } = words;
  const secret = h("input", { type: "password", required: true, maxlength: 1024, autocomplete: "current-password", autofocus: true });
  const outcome = h("div", {}, !!api.token.get() && failure(token.wrong));

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    const text = secret.value.trim();
    const answer = await api.status(text).catch(api.toProblem);
    // A token that may not monitor is still good for decoding or creating.
    if (!(answer instanceof api.Problem) || answer.status === 403) return cluster.useToken(text);
    patch(outcome, failure(answer.status === 401 ? token.wrong : answer.message));
    secret.select();
  }

  const element = h("form", { class: "card stack sign-in", submit },
    h("div", {}, h("h1", {}, token.title), h("p", { class: "muted" }, token.help)),
    h("label", {}, token.secret, secret),
    outcome,
    h("button", { class: "primary" }, token.submit));
  return { title: token.submit, element };
}
