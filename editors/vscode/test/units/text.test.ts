// Reading what a user has typed.

import assert from "node:assert/strict";
import { test } from "node:test";

import { splitCommandLine, startingAt } from "../../src/debug/commandLine";
import { expressionAt } from "../../src/debug/expressions";
import { parseId } from "../../src/shared/ids";

test("an id may be typed in any usual way", () => {
  for (const text of ["5,2", "5 2", " [5, 2, 0] ", "(5,2)"]) {
    assert.deepEqual(parseId(text), [5, 2, 0]);
  }
  assert.deepEqual(parseId("5", [1, 2, 3]), [5, 2, 3]);
  for (const text of ["", "x", "-1", "1.5", "1,2,3,4"]) assert.equal(parseId(text), undefined);
});

test("a command keeps its quoted spaces and its backslashes", () => {
  assert.deepEqual(splitCommandLine(String.raw`"C:\My Tools\app.exe"  --in='a b' it's`), [
    String.raw`C:\My Tools\app.exe`,
    "--in=a b",
    "it's",
  ]);
});

test("a new start replaces the old one, and leaves the other flags", () => {
  const flags = ["--item", "3", "--checks", "all", "--at=k.cl:4", "--launch", "2"];
  assert.equal(startingAt(flags, ["--item", "7"]).join(" "), "--checks all --launch 2 --item 7");
  assert.equal(startingAt(flags, ["--launch", "9"]).join(" "), "--checks all --launch 9");
});

test("the expression at a column has its subscripts and what leads up to it", () => {
  const line = "x = s.p[i + k[2]].pos.x * q->w + 1.5f;";
  const at = (part: string) => {
    const found = expressionAt(line, line.indexOf(part));
    return found && line.slice(...found);
  };
  assert.equal(at("p["), "s.p[i + k[2]]");
  assert.equal(at("pos"), "s.p[i + k[2]].pos");
  assert.equal(at("k["), "k[2]");
  assert.equal(at("i +"), "i");
  assert.equal(at("w +"), "q->w");
  assert.equal(at("f;"), undefined);
  assert.equal(at("*"), undefined);
});
