import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { client, data, marked, other, scratch, Session, shapes } from "./session";

const FILE = "shapes.cl";

test("Microsoft's own sequence hits a breakpoint", async (t) => {
  const editor = client(t);
  await editor.start();
  await editor.hitBreakpoint(shapes, marked(FILE, "first"));
});

test("a breakpoint stops once for each visit to its line, and moves only within a function", async (t) => {
  const session = await Session.stopped(t, shapes, FILE, { loop: {}, print: {} });
  assert.equal(session.place, "breakpoint in 0 at loop");
  assert.equal(await session.move("continue"), "breakpoint in 0 at print");
  assert.equal(await session.move("continue"), "breakpoint in 1 at loop");

  const lines = [marked(FILE, "comment").line, marked(FILE, "head").line, 2, 999];
  const { breakpoints } = await session.ask("setBreakpoints", {
    source: { path: data(FILE) },
    breakpoints: lines.map((line) => ({ line })),
  });
  assert.deepEqual(
    breakpoints.map((it) => it.verified && it.line),
    [marked(FILE, "sum").line, marked(FILE, "first").line, false, false],
  );
  assert.equal(await session.move("continue"), "breakpoint in 2 at first");
  assert.deepEqual(session.stop.hitBreakpointIds, [breakpoints[1].id]);
});

test("a column picks a statement of a line, and lines may count from 0", async (t) => {
  const session = await Session.open(t, { linesStartAt1: false, columnsStartAt1: false });
  const [source, line] = [{ path: data(FILE) }, marked(FILE, "print").line - 1];
  await session.ask("launch", shapes);
  const places = (await session.ask("breakpointLocations", { source, line })).breakpoints;
  assert.deepEqual(places.at(-1), { line, column: 15 });
  await session.ask("setBreakpoints", { source, breakpoints: [{ line, column: 20 }] });
  await session.move("configurationDone", {});
  assert.deepEqual([session.frame.line, session.frame.column], [line, 15]);
  await session.move("continue");
  assert.equal(await session.finish(), 0);
});

test("breakpoints may come before the launch, and name a file by a link", async (t) => {
  const session = await Session.open(t);
  const path = join(scratch(t), "link.cl");
  symlinkSync(data(FILE), path);
  const breakpoints = [{ line: marked(FILE, "sum").line }];
  const set = await session.ask("setBreakpoints", { source: { path }, breakpoints });
  assert.equal(set.breakpoints[0].reason, "pending");
  await session.ask("configurationDone");
  assert.equal(await session.move("launch", shapes), "breakpoint in 0 at sum");
  assert.equal(session.frame.source?.path, path);
  assert.ok(session.all("breakpoint")[0].breakpoint.verified);
});

test("a function breakpoint stops at its first statement", async (t) => {
  const session = await Session.stopped(t, { ...shapes, stopOnEntry: true });
  const breakpoints = [{ name: "square", condition: "x == 9" }];
  await session.ask("setFunctionBreakpoints", { breakpoints });
  assert.equal(await session.move("continue"), "function breakpoint in 7 at product");
});

test("a condition stops at the millionth work-item", async (t) => {
  const large = other("large", "--global 1048576 --arg data=zeros:1048576");
  const session = await Session.stopped(t, large, "others.cl", {
    large: { condition: "i == 1000000" },
  });
  assert.equal(session.place, "breakpoint in 1000000 at large");
  assert.equal(await session.value("data[999999]"), "499999.5");
  assert.equal(await session.finish(), 0);
});

test("a condition may divide by a variable, even by zero, and cause no finding", async (t) => {
  const large = other("large", "--global 1048576 --arg data=zeros:1048576");
  const session = await Session.stopped(t, large, "others.cl", {
    large: { condition: "i / (i % 2 * 1000) == 999 && i % get_local_size(0) == 63" },
  });
  assert.equal(session.place, "breakpoint in 999231 at large");
  await session.setBreakpoints("others.cl", { large: { condition: "1 / (i - i)" } });
  assert.equal(await session.finish(), 0);
});

test("a breakpoint that cannot work says why", async (t) => {
  const session = await Session.stopped(t, { ...shapes, stopOnEntry: true });
  const set = await session.setBreakpoints(FILE, {
    sum: { condition: "nothing > 1" },
    call: { hitCondition: "often" },
    store: { logMessage: "{sum" },
  });
  assert.ok(set.every((it) => !it.verified));
  [/nothing/, /no hit count/, /not closed/].forEach((why, at) => {
    assert.match(set[at]?.message ?? "", why);
    assert.match(session.output("console"), why);
  });
  assert.equal(await session.finish(), 0);
});

test("a hit count follows the condition, and is the same after going back", async (t) => {
  const session = await Session.stopped(t, shapes, FILE, {
    store: { condition: "i % 2", hitCondition: "% 3" },
  });
  assert.equal(session.place, "breakpoint in 5 at store");
  assert.equal(await session.move("continue"), "breakpoint in 11 at store");
  assert.equal(await session.move("reverseContinue"), "breakpoint in 5 at store");
  assert.equal(await session.move("reverseContinue"), "entry in 0 at first");
  assert.equal(await session.move("continue"), "breakpoint in 5 at store");
});

test("going back finds a counted hit among a million others", async (t) => {
  const large = other("large", "--global 1048576 --arg data=zeros:1048576");
  const session = await Session.stopped(t, large, "others.cl", { large: { hitCondition: "5" } });
  await session.move("clstep/goTo", { end: true });
  assert.equal(await session.move("reverseContinue"), "breakpoint in 4 at large");
  assert.deepEqual([await session.value("data[3]"), await session.value("data[4]")], ["1.5", "0"]);
});

test("the stop on entry counts as a hit", async (t) => {
  const session = await Session.stopped(t, { ...shapes, stopOnEntry: true }, FILE, {
    first: { hitCondition: "3" },
  });
  assert.equal(await session.move("continue"), "breakpoint in 2 at first");
  assert.equal(await session.finish(), 0);
});

test("logpoints and printf come in the order of their making", async (t) => {
  const session = await Session.launch(t, shapes, FILE, {
    sum: { logMessage: "{{{i}}} v = {v.xw}", condition: "i < 3" },
    store: { logMessage: "sum {sum} {nothing}", hitCondition: "2" },
  });
  assert.equal(await session.finish(), 0);
  const lines = session.output("console", "stdout").split("\n");
  assert.match(lines.splice(4, 1)[0] ?? "", /^sum 14 <.*nothing.*>$/);
  assert.deepEqual(lines.slice(0, 5), [
    "{0} v = {3, 0}",
    "item 0: 5",
    "{1} v = {3, 1}",
    "item 1: 14",
    "{2} v = {3, 2}",
  ]);
});

test("a logpoint does not cut a step short, nor make it longer", async (t) => {
  const session = await Session.stopped(t, shapes, FILE, {
    sum: {},
    loop: { logMessage: "loop" },
    product: { logMessage: "x = {x}" },
  });
  assert.equal(await session.move("next"), "step in 0 at loop");
  assert.equal(await session.move("next"), "step in 0 at call");
  assert.equal(await session.move("next"), "step in 0 at loop");
  assert.equal(await session.move("next"), "step in 0 at call");
  assert.equal(await session.move("stepIn"), "step in 0 at product");
  assert.equal(session.output("console"), "loop\nx = 0\nx = 1\n");
});

test("a data breakpoint stops at the write, in both directions and after a restart", async (t) => {
  const session = await Session.stopped(t, { ...shapes, stopOnEntry: true });
  const { variablesReference } = await session.variable("Locals", "out");
  const info = await session.ask("dataBreakpointInfo", { variablesReference, name: "[9]" });
  assert.equal(info.description, "out[9]");
  await session.ask("setDataBreakpoints", { breakpoints: [{ dataId: info.dataId }] });
  assert.equal(await session.move("continue"), "data breakpoint in 9 at store");
  assert.equal(await session.value("out[9]"), "909");
  await session.type("cl item 15");
  await session.nextStop();
  assert.equal(await session.move("reverseContinue"), "data breakpoint in 9 at store");
  assert.equal(await session.value("out[9]"), "0");
  const again = await session.move("restart", { arguments: shapes });
  assert.equal(again, "data breakpoint in 9 at store");
  assert.equal((await session.ask("dataBreakpointInfo", { name: "i + 1" })).dataId, null);
});

test("a data breakpoint on a private variable is one work-item's", async (t) => {
  const session = await Session.stopped(t, shapes, FILE, { loop: { condition: "i == 1" } });
  await session.watch("sum", "write", { condition: "sum > 1" });
  assert.equal(await session.move("continue"), "data breakpoint in 1 at call");
  assert.equal(await session.value("sum"), "5");
  await session.watch("sum", "read", { hitCondition: ">= 3" });
  assert.equal(await session.move("continue"), "data breakpoint in 1 at store");
  assert.equal(await session.finish(), 0);
});

test("a breakpoint can be set while the kernel runs", async (t) => {
  const session = await Session.launch(t, other("endless", "--global 1 --arg flag=zeros:2"));
  await assert.rejects(session.ask("evaluate", { expression: "1" }), /notStopped/);
  assert.equal((await session.ask("threads")).threads.length, 1);
  await session.setBreakpoints("others.cl", { round: { condition: "rounds % 1000 == 999" } });
  assert.equal(await session.nextStop(), "breakpoint in 0 at round");
});

test("cl break gives the editor a breakpoint, which keeps its condition", async (t) => {
  const session = await Session.stopped(t, { ...shapes, stopOnEntry: true });
  const { line } = marked(FILE, "store");
  await assert.rejects(session.type(`cl break ${line} if nothing`), /nothing/);
  await assert.rejects(session.type("cl break nowhere"), /no code at nowhere/);
  await session.type(`cl break shapes.cl:${line} if i % 6 == 5`);
  const { reason, breakpoint } = session.all("breakpoint")[0];
  assert.deepEqual([reason, breakpoint.line], ["new", line]);
  assert.equal(await session.move("continue"), "breakpoint in 5 at store");
  await session.setBreakpoints(FILE, { store: {} });
  assert.equal(await session.move("continue"), "breakpoint in 11 at store");
});
