import type { State } from "../src/shared/messages";
import { messageOf } from "../src/shared/words";
import { el } from "./dom";

/** The line that says why a page shows no values, or old ones. */
export class Notice {
  readonly element = el("p", { className: "notice", role: "status" });

  say(text: string): void {
    this.element.className = "notice";
    this.element.textContent = text;
  }

  readonly fail = (error: unknown): void => {
    this.say(messageOf(error));
    this.element.classList.add("error");
  };
}

/** Why nothing can be asked of a session that is not stopped in a launch. */
export function whyIdle({ status }: State): string {
  return {
    running: "Running…",
    ended: "The session has ended. Start another with F5.",
    stopped: "The program is between launches.",
  }[status];
}
