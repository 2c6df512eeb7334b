import { button, el } from "./dom";

export interface Point {
  x: number;
  y: number;
}

/** Offers some actions near a point of the window. Focus returns to where it was. */
export function showMenu(at: Point, title: string, actions: Record<string, () => void>): void {
  const items = Object.entries(actions).map(([label, action]) => {
    const item = button(label, () => {
      menu.close();
      action();
    });
    item.role = "menuitem";
    item.onpointerenter = () => item.focus();
    return item;
  });
  const menu = el(
    "dialog",
    { className: "menu", role: "menu", ariaLabel: title },
    el("p", {}, title),
    ...items,
  );
  menu.onclose = () => menu.remove();
  // A press on the backdrop has the dialog itself as its target.
  menu.onpointerdown = ({ target }) => target === menu && menu.close();
  menu.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const present = items.findIndex((item) => item === document.activeElement);
    items.at((present + step) % items.length)?.focus();
  };
  document.body.append(menu);
  menu.showModal();
  menu.style.left = `${Math.max(Math.min(at.x, innerWidth - menu.offsetWidth - 4), 0)}px`;
  menu.style.top = `${Math.max(Math.min(at.y, innerHeight - menu.offsetHeight - 4), 0)}px`;
}
