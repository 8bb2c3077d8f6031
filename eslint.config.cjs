const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  { ignores: ["target/", "**/web/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
