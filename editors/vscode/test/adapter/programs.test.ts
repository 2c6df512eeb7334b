import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";

import { data, marked, scratch, Session, stages, until } from "./session";

const FILE = "stages.cl";

/** A program that waits, with the ids of its process and its child, and a way to let it go on. */
async function waiting(t: TestContext, where: string) {
  const signal = join(scratch(t), "go-on");
  const session = await Session.launch(t, { ...stages(where), env: { GO_ON: signal } });
  const found = await until("the wait", () =>
    /waiting (\d+) (\d+)\n/.exec(session.output("stdout")),
  );
  return { session, ids: found.slice(1), goOn: () => writeFileSync(signal, "") };
}

function isAlive(id: string): boolean {
  try {
    return !readFileSync(`/proc/${id}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

test("a program's output and status reach the console, and its stdin is empty", async (t) => {
  const session = await Session.launch(t, { ...stages(), env: { WORD: "a b" } });
  assert.equal(await session.finish(), 7);
  assert.equal(
    session.output("stdout"),
    "Content-Length: 2\r\n\r\n{} '' a b\nround 1\nround 2\nround 3\nresult 6 16 26 36 46 56 66 76\n",
  );
  assert.equal(session.output("stderr"), "größe\n");
  assert.equal(session.output("console"), "Exited with status 7.\n");
});

test("breakpoints span the launches, in both directions", async (t) => {
  const session = await Session.stopped(t, stages(), FILE, {
    grow: { condition: "i == 5 && round == 2" },
  });
  assert.equal(session.place, "3: breakpoint in 5 at grow");
  assert.ok(session.all("breakpoint")[0].breakpoint.verified);
  await session.setBreakpoints(FILE, { fill: { condition: "i == 2" } });
  assert.equal(await session.move("reverseContinue"), "breakpoint in 2 at fill");
  await session.setBreakpoints(FILE, {});
  await session.watch("data[6]", "write", { condition: "data[6] > 63" });
  assert.equal(await session.move("continue"), "4: data breakpoint in 6 at grow");
  await session.type("data[6] = -1");
  assert.equal(await session.finish(), 7);
  assert.match(session.output("stdout"), /\nround 1\nround 2\nround 3\nresult .* 56 -1 76\n$/);
});

test("a hit count spans the launches, in both directions", async (t) => {
  const session = await Session.stopped(t, stages(), FILE, { grow: { hitCondition: "% 11" } });
  assert.equal(session.place, "3: breakpoint in 2 at grow");
  assert.equal(await session.move("continue"), "4: breakpoint in 5 at grow");
  assert.equal(await session.move("reverseContinue"), "3: breakpoint in 2 at grow");
  assert.equal(await session.value("data[1]"), "13");
  assert.equal(await session.scope("Globals"), undefined);
  assert.equal(await session.move("continue"), "4: breakpoint in 5 at grow");
  await session.move("next");
  assert.equal(await session.move("reverseContinue"), "4: breakpoint in 5 at grow");
  assert.equal(await session.finish(), 7);
  assert.match(session.output("stdout"), /\nround 1\nround 2\nround 3\nresult 6 16 26/);
});

test("the editor can go to any launch, and to who wrote a value", async (t) => {
  const session = await Session.stopped(t, { ...stages(), stopOnEntry: true });
  assert.equal(await session.move("clstep/goTo", { launch: 2 }), "2: goto in 0 at 7");
  const { text, place } = await session.ask("clstep/who", { expression: "data[3]" });
  const { path: file, line } = marked(FILE, "fill");
  assert.deepEqual(place, { launch: 1, kernel: "fill", workItem: [3, 0, 0], file, line });
  assert.equal(text, await session.type("cl who data[3]"));
  assert.equal(await session.move("clstep/goTo", place), "goto in 3 at fill");
  await assert.rejects(session.ask("clstep/goTo", { workItem: [8, 0, 0] }), /no work-item/);
  await session.type("cl launch last");
  await session.nextStop();
  const { launches, isProgram } = await session.ask("clstep/launches");
  assert.deepEqual(
    [launches.length, launches[3], isProgram],
    [4, { number: 4, kernel: "grow" }, true],
  );
  assert.equal(await session.finish(), 7);
});

test("the steps of why are places to go to", async (t) => {
  const session = await Session.stopped(t, { ...stages(), stopOnEntry: true });
  await session.move("clstep/goTo", { launch: "last", end: true });
  const { source, options } = (await session.ask("clstep/position")).launch;
  assert.equal(source, data(FILE));
  assert.match(options, /-DFACTOR=10/);

  const why = await session.ask("clstep/why", { buffer: "data", index: 7 });
  assert.deepEqual([why.steps[0].expression, why.steps[0].value, why.gaps], ["data[7]", "76", []]);
  assert.deepEqual(await session.ask("clstep/why", { expression: "data[7]" }), why);
  const origin = why.steps.find((step) => step.value === "70");
  assert.equal(await session.move("clstep/goTo", origin.place), "goto in 7 at fill");
});

test("source that is no file gets one", async (t) => {
  const flags = ["--kernel", "grow"];
  const session = await Session.stopped(t, { ...stages("generated"), flags, stopOnEntry: true });
  const source = session.frame.source;
  assert.match(readFileSync(source?.path ?? "", "utf8"), /^\/\/ generated/);
  const breakpoints = [{ line: marked(FILE, "grow").line + 1, condition: "i == 3" }];
  await session.ask("setBreakpoints", { source, breakpoints });
  const again = { ...stages("generated"), flags };
  assert.equal(await session.move("restart", { arguments: again }), "2: breakpoint in 3 at grow");
});

for (const [where, next] of [
  ["before", "entry in 0 at 2"],
  ["between", "2: pause in 0 at 7"],
] as const) {
  test(`a pause ${where} launches stops in the host, and a step goes to the next`, async (t) => {
    const { session, goOn } = await waiting(t, where);
    assert.equal(await session.move("pause", { threadId: 1 }), "pause in host program");
    await assert.rejects(session.value("1"), /no kernel is running/);
    await session.ask("next", { threadId: 1 });
    goOn();
    assert.equal(await session.nextStop(), next);
    assert.equal(await session.finish(), 7);
  });

  test(`disconnecting ${where} launches ends the program and its children`, async (t) => {
    const { session, ids } = await waiting(t, where);
    assert.ok(ids.every(isAlive));
    await session.client.stop();
    await until("their end", () => !ids.some(isAlive));
  });
}

test("the processes of a script are debugged one after another", async (t) => {
  const args = ["-c", "/usr/bin/python3 stages.py; /usr/bin/python3 stages.py"];
  const script = { ...stages(), program: "sh", args, stopOnEntry: true };
  const session = await Session.stopped(t, script, FILE, { fill: { condition: "i == 1" } });
  assert.equal(await session.move("continue"), "breakpoint in 1 at fill");
  assert.equal(await session.move("continue"), "5: breakpoint in 1 at fill");
  assert.equal(await session.finish(), 7);
});

test("a program that launches no kernel has not been debugged", async (t) => {
  const session = await Session.launch(t, { program: "true" });
  assert.equal(await session.finish(), 2);
  assert.match(session.output("stderr"), /never reached clstep/);
});
