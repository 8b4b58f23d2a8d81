import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

// Node's globals that the tests use. Source is checked against Node's types instead.
const globals = ["AbortController", "AbortSignal", "Buffer", "performance", "process"];

export default defineConfig(
  { ignores: ["dist", "src/gen"] },
  js.configs.recommended,
  { languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) } },
  {
    files: ["src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
  },
);
