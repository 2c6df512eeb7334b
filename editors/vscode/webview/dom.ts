// Making elements. Strings only ever become text nodes.

type Child = Node | string | false | null | undefined;

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((it): it is Node | string => !!it));
}

export function button(label: string, onclick: () => void, className = ""): HTMLButtonElement {
  return el("button", { type: "button", onclick, className }, label);
}

/** A line of text that Enter submits. */
export function field(label: string, onSubmit: (text: string) => void): HTMLInputElement {
  const input = el("input", { ariaLabel: label, placeholder: label, spellcheck: false });
  input.onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) onSubmit(input.value.trim());
  };
  return input;
}

/**
 * VS Code focuses a page as a whole, where keys would do nothing. This passes the focus on, at such
 * times and whenever the returned function is called.
 */
export function defaultFocus(focus: () => void): () => void {
  const passOn = () => {
    if (document.hasFocus() && document.activeElement === document.body) focus();
  };
  addEventListener("focus", passOn);
  return passOn;
}

/** Gives an element `count` children. The old ones are kept, so that a click outlasts a redraw. */
export function childrenOf(parent: HTMLElement, count: number): HTMLElement[] {
  while (parent.childElementCount > count) parent.lastElementChild?.remove();
  while (parent.childElementCount < count) parent.append(el("div"));
  return [...parent.children] as HTMLElement[];
}

/** Buttons of which one is pressed. */
export class Switch<Value extends string> {
  readonly element = el("div", { className: "switch", role: "group" });
  private readonly buttons = new Map<Value, HTMLButtonElement>();

  constructor(
    labels: Record<Value, string>,
    public value: NoInfer<Value>,
    onChange: () => void,
  ) {
    for (const choice of Object.keys(labels) as Value[]) {
      const press = () => {
        this.set(choice);
        onChange();
      };
      this.buttons.set(choice, button(labels[choice], press));
    }
    this.element.append(...this.buttons.values());
    this.set(value);
  }

  set(value: Value): void {
    this.value = value;
    for (const [choice, it] of this.buttons) it.ariaPressed = String(choice === value);
  }
}
