import assert from "node:assert/strict";
import { test } from "node:test";

import { other, Session, shapes, texts } from "./session";

const atStore = (t) => Session.stopped(t, shapes, "shapes.cl", { store: { condition: "i == 2" } });

test("variables are shown as in the source, and can be taken apart", async (t) => {
  const session = await atStore(t);
  assert.deepEqual(texts(await session.children(await session.scope("Locals"))), [
    "out = &out[0]",
    "particles = &particles[0]",
    "i = 2",
    "v = {3, 4, 0, 2}",
    "table = {{1, 2, 3}, {4, 5, 6}}",
    "rest = &out[5]",
    "sum = 29",
  ]);
  const particle = await session.variable("Locals", "particles", "[2]");
  assert.equal(particle.value, "{id = 2, at = {3, 4}, colour = GREEN}");
  const lane = await session.variable("Locals", "particles", "[2]", "at", "y");
  assert.deepEqual([lane.value, lane.type, lane.evaluateName], ["4", "float", "particles[2].at.y"]);
  assert.equal((await session.variable("Globals", "primes")).value, "{2, 3, 5, 7}");
  assert.equal((await session.variable("Work-item", "get_global_id(0)")).value, "2");
  assert.equal((await session.variable("Locals", "rest")).indexedVariables, 11);

  await session.move("next");
  await assert.rejects(session.children(particle), /not one of this stop/);
});

test("watches and hovers are OpenCL C, and change nothing", async (t) => {
  const session = await atStore(t);
  assert.equal(await session.value("v.yx"), "{4, 3}");
  assert.equal(await session.value("length(v.xy)"), "5");
  assert.equal(await session.value("square(SCALE)"), "9");
  assert.equal((await session.evaluate("sum", "hover")).result, "29");
  const [x] = await session.children(await session.evaluate("v.yx * 2"));
  assert.deepEqual([x?.value, x?.evaluateName], ["8", "(v.yx * 2).x"]);
  const hex = await session.ask("evaluate", { expression: "sum", format: { hex: true } });
  assert.equal(hex.result, "0x1d");
  await assert.rejects(session.value("out[16]"), /out of bounds/);
  await assert.rejects(session.value("nothing"), /nothing/);
  await assert.rejects(session.value("sum = 1"), /change/);
  assert.equal(await session.value("sum"), "29");
});

test("a large buffer has its true length, and comes in pages or in ranges", async (t) => {
  const large = other("large", "--global 4 --arg data=range:3000000");
  const session = await Session.stopped(t, { ...large, stopOnEntry: true });
  const buffer = await session.variable("Locals", "data");
  assert.equal(buffer.indexedVariables, 3_000_000);
  const page = await session.children(buffer, { filter: "indexed", start: 2_999_998, count: 100 });
  assert.deepEqual(texts(page), ["[2999998] = 2999998", "[2999999] = 2999999"]);
  assert.deepEqual(await session.children(buffer, { filter: "named" }), []);

  const ranges = await session.children(buffer);
  assert.equal(ranges.at(-1)?.name, "[2000000..2999999]");
  const narrower = await session.children(ranges[2] ?? buffer);
  assert.equal((await session.children(narrower[1] ?? buffer))[5]?.evaluateName, "data[2010005]");
});

test("a value that is set is converted, and the kernel goes on with it", async (t) => {
  const session = await atStore(t);
  const set = async ({ variablesReference }, name: string, value: string) =>
    (await session.ask("setVariable", { variablesReference, name, value })).value;
  const [locals, particles] = [await session.scope("Locals"), await session.evaluate("particles")];
  assert.equal(await set(locals, "sum", "i * 5.25f"), "10");
  await session.event("invalidated");
  assert.equal(await set(locals, "v", "{1, nan, -inf, 4}"), "{1, nan, -inf, 4}");
  assert.equal(await set(await session.evaluate("v"), "y", "7"), "7");
  assert.equal(await set(locals, "rest", "out + 1"), "&out[1]");
  const shown = "{id = 8, at = {0.5, 1}, colour = RED}";
  assert.equal(await set(particles, "[1]", shown), shown);
  await assert.rejects(set(locals, "sum", "v"));
  await assert.rejects(set(locals, "sum", "1,5"), /more than one value/);
  await assert.rejects(set(locals, "sum", "out"), /an address/);
  await assert.rejects(set(particles, "[16]", shown));

  const { id: frameId } = session.frame;
  await session.ask("setExpression", { expression: "v.xyz", value: "0", frameId });
  assert.equal(await session.value("v"), "{0, 0, 0, 4}");
  assert.equal(await session.type("sum += 1"), "11");
  await session.move("next");
  assert.equal(await session.value("out[2]"), "36");
});
