import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": ["error", { destructuring: "all" }] } },
  { files: ["internal/**"], languageOptions: { globals: globals.browser } },
  // These run in Node, and hand functions to the page.
  { files: ["e2e/**", "bench/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
