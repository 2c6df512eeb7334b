// The arithmetic behind the table and the grid.

import assert from "node:assert/strict";
import { test } from "node:test";

import { contains, idAt, volume, type Box } from "../../src/shared/ids";
import { AT_ONCE, boxAround, boxOf } from "../../webview/gridSource";
import { Latest } from "../../webview/latest";
import { Axis } from "../../webview/viewer/axis";
import { cellOf } from "../../webview/viewer/source";

test("the scroll bar reaches both ends of 100 million rows", () => {
  const axis = new Axis();
  axis.resize(1e8, 20, 400);
  axis.scrollBar = axis.extent - 400.5;
  assert.deepEqual(axis.visible, [1e8 - 20, 20]);
  axis.scrollBar = (axis.extent - 400) / 2;
  assert.ok(Math.abs(axis.visible[0] - 5e7) < 20);
  axis.scrollBar = 0;
  assert.deepEqual(axis.visible, [0, 20]);
});

test("the next cell is scrolled to the edge, and a far one to the middle", () => {
  const axis = new Axis();
  axis.resize(1e8, 20, 400);
  axis.reveal(19);
  assert.equal(axis.visible[0], 0);
  axis.reveal(20);
  assert.equal(axis.visible[0], 1);
  axis.reveal(77_777_777);
  assert.equal(axis.visible[0], 77_777_767);
});

test("the box of a region holds all of its work-items, and no others than the launch's", () => {
  const launches: [Box, number][] = [
    [{ origin: [7, 0, 0], size: [29, 1, 1] }, 4],
    [{ origin: [7, 3, 0], size: [5, 9, 1] }, 5],
    [{ origin: [7, 3, 2], size: [5, 3, 4] }, 5],
  ];
  for (const [whole, width] of launches) {
    const height = Math.ceil(volume(whole.size) / width);
    for (let y = 0; y < height; y++) {
      for (let rows = 1; y + rows <= height; rows++) {
        const box = boxOf({ x: 0, y, columns: 3, rows }, width, whole);
        assert.ok(contains(whole, idAt(box, volume(box.size) - 1)));
        for (let index = y * width; index < (y + rows) * width; index++) {
          const isWanted = index % width < 3 && index < volume(whole.size);
          if (isWanted) assert.ok(contains(box, idAt(whole, index)));
        }
      }
    }
  }
});

test("only a part of a large launch is asked for, around the work-item", () => {
  const whole: Box = { origin: [10, 10, 0], size: [4096, 4096, 1] };
  for (const id of [whole.origin, idAt(whole, 4096 * 4096 - 1), idAt(whole, 5_000_000)]) {
    const box = boxAround(id, whole);
    assert.ok(contains(box, id) && volume(box.size) <= AT_ONCE);
    assert.ok(contains(whole, box.origin) && contains(whole, idAt(box, volume(box.size) - 1)));
  }
});

test("a NaN is marked in any lane, but a member's name is not one", () => {
  assert.equal(cellOf("{1, -nan}", 0, 1).mark, "nan");
  assert.equal(cellOf("-inf", 0, 1).mark, "infinity");
  assert.equal(cellOf("{nan = 1, inf = 2}", 0, 1).mark, undefined);
  assert.deepEqual(cellOf("3", 2, 6), { text: "3", heat: 0.25 });
  assert.deepEqual(cellOf("3", 3, 3), { text: "3" });
});

test("of the jobs that wait, only the last runs", async () => {
  const done: number[] = [];
  const latest = new Latest(assert.ifError);
  for (const job of [1, 2, 3, 4]) latest.run(async () => void done.push(job));
  await new Promise((resolve) => setImmediate(resolve));
  assert.deepEqual(done, [1, 4]);
});
