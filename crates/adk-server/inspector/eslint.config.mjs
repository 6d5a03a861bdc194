import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  { ignores: ["vendor"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      curly: ["error", "multi-line"],
      eqeqeq: "error",
      "no-eval": "error",
      "no-restricted-properties": ["error", ...markup.map((property) => ({ property }))],
      "no-restricted-syntax": ["error", "Identifier[name=dangerouslySetInnerHTML]"],
      "prefer-const": "error",
    },
  },
];
