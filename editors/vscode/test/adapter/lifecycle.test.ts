import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { client, data, marked, other, scratch, Session, shapes } from "./session";

test("a configuration that cannot start says why, and another may follow", async (t) => {
  const cwd = scratch(t);
  writeFileSync(join(cwd, "broken.cl"), "kernel void k() { oops; }");
  const session = await Session.open(t);
  const refused: [object, RegExp][] = [
    [{}, /either "launch".*or "program"/],
    [{ ...shapes, program: "true" }, /either/],
    [{ ...shapes, stopOnEntry: "yes" }, /"stopOnEntry" must be true or false/],
    [{ ...shapes, cwd: join(cwd, "none") }, /"cwd": there is no folder/],
    [{ ...shapes, flags: ["--chekcs", "all"] }, /"flags": .*--chekcs.*--checks/],
    [{ ...shapes, flags: "--listen 0" }, /"flags": .*--listen/],
    [{ program: "no-such-program" }, /cannot find 'no-such-program'/],
    [{ program: "broken.cl", cwd }, /use "launch"/],
    [{ launch: "none.toml", cwd }, /none\.toml/],
    [{ launch: "broken.cl", cwd, flags: "--global 1" }, /broken\.cl:1:.*oops/s],
  ];
  for (const [configuration, why] of refused) {
    await assert.rejects(session.ask("launch", configuration), why);
  }
  await session.ask("configurationDone");
  await session.ask("launch", { ...shapes, stopOnEntry: true });
  await session.event("stopped");
  await assert.rejects(session.ask("stackTrace", { threadId: 99 }), /no thread 99/);
  await assert.rejects(session.ask("scopes", { frameId: 99 }), /no frame 99/);
  await assert.rejects(session.ask("variables"), /variablesReference/);
  await assert.rejects(session.ask("fly"), /does not know the request `fly`/);
});

test("a restart reads the source again, and keeps the breakpoints", async (t) => {
  const cwd = scratch(t);
  for (const name of ["shapes.cl", "shapes.toml"]) copyFileSync(data(name), join(cwd, name));
  const path = join(cwd, "shapes.cl");
  const session = await Session.open(t);
  await session.ask("launch", { launch: "shapes.toml", cwd });
  const breakpoints = [{ line: 9, hitCondition: "4" }];
  await session.ask("setBreakpoints", { source: { path }, breakpoints });
  assert.equal(await session.move("configurationDone", {}), "breakpoint in 1 at product");
  writeFileSync(path, readFileSync(path, "utf8").replace("SCALE 3", "SCALE 4"));
  assert.equal(await session.move("restart", {}), "breakpoint in 1 at product");
  assert.equal(await session.value("SCALE"), "4");
  assert.deepEqual(session.all("terminated"), []);
});

test("without debugging, nothing stops", async (t) => {
  const session = await Session.launch(t, { ...shapes, noDebug: true }, "shapes.cl", { sum: {} });
  assert.equal(await session.finish(), 0);
  assert.equal(session.output("stdout"), "item 0: 5\nitem 1: 14\n");
});

test("terminate ends a kernel that never would", async (t) => {
  const session = await Session.launch(t, other("endless", "--global 1 --arg flag=zeros:2"));
  await session.ask("terminate");
  await session.event("terminated");
  assert.deepEqual((await session.ask("threads")).threads, []);
});

test("a session leaves no file behind", async (t) => {
  const folder = scratch(t);
  const editor = client(t, { ...process.env, TMPDIR: folder });
  await editor.start();
  await editor.hitBreakpoint(shapes, marked("shapes.cl", "sum"));
  assert.equal(readdirSync(folder).length, 1);
  await editor.stop();
  assert.deepEqual(readdirSync(folder), []);
});

test("input that is not the protocol gives status 2", () => {
  const run = (input: string) => spawnSync(process.env.CLSTEP ?? "", ["dap"], { input });
  assert.equal(run("").status, 0);
  const { status, stdout, stderr } = run("help\n");
  assert.deepEqual([status, stdout.length], [2, 0]);
  assert.match(stderr.toString(), /expected a header, not `help`/);
});
