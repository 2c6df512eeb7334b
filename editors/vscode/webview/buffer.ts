// The page that shows one buffer or image.

import type { State, Subjects } from "../src/shared/messages";
import type { Buffer, Mark } from "../src/shared/protocol";
import { bufferMarks, bufferRange, bufferType } from "../src/shared/words";
import { bufferSource, describeElement } from "./bufferSource";
import { button, defaultFocus, el, field, fill } from "./dom";
import { act, listen, request } from "./extension";
import { Latest } from "./latest";
import { showMenu } from "./menu";
import { Notice, whyIdle } from "./notice";
import { Viewer } from "./viewer/viewer";

let state: State = { status: "ended" };
/** Its index is cleared once it has been gone to. */
let subject: Subjects["buffer"] | undefined;
let buffer: Buffer | undefined;

const notice = new Notice();
const refresher = new Latest(notice.fail);
const facts = el("div", { className: "facts" });
const index = field("Go to index", goTo);
const rowLength = field("Row length", draw);
const member = el("select", { ariaLabel: "What to draw", hidden: true, onchange: draw });
const viewer = new Viewer({
  onMode: offerMembers,
  onError: (error) => state.position && notice.fail(error),
  onChoose(at, cell, point) {
    const asked = { name: cell.name ?? "", memory: { buffer: subject?.name ?? "", index: at } };
    showMenu(point, describeElement(cell), {
      "Who wrote this?": () => act("ask", { kind: "who", ...asked }),
      "Why?": () => act("ask", { kind: "why", ...asked }),
      "Copy value": () => act("copy", cell.text),
    });
  },
});
const passFocusOn = defaultFocus(() => viewer.focus());

index.className = rowLength.className = "short";
document.body.append(
  el(
    "header",
    {},
    facts,
    el("div", { className: "bar" }, index, rowLength, viewer.mode.element, member),
  ),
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
    refresher.run(refresh);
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
    buffer = undefined;
    fill(facts, el("h1", {}, name));
    notice.say(`This launch, of ${launch.kernel}, has no buffer ${name}.`);
    return viewer.show(undefined);
  }
  if (!member.length && found.kind === "image") viewer.mode.set("picture");
  if (found.members.join() !== buffer?.members.join()) fill(member, ...memberOptions(found));
  buffer = found;
  offerMembers();
  describe(found);
  draw();
  if (index !== undefined) viewer.select(index);
  subject = { name };
  passFocusOn();
}

function draw(): void {
  if (!buffer || !state.position?.launch) return;
  const typed = rowLength.value.trim();
  const isValid = /^(?:[1-9]\d*)?$/.test(typed);
  if (isValid) notice.say("");
  else notice.fail("The length of a row is a whole number, such as 640.");
  const natural = buffer.shape[0] < buffer.length ? buffer.shape[0] : undefined;
  rowLength.placeholder = natural ? `Rows of ${natural}` : "Row length";
  const width = typed && isValid ? Math.min(Number(typed), buffer.length) : natural;
  viewer.show(bufferSource(buffer, width, member.value ? Number(member.value) : undefined));
}

/** A picture shows one number of each element, or an image's colours. */
function memberOptions({ kind, members }: Buffer): HTMLOptionElement[] {
  const options = members.map((name, at) => new Option(name, String(at)));
  return kind === "image" && members.length > 2 ? [new Option("Colour", ""), ...options] : options;
}

function offerMembers(): void {
  member.hidden = viewer.mode.value === "table" || member.length < 2;
}

function describe(it: Buffer): void {
  const finders = bufferMarks(it).map(([mark, phrase]) =>
    Object.assign(
      button(phrase, () => find(mark), `chip ${mark}`),
      { title: "Go to the next one" },
    ),
  );
  const focused = [...facts.children].findIndex((child) => child === document.activeElement);
  const summary = [bufferType(it), ...bufferRange(it)].join(" · ");
  fill(facts, el("h1", {}, it.name), el("span", {}, summary), ...finders);
  (facts.children[focused] as HTMLElement | undefined)?.focus();
}

function find(what: Mark): void {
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
