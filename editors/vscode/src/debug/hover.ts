import * as vscode from "vscode";

import { expressionAt } from "./expressions";

/** Makes a hover show `tile[y][x]` and `v.xy`, where VS Code would stop at a bracket. */
export const hoverExpressions: vscode.EvaluatableExpressionProvider = {
  provideEvaluatableExpression(document, position) {
    const range = expressionRange(document, position);
    return range && new vscode.EvaluatableExpression(range);
  },
};

export function expressionRange(
  document: vscode.TextDocument,
  { line, character }: vscode.Position,
): vscode.Range | undefined {
  const found = expressionAt(document.lineAt(line).text, character);
  return found && new vscode.Range(line, found[0], line, found[1]);
}
