/** Replaces FlowGram's way of styling elements, which writes whole `style` attributes. A strict CSP forbids that. */
import { domUtils } from "@flowgram.ai/free-layout-editor";

const applied = new WeakMap<HTMLElement, string>();
const UNITLESS = ["opacity", "zIndex", "scale"];

domUtils.setStyle = (element, styles) => {
  // FlowGram pans by `left` and `top`, which paints every card again. A transform only moves what is painted.
  if (element.classList.contains("gedit-playground-pipeline")) {
    element.style.transform = `translate(${Math.round(Number(styles.left))}px, ${Math.round(Number(styles.top))}px)`;
    return;
  }
  const withUnit = ([key, value]: [string, unknown]) => [
    key,
    typeof value === "number" && !UNITLESS.includes(key) ? `${value}px` : value,
  ];
  if (applied.get(element) === JSON.stringify(styles)) return;
  applied.set(element, JSON.stringify(styles));
  element.style.cssText = "";
  Object.assign(element.style, Object.fromEntries(Object.entries(styles).map(withUnit)));
};
