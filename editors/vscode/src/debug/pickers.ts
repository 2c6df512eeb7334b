// Choosing a work-item, a launch or a buffer.

import * as vscode from "vscode";

import { contains, formatId, idAt, indexOf, parseId, perAxis, volume } from "../shared/ids";
import type { Id } from "../shared/ids";
import type { Buffer, Destination, Launch } from "../shared/protocol";
import { bufferSummary } from "../shared/words";
import type { Debuggee } from "./debuggee";

/** Earlier launches than this many are reached by their number. */
const MAX_LISTED = 2000;

/** One without a value explains what is wrong with the typed text, and cannot be chosen. */
type Item<T> = vscode.QuickPickItem & { value?: T };

export async function goToWorkItem(debuggee: Debuggee): Promise<void> {
  const { launch, workItem } = debuggee.state.position ?? {};
  if (!launch) return;
  const box = { origin: launch.offset, size: launch.global };
  const last = idAt(box, volume(box.size) - 1);
  const range = `${formatId(box.origin, launch.dimensions)} to ${formatId(last, launch.dimensions)}`;

  const here = workItem ?? box.origin;
  const suggestions: [Id, string][] = [
    [idAt(box, indexOf(box, here) + 1), "next"],
    [idAt(box, Math.max(indexOf(box, here) - 1, 0)), "previous"],
    [firstOfNextGroup(launch, here), "next group"],
    [box.origin, "first"],
    [last, "last"],
  ];
  const chosen = await pick<Id>(
    `Go to a Work-Item of ${launch.kernel}`,
    `Type a global id, from ${range}`,
    (text) => {
      if (!text.trim()) {
        return suggestions
          .filter(([id]) => contains(box, id) && id.join() !== workItem?.join())
          .map(([id, name]) => workItemChoice(launch, id, name));
      }
      const id = parseId(text, box.origin);
      if (id && contains(box, id)) return [workItemChoice(launch, id)];
      return [{ label: `$(warning) The ids of this launch go from ${range}`, alwaysShow: true }];
    },
  );
  if (chosen) await debuggee.request("goTo", { workItem: chosen });
}

function firstOfNextGroup({ offset, global, local }: Launch, id: Id): Id {
  const size = perAxis((axis) => Math.ceil(global[axis] / local[axis]));
  const groups = { origin: perAxis(() => 0), size };
  const group = perAxis((axis) => Math.floor((id[axis] - offset[axis]) / local[axis]));
  const next = idAt(groups, indexOf(groups, group) + 1);
  return perAxis((axis) => offset[axis] + next[axis] * local[axis]);
}

function workItemChoice({ offset, local, dimensions }: Launch, id: Id, name?: string): Item<Id> {
  const group = perAxis((axis) => Math.floor((id[axis] - offset[axis]) / local[axis]));
  const localId = perAxis((axis) => (id[axis] - offset[axis]) % local[axis]);
  const where = `local id ${formatId(localId, dimensions)} in group ${formatId(group, dimensions)}`;
  return {
    label: `Work-item ${formatId(id, dimensions)}`,
    description: name ? `${name} · ${where}` : where,
    alwaysShow: true,
    value: id,
  };
}

export async function goToLaunch(debuggee: Debuggee): Promise<void> {
  const { launches, isProgram } = await debuggee.request("launches", {});
  const present = debuggee.launch?.number;
  const known = ({ number, kernel }: (typeof launches)[number]): Item<Destination> => ({
    label: `Launch ${number}`,
    description: number === present ? `${kernel} · present` : kernel,
    value: { launch: number },
  });
  const later = (label: string, value: Destination): Item<Destination>[] =>
    isProgram ? [{ label, description: "run the program up to it", alwaysShow: true, value }] : [];
  const next = (launches.at(-1)?.number ?? 0) + 1;
  const chosen = await pick<Destination>(
    "Go to a Launch",
    isProgram ? "Type a number, earlier or later, or a kernel's name" : "There is only one launch",
    (typed) => {
      const text = typed.trim().toLowerCase();
      if (/^[1-9]\d*$/.test(text)) {
        const exact = launches.find(({ number }) => number === Number(text));
        return exact ? [known(exact)] : later(`Launch ${text}`, { launch: Number(text) });
      }
      const matching = launches.filter(({ kernel }) => kernel.toLowerCase().includes(text));
      const ahead = [
        ...later(`Launch ${next}`, { launch: next }),
        ...later("End of the last launch", { launch: "last", end: true }),
      ];
      return [
        ...ahead.filter(({ label }) => label.toLowerCase().includes(text)),
        ...matching.slice(-MAX_LISTED).toReversed().map(known),
      ];
    },
  );
  if (chosen) await debuggee.request("goTo", chosen);
}

export async function pickBuffer(buffers: Buffer[]): Promise<string | undefined> {
  if (buffers.length === 0) throw new Error("This launch has no buffers.");
  if (buffers.length === 1) return buffers[0]?.name;
  const items = buffers.map((buffer) => ({
    label: buffer.name,
    description: bufferSummary(buffer),
  }));
  return (await vscode.window.showQuickPick(items, { title: "View a Buffer" }))?.label;
}

/** A quick pick whose items depend on what is typed. */
function pick<T>(
  title: string,
  placeholder: string,
  itemsFor: (text: string) => Item<T>[],
): Promise<T | undefined> {
  const picker = vscode.window.createQuickPick<Item<T>>();
  picker.title = title;
  picker.placeholder = placeholder;
  picker.matchOnDescription = true;
  picker.items = itemsFor("");
  picker.onDidChangeValue((text) => (picker.items = itemsFor(text)));
  picker.show();
  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      // Enter can arrive before the list has caught up with the text.
      const offered = itemsFor(picker.value);
      const label = picker.activeItems[0]?.label;
      const item = offered.length === 1 ? offered[0] : offered.find((it) => it.label === label);
      if (item?.value === undefined) return;
      resolve(item.value);
      picker.hide();
    });
    picker.onDidHide(() => {
      resolve(undefined);
      picker.dispose();
    });
  });
}
