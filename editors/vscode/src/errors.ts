import * as vscode from "vscode";

import { MissingClstep, offerInstallation } from "./executable";
import { messageOf } from "./shared/words";

/** Does something that the user asked for, and tells them if it fails. */
export async function showingErrors<T>(action: () => T | PromiseLike<T>): Promise<T | undefined> {
  try {
    return await action();
  } catch (error) {
    if (error instanceof MissingClstep) void offerInstallation(error);
    else void vscode.window.showErrorMessage(withoutLinks(messageOf(error)));
    return undefined;
  }
}

/** A notification would make a link of `[text](target)`, and errors quote the user's text. */
function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}
