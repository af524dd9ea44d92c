// run.sh passes this from the repository's root, so paths start there.
import js from "@eslint/js";
import globals from "globals";

const CONSOLE = "crates/server/console/**";

export default [
  { ignores: ["**/target/", "**/.venv/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": ["error", { destructuring: "all" }] } },
  { ignores: [CONSOLE], languageOptions: { globals: globals.node } },
  { files: [CONSOLE, "tests/console/**"], languageOptions: { globals: globals.browser } },
  {
    files: [CONSOLE],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Use h() from dom.js." })),
      ],
    },
  },
];
