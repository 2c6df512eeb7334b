// The page that shows an expression for each work-item of the group or the launch.

import { idAt, type Box } from "../src/shared/ids";
import type { State, Subjects } from "../src/shared/messages";
import { defaultFocus, el, field, Switch } from "./dom";
import { act, listen, request } from "./extension";
import { boxAround, gridSource } from "./gridSource";
import { Latest } from "./latest";
import { Notice, whyIdle } from "./notice";
import { Viewer } from "./viewer/viewer";

let state: State = { status: "ended" };
let expression = "";
let whole: Box | undefined;

const notice = new Notice();
const refresher = new Latest(fail);
const input = field("An expression, such as sum, or v.x if isnan(v.y)", show);
const scope = new Switch({ group: "Group", launch: "Launch" }, "group", () =>
  refresher.run(refresh),
);
const viewer = new Viewer({
  onError: fail,
  onChoose(index, cell) {
    if (!whole || !state.position) return;
    const { file, line } = state.position;
    const sameLine = cell.mark !== "absent" && file && line ? { file, line } : {};
    act("goTo", { workItem: idAt(whole, index), ...sameLine });
  },
});
const takeFocus = () => (expression && !viewer.element.hidden ? viewer : input).focus();
defaultFocus(takeFocus);

input.className = "expression";
const switches = el("div", { className: "bar" }, scope.element, viewer.mode.element);
document.body.append(el("header", {}, input, switches), notice.element, viewer.element);

listen<Subjects["grid"]>({
  onState(next) {
    state = next;
    refresher.run(refresh);
  },
  onShow(subject) {
    if (subject.expression && subject.expression !== expression) show(subject.expression);
    else takeFocus();
  },
});

function show(text: string): void {
  expression = input.value = text;
  act("title", text ? `Grid: ${text}` : "Grid");
  refresher.run(async () => {
    await refresh();
    if (document.hasFocus()) takeFocus();
  });
}

async function refresh(): Promise<void> {
  const asked = state;
  const { launch, workItem = null } = state.position ?? {};
  if (!expression) {
    notice.say("Type an expression in OpenCL C to see its value in each work-item.");
    return viewer.hide();
  }
  viewer.show(undefined);
  if (!launch) return notice.say(whyIdle(state));

  const [value = "", condition] = expression.split(/\s+if\b\s*/);
  const question = { expression: value, condition, scope: scope.value };
  const ask = (box?: Box) => request("grid", { ...question, ...box });
  const all = { origin: launch.offset, size: launch.global };
  const first = await ask(
    scope.value === "launch" ? boxAround(workItem ?? all.origin, all) : undefined,
  );
  if (state !== asked) return;
  whole = first.whole;
  const source = gridSource(first, question.expression, launch, workItem, ask);
  notice.say(first.note ?? "");
  viewer.show(source);
  viewer.select(source.present ?? 0);
}

function fail(error: unknown): void {
  // A request fails when the launch runs on, and the next stop asks again.
  if (!state.position) return;
  notice.fail(error);
  viewer.hide();
}
