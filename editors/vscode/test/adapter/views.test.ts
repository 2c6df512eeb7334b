import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";

import { marked, other, Session, shapes } from "./session";

const holes = other("holes", "--global 8,4 --local 4,2 --arg field=uninit:32");
holes.flags.push("--arg", 'picture={ image = [8, 4], format = "rgba:unorm_int8" }');

async function atEnd(t: TestContext): Promise<Session> {
  const session = await Session.stopped(t, { ...holes, stopOnEntry: true });
  await session.move("clstep/goTo", { end: true });
  return session;
}

test("buffers come with their NaNs and unwritten elements", async (t) => {
  const session = await atEnd(t);
  const [field, picture, tile] = (await session.ask("clstep/buffers")).buffers;
  assert.deepEqual(
    [field.length, field.shape, field.min, field.max, field.nans, field.unwritten],
    [32, [8, 4, 1], "0", "9", 1, 1],
  );
  assert.deepEqual([picture.kind, tile.space], ["image", "local"]);

  const window = (start: number, count: number) =>
    session.ask("clstep/elements", { buffer: "field", start, count });
  const values = ["2", "nan", "4"];
  const names = ["field[9]", "field[10]", "field[11]"];
  assert.deepEqual(await window(9, 3), { start: 9, values, names, nans: [10], unwritten: [] });
  assert.deepEqual((await window(30, 100)).unwritten, [31]);
  await assert.rejects(window(0, 1e8), /at most/);
  const find = async (what: string, buffer = "field") =>
    (await session.ask("clstep/find", { buffer, what, start: 11 })).index;
  assert.deepEqual(
    [await find("nan"), await find("unwritten"), await find("nan", "tile")],
    [10, 31, null],
  );

  await session.type("field[10] = 20");
  const [changed] = (await session.ask("clstep/buffers")).buffers;
  assert.deepEqual([changed.max, changed.nans], ["20", 0]);
});

test("an image is a variable with its pixels", async (t) => {
  const session = await atEnd(t);
  const picture = await session.variable("Locals", "picture");
  assert.deepEqual(
    [picture.value, picture.indexedVariables],
    ["image2d_t rgba:unorm_int8 8x4", 32],
  );
  const [pixel] = await session.children(picture, { start: 8, count: 1 });
  assert.deepEqual([pixel?.name, pixel?.value], ["[0,1]", "{1, 0, 1, 1}"]);
});

test("a picture is a PNG file of the region", async (t) => {
  const session = await atEnd(t);
  const draw = (buffer: string, x: number) =>
    session.ask("clstep/picture", { buffer, width: 8, region: { x, y: 1, columns: 9, rows: 2 } });
  const { png, width, height, step, min, max, scale } = await draw("field", 2);
  assert.deepEqual([width, height, step, min, max, scale.length], [6, 2, 1, "0", "9", 9]);
  const file = Buffer.from(png, "base64");
  assert.deepEqual([file.toString("ascii", 1, 4), file.readUInt32BE(16)], ["PNG", 6]);
  assert.equal((await draw("picture", 0)).scale, null);
  await assert.rejects(draw("field", 8), /no element/);
  await assert.rejects(draw("nothing", 0), /no buffer `nothing`/);
});

test("a grid has a value for each work-item that comes to the line", async (t) => {
  const session = await Session.stopped(t, holes, "others.cl", { field: {} });
  const grid = (rest: object) => session.ask("clstep/grid", { expression: "10 * y + x", ...rest });
  const group = await grid({ scope: "group" });
  assert.deepEqual(group.values, ["0", "1", "2", "3", "10", "11", "12", "13"]);
  const corner = await grid({ scope: "launch", origin: [6, 2, 0], size: [9, 9, 1] });
  assert.deepEqual(
    [corner.size, corner.whole.size],
    [
      [2, 2, 1],
      [8, 4, 1],
    ],
  );
  assert.deepEqual(corner.values, ["26", "27", "36", null]);
  await assert.rejects(grid({ scope: "group", expression: "nothing" }), /nothing/);
  const { path: file, line } = marked("others.cl", "field");
  const there = await session.move("clstep/goTo", { workItem: [6, 3, 0], file, line });
  assert.equal(there, "goto in 6,3 at field");
});

test("another work-item is met in the same round of a loop", async (t) => {
  const session = await Session.stopped(t, shapes, "shapes.cl", { call: { hitCondition: "3" } });
  const { path: file, line } = marked("shapes.cl", "call");
  const there = await session.move("clstep/goTo", { workItem: [9, 0, 0], file, line });
  assert.deepEqual([there, await session.value("k")], ["goto in 9 at call", "2"]);
});

test("who wrote an element is asked by its index in any kind of buffer", async (t) => {
  const session = await atEnd(t);
  const who = async (buffer: string, index: number) => {
    const { expression, place } = await session.ask("clstep/who", { buffer, index });
    return [expression, place?.workItem, place?.line];
  };
  const line = (mark: string) => marked("others.cl", mark).line;
  assert.deepEqual(await who("field", 10), ["field[10]", [2, 1, 0], line("field")]);
  assert.deepEqual(await who("tile", 5), ["tile[1][1]", [5, 3, 0], line("tile")]);
  assert.deepEqual(await who("picture", 11), ["picture[3,1]", [3, 1, 0], line("pixel")]);
  assert.deepEqual(await who("field", 31), ["field[31]", undefined, undefined]);
});
