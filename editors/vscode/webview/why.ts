// The page that answers "Who wrote this?" and "Why?". Each step links to its place.

import { formatId } from "../src/shared/ids";
import type { Question, State, Subjects } from "../src/shared/messages";
import type { Place, Step } from "../src/shared/protocol";
import { button, defaultFocus, el, fill } from "./dom";
import { act, listen, request } from "./extension";
import { Latest } from "./latest";
import { Notice, whyIdle } from "./notice";

let state: State = { status: "ended" };

const notice = new Notice();
const asker = new Latest(notice.fail);
const heading = el("div", { className: "facts" });
const answer = el("section", { className: "answer" });
const passFocusOn = defaultFocus(() =>
  answer.querySelector<HTMLElement>(".place")?.focus({ preventScroll: true }),
);

answer.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const links = [...answer.querySelectorAll<HTMLElement>(".place")];
  if (step === undefined) return;
  event.preventDefault();
  links[links.findIndex((link) => link === document.activeElement) + step]?.focus();
};
document.body.className = "why";
document.body.append(el("header", {}, heading), notice.element, answer);

listen<Subjects["why"]>({
  // The answer stays while the user walks along its steps, but its names now mean other values.
  onState(next) {
    state = next;
    for (const it of document.querySelectorAll<HTMLButtonElement>(".again")) {
      Object.assign(it, { disabled: true, title: "The debugger has moved since this was asked" });
    }
  },
  onShow: (question) => ask(question, []),
});

function ask(question: Question, follow: string[]): void {
  const { kind } = question;
  const code = el("code", {}, question.name);
  const words =
    kind === "who" ? ["Who wrote ", code, "?"] : ["Why does ", code, " have this value?"];
  const askWhy = button("Why?", () => ask({ ...question, kind: "why" }, []), "link again");
  fill(heading, el("h1", {}, ...words), kind === "who" && askWhy);
  fill(answer);
  if (!state.position?.launch) return notice.say(whyIdle(state));
  notice.say("Replaying…");
  asker.run(async () => {
    const parts = await (kind === "who" ? who(question) : why(question, follow));
    if (!code.isConnected) return;
    notice.say("");
    fill(answer, ...parts);
    passFocusOn();
  });
}

async function who({ memory }: Question) {
  const { text, place } = await request("who", memory);
  return [el("p", {}, text.trim()), place && link(place)];
}

async function why(question: Question, follow: string[]) {
  const { steps, gaps } = await request("why", { ...question.memory, follow });
  const instead = (name: string) => {
    const again = button(name, () => ask(question, [...follow, name]), "link again");
    return Object.assign(again, { title: `Follow ${name} instead` });
  };
  const row = ({ expression, value, note, place, others = [] }: Step) =>
    el(
      "li",
      {},
      el("code", {}, `${expression} = `, el("b", {}, value)),
      el("span", {}, place && link(place)),
      el(
        "span",
        { className: "note" },
        note,
        others.length > 0 && (note ? "; others:" : "others:"),
        ...others.map(instead),
      ),
    );
  return [
    el("ol", {}, ...steps.map(row)),
    ...gaps.map((gap) => el("p", { className: "gap" }, gap)),
  ];
}

function link(place: Place): HTMLElement {
  const { launch, kernel, workItem, file, line } = place;
  const dimensions = workItem ? Math.max(workItem.findLastIndex(Boolean) + 1, 1) : 0;
  const parts = [
    `${file.split(/[\\/]/).at(-1) ?? file}:${line}`,
    workItem ? `${kernel} ${formatId(workItem, dimensions)}` : kernel,
    `launch ${launch}`,
  ];
  // Once the session is over, the line can still be shown.
  const go = () => (state.position ? act("goTo", place) : act("open", { file, line }));
  return Object.assign(button(parts.join(" · "), go, "link place"), { title: "Debug here" });
}
