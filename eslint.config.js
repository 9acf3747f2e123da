import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist", "editors/vscode/dist", "build", ".engine", "host/generated"] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    files: ["{host,agent,bench,editors,examples,page}/**/*.ts"],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // Rules that need types are slow, so these are only the ones that catch what the compiler lets through.
      "@typescript-eslint/await-thenable": "error",
      "@typescript-eslint/no-base-to-string": "error",
      "@typescript-eslint/no-floating-promises": "error",
      "@typescript-eslint/no-for-in-array": "error",
      "@typescript-eslint/no-misused-promises": ["error", { checksVoidReturn: false }],
      "@typescript-eslint/no-unsafe-call": "error",
      "@typescript-eslint/only-throw-error": "error",
      "@typescript-eslint/restrict-plus-operands": "error",
      "@typescript-eslint/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],

      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      // Importing a large CommonJS file has Node parse it twice.
      "@typescript-eslint/no-require-imports": ["error", { allowAsImport: true }],
      eqeqeq: "error",
    },
  },
);
