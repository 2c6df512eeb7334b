// A page's line to the extension.

import type { Actions, State, ToExtension, ToPage } from "../src/shared/messages";
import type { Requests } from "../src/shared/protocol";

declare function acquireVsCodeApi(): { postMessage(message: ToExtension): void };

const api = acquireVsCodeApi();
const pending = new Map<number, { resolve(body: unknown): void; reject(error: Error): void }>();
let lastId = 0;

export function request<Name extends keyof Requests>(
  name: Name,
  args: Requests[Name][0],
): Promise<Requests[Name][1]> {
  return new Promise((resolve, reject) => {
    pending.set(++lastId, { resolve, reject });
    api.postMessage({ type: "request", id: lastId, name, args });
  });
}

export function act<Name extends keyof Actions>(type: Name, value: Actions[Name]): void {
  api.postMessage({ type, value } as ToExtension);
}

interface Page<Subject> {
  onState(state: State): void;
  onShow(subject: Subject): void;
}

/** Starts the page. It is told the state before its first subject. */
export function listen<Subject>(page: Page<Subject>): void {
  addEventListener("message", ({ data }: MessageEvent<ToPage<Subject>>) => {
    switch (data.type) {
      case "state":
        return page.onState(data.state);
      case "show":
        return page.onShow(data.subject);
      case "reply":
        if (data.error === undefined) pending.get(data.id)?.resolve(data.body);
        else pending.get(data.id)?.reject(new Error(data.error));
        pending.delete(data.id);
    }
  });
  api.postMessage({ type: "ready" });
}
