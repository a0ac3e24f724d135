import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", ".venv/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
  { files: ["bench/**", "tests/**", "*.js"], languageOptions: { globals: globals.node } },
  {
    // Scripts that Chrome evaluates, not modules: their top-level names are used from Rust and from each other.
    // tsc checks that every name exists.
    files: ["browser/src/**", "dispatcher/src/**", "src/**", "worker/src/**"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];
