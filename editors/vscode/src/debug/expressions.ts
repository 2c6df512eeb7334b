// The expression at a place in a line, for hovers and for commands.

/**
 * The start and end of the variable at `column`, with what leads up to it and its subscripts: on
 * `p` or `pos` of `s.p[i].pos.x`, they are those of `s.p[i]` and `s.p[i].pos`.
 */
export function expressionAt(line: string, column: number): [number, number] | undefined {
  let found: [number, number] | undefined;
  for (const { index: start } of line.matchAll(/(?<![\w.]|->)[A-Za-z_]/g)) {
    if (start > column) break;
    let end = start;
    do {
      const name = /^(?:\.|->)?[A-Za-z_]\w*/.exec(line.slice(end));
      if (!name) break;
      end = afterSubscripts(line, end + name[0].length);
    } while (end <= column && /^(?:\.|->)/.test(line.slice(end)));
    // A later start lies inside a subscript of an earlier one.
    if (column < end) found = [start, end];
  }
  return found;
}

function afterSubscripts(line: string, from: number): number {
  let [end, depth] = [from, 0];
  for (let at = from; at < line.length && (depth > 0 || line[at] === "["); at++) {
    if (line[at] === "[") depth++;
    else if (line[at] === "]" && --depth === 0) end = at + 1;
  }
  return end;
}
