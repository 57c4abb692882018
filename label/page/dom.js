// DOM helpers. Text only ever enters the page as text nodes; the Content Security Policy forbids HTML strings.

const TOAST_DURATION_MS = 5000;
let toastTimer = 0;

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function getTypedElement(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new TypeError(`#${id} is not an ${type.name}`);
  return element;
}

/** @param {string} id */
export const getElement = (id) => getTypedElement(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * Leaves an unchanged element alone, so that its text stays selected and is not announced again.
 * @type {(id: string, text: string) => void}
 */
export function setText(id, text) {
  const element = getElement(id);
  if (element.textContent !== text) element.textContent = text;
}

/** @type {(id: string, isVisible: boolean) => void} */
export function setVisible(id, isVisible) {
  getElement(id).hidden = !isVisible;
}

/** @param {string} message */
export function showToast(message) {
  setText("toast", message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText("toast", ""), TOAST_DURATION_MS);
}

/** @type {(count: number, noun: string) => string} */
export const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} fraction */
export const formatPercent = (fraction) => `${Math.floor(fraction * 100)}%`;

/**
 * Returns a function that schedules `callback` for the next frame, at most once.
 * @param {() => void} callback
 */
export function coalesceByFrame(callback) {
  let isScheduled = false;
  return () => {
    if (isScheduled) return;
    isScheduled = true;
    requestAnimationFrame(() => {
      isScheduled = false;
      callback();
    });
  };
}
