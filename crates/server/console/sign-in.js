import * as api from "./api.js";
import { h, patch } from "./dom.js";
import { explainError, failure, field, submitting } from "./forms.js";
import { words } from "./language.js";

/** @type {import("./parts.js").PageMaker} */
export function signInPage(cluster) {
  const { token } = words;
  const secret = h("input", { type: "password", required: true, maxlength: 1024, autocomplete: "current-password", autofocus: true });
  const outcome = h("div", { class: "outcome" }, !!api.token.get() && failure(token.wrong));

  async function signIn() {
    const text = secret.value.trim();
    const answer = await api.caller(text).catch(api.toProblem);
    if (!(answer instanceof api.Problem)) return void cluster.useToken(text);
    patch(outcome, failure(answer.status === 401 ? token.wrong : explainError(answer)));
    secret.select();
  }

  const element = h("form", { class: "card stack sign-in", submit: submitting(outcome, signIn) },
    h("div", {}, h("h1", {}, token.title), h("p", { class: "muted" }, token.help)),
    field(token.secret, secret),
    outcome,
    h("button", { class: "primary" }, token.submit));
  return { title: token.submit, element };
}
