import assert from "node:assert/strict";
import { test } from "node:test";

import { marked, other, Session, shapes, texts } from "./session";

const FILE = "shapes.cl";
const overrun = other("overrun", "--global 8 --local 4 --arg in=range:8 --arg out=zeros:8");

test("a launch runs to its end unless it is asked to stop", async (t) => {
  const session = await Session.launch(t, { ...shapes, flags: ["--print", "out"] });
  assert.equal(await session.finish(), 0);
  assert.match(session.output("stdout"), /^item 0: 5\nitem 1: 14\n.*18.*45/s);
});

test("steps go into, out of and over calls, and back", async (t) => {
  const session = await Session.stopped(t, shapes, FILE, { call: { condition: "i == 6" } });
  await session.setBreakpoints(FILE, {});
  const { threads } = await session.ask("threads");
  assert.equal(threads.length, 4);
  assert.match(threads[(session.stop.threadId ?? 0) - 1].name, /\[6,0,0\]/);

  assert.equal(await session.move("stepIn"), "step in 6 at product");
  const { stackFrames } = await session.ask("stackTrace", { threadId: session.stop.threadId });
  assert.deepEqual(
    stackFrames.map((it) => it.name),
    ["square", "shapes"],
  );
  const inCaller = { expression: "i", frameId: stackFrames[1].id };
  assert.equal((await session.ask("evaluate", inCaller)).result, "6");
  assert.equal(await session.move("stepOut"), "step in 6 at call");
  assert.equal(
    texts(await session.children(await session.scope("Locals")))[0],
    "square returned = 36",
  );
  assert.equal(await session.move("next"), "step in 6 at loop");
  assert.equal(await session.value("sum"), "36");
  assert.equal(await session.move("stepBack"), "step in 6 at call");
  assert.equal(await session.value("sum"), "0");
});

test("a work-item can be stepped to its end, and back to its start", async (t) => {
  const session = await Session.stopped(t, { ...shapes, stopOnEntry: true });
  assert.equal(session.place, "entry in 0 at first");
  assert.equal(await session.move("next"), "step in 0 at vector");
  assert.equal(await session.move("stepBack"), "step in 0 at first");
  assert.equal(await session.move("stepBack"), "entry in 0 at first");
  assert.equal(await session.move("stepOut"), "step in 0 at end");
  assert.equal(session.frame.name, "shapes (finished)");
  assert.equal(await session.value("out[0]"), "18");
  assert.equal(await session.move("stepBack"), "step in 0 at end");
  assert.equal(await session.move("stepBack"), "step in 0 at store");
  assert.equal(await session.move("next", { threadId: 3 }), "step in 2 at first");
});

test("printf is in the console by the next stop, and a replay prints nothing twice", async (t) => {
  const session = await Session.stopped(t, shapes, FILE, { store: {} });
  assert.equal(session.output("stdout"), "item 0: 5\n");
  assert.equal(await session.move("stepBack"), "step in 0 at print");
  await session.setBreakpoints(FILE, {});
  assert.equal(await session.finish(), 0);
  assert.equal(session.output("stdout"), "item 0: 5\nitem 1: 14\n");
});

test("no breakpoint is passed before the start of another schedule", async (t) => {
  const reversed = { ...shapes, flags: ["--schedule", "reverse"] };
  const session = await Session.stopped(t, reversed, FILE, { first: {} });
  assert.equal(session.place, "breakpoint in 15 at first");
});

test("a pause stops an endless loop, which a new value ends", async (t) => {
  const endless = other("endless", "--global 1 --arg flag=zeros:2");
  const session = await Session.stopped(t, endless, "others.cl", { round: {} });
  await session.setBreakpoints("others.cl", { after: {} });
  await session.ask("continue", { threadId: 1 });
  assert.match(await session.move("pause"), /^pause in 0 /);
  await session.type("flag[0] = rounds + 5");
  assert.equal(await session.move("continue"), "breakpoint in 0 at after");
});

test("the editor follows the cl commands", async (t) => {
  const session = await Session.stopped(t, shapes, FILE, { store: {} });
  assert.match(await session.type("cl across sum"), /0: +5\n +1: +14\n +2: +29\n +3: +50/);
  await assert.rejects(session.type("cl item 99"), /no work-item/);
  await assert.rejects(session.evaluate("cl item 9", "watch"));
  await session.type("cl item 9");
  await session.event("continued");
  assert.equal(await session.nextStop(), "goto in 9 at first");
  assert.match(await session.type("cl who out[2]"), /work-item \[2,0,0\]/);
});

test("a finding is an exception, and its flags start a session there", async (t) => {
  const session = await Session.stopped(t, overrun);
  assert.equal(session.place, "exception in 7 at overrun");
  const info = await session.ask("exceptionInfo", { threadId: session.stop.threadId });
  assert.equal(info.exceptionId, "out-of-bounds");
  assert.match(info.description, /in\[8\]/);
  assert.equal(await session.finish(), 1);

  const [{ flags, place }] = session.all("clstep/finding");
  const { path, line } = marked("others.cl", "overrun");
  assert.deepEqual([place.file, place.line, place.workItem], [path, line, [7, 0, 0]]);
  const again = await Session.stopped(t, { ...overrun, flags: [...overrun.flags, ...flags] });
  assert.equal(again.place, "exception in 7 at overrun");
});

test("findings that do not stop are still reported", async (t) => {
  const session = await Session.open(t);
  await session.ask("launch", overrun);
  await session.ask("setExceptionBreakpoints", { filters: [] });
  await session.ask("configurationDone");
  assert.equal(await session.finish(), 1);
  assert.match(session.output("stderr"), /error\[out-of-bounds\]/);
});
