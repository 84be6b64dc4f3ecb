// The repository has no node_modules: these packages lie beside the ESLint that scripts/tool installs.
const load = require("node:module").createRequire(require("node:fs").realpathSync(process.argv[1]));

module.exports = [load("@eslint/js").configs.recommended, { languageOptions: { globals: load("globals").browser } }];
