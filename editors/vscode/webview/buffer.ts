// The page that shows one buffer or image.

import type { State, Subjects } from "../src/shared/messages";
import type { Buffer, Launch } from "../src/shared/protocol";
import { bufferRange, bufferType, count } from "../src/shared/words";
import { bufferSource } from "./bufferSource";
import { button, el, field, fill } from "./dom";
import { act, listen, request } from "./extension";
import { Latest } from "./latest";
import { showMenu } from "./menu";
import { Notice, whyIdle } from "./notice";
import { sentence, Viewer } from "./viewer/viewer";

let state: State = { status: "ended" };
/** Its index is cleared once it has been gone to. */
let subject: Subjects["buffer"] | undefined;
let buffer: Buffer | undefined;

const notice = new Notice();
const refresher = new Latest(notice.fail);
const facts = el("div", { className: "facts" });
const index = field("Go to index", goTo);
const rowLength = field("Row length", draw);
const viewer = new Viewer({
  onError: (error) => state.position && notice.fail(error),
  onChoose(at, cell, point) {
    const expression = `${subject?.name ?? ""}[${at}]`;
    showMenu(point, sentence(expression, cell), {
      "Who wrote this?": () => act("ask", { kind: "who", expression }),
      "Why?": () => act("ask", { kind: "why", expression }),
      "Copy value": () => act("copy", cell.text),
    });
  },
});

index.className = rowLength.className = "short";
document.body.append(
  el("header", {}, facts, el("div", { className: "bar" }, index, rowLength, viewer.mode.element)),
  notice.element,
  viewer.element,
);

listen<Subjects["buffer"]>({
  onState(next) {
    state = next;
    refresher.run(refresh);
  },
  onShow(next) {
    subject = next;
    refresher.run(async () => {
      await refresh();
      if (document.hasFocus()) viewer.focus();
    });
  },
});

async function refresh(): Promise<void> {
  const [asked, launch] = [state, state.position?.launch];
  if (!subject) return;
  if (!launch) {
    notice.say(whyIdle(state));
    return viewer.show(undefined);
  }
  const { buffers } = await request("buffers", {});
  if (state !== asked) return;
  const { name, index } = subject;
  const found = buffers.find((it) => it.name === name);
  if (!found?.length) {
    fill(facts, el("h1", {}, name));
    notice.say(`Launch ${launch.number}, of ${launch.kernel}, has no elements of ${name}.`);
    return viewer.hide();
  }
  if (!buffer && found.kind === "image") viewer.mode.set("picture");
  buffer = found;
  describe(found);
  draw();
  if (index !== undefined) viewer.select(index);
  subject = { name };
}

function draw(): void {
  const launch = state.position?.launch;
  if (!buffer || !launch) return;
  const typed = rowLength.value.trim();
  const isValid = /^(?:[1-9]\d*)?$/.test(typed);
  if (isValid) notice.say("");
  else notice.fail("The length of a row is a whole number, such as 640.");
  const natural = naturalWidth(buffer, launch);
  rowLength.placeholder = natural ? `Rows of ${natural}` : "Row length";
  viewer.show(bufferSource(buffer, typed && isValid ? Math.min(+typed, buffer.length) : natural));
}

/** A buffer with an element for each work-item of a flat or solid launch likely has its shape. */
function naturalWidth({ shape, length }: Buffer, { global: [x, y, z] }: Launch) {
  if (shape && shape[0] < length) return shape[0];
  return y * z > 1 && x > 1 && length === x * y * z ? x : undefined;
}

function describe(it: Buffer): void {
  const finder = (what: "nan" | "unwritten", label: string) =>
    Object.assign(
      button(label, () => find(what), `chip ${what}`),
      { title: "Go to the next one" },
    );
  const focused = [...facts.children].findIndex((child) => child === document.activeElement);
  fill(
    facts,
    el("h1", {}, it.name),
    el("span", {}, [bufferType(it), ...bufferRange(it)].join(" · ")),
    it.nans > 0 && finder("nan", count(it.nans, "NaN")),
    it.unwritten > 0 && finder("unwritten", count(it.unwritten, "unwritten", "unwritten")),
    it.infinities > 0 &&
      el("span", { className: "chip infinity" }, count(it.infinities, "infinity", "infinities")),
  );
  (facts.children[focused] as HTMLElement | undefined)?.focus();
}

function find(what: "nan" | "unwritten"): void {
  if (!buffer) return;
  const start = (viewer.selected + 1) % buffer.length;
  request("find", { buffer: buffer.name, what, start }).then(({ index }) => {
    if (index !== null) viewer.select(index);
  }, notice.fail);
}

function goTo(text: string): void {
  const last = (buffer?.length ?? 1) - 1;
  const at = /^(?:\d+|0x[\da-f]+)$/i.test(text) ? Number(text) : Infinity;
  if (at > last) return notice.fail(`An index goes from 0 to ${last}.`);
  notice.say("");
  viewer.select(at);
  viewer.focus();
}
