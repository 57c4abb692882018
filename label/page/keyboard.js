// Binds the commands to keys and buttons, and lists them in the help dialog.

/** @import { Command } from "./commands.js" */
/** @import { Editor } from "./editor.js" */
/** @import { Session } from "./session.js" */
import { createElement, getElement } from "./dom.js";

/** @type {Record<string, string | undefined>} */
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", Escape: "Esc" };
const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);

/**
 * A key as the commands name it. Ctrl stands for ⌘ too.
 * @param {KeyboardEvent} event
 */
function formatKey({ key, code, shiftKey, ctrlKey, metaKey, altKey }) {
  // AZERTY has symbols on its digit keys, and a Cyrillic or Greek layout has no Latin letter.
  const isPhysical = /^Key[A-Z]$/.test(code)
    ? /^[^ -~]$/.test(key)
    : /^Digit\d$/.test(code) && !shiftKey && key !== "-";
  const name = isPhysical ? code.slice(-1) : (KEY_NAMES[key] ?? (key.length === 1 ? key.toUpperCase() : key));
  const hasShift = shiftKey && (key.length > 1 || /^[A-Z]$/.test(name));
  return `${altKey ? "Alt+" : ""}${ctrlKey || metaKey ? "Ctrl+" : ""}${hasShift ? "Shift+" : ""}${name}`;
}

/** @param {Command} command */
function listKeyLabels({ keys, keyLabel }) {
  return (keyLabel ? [keyLabel] : keys).map((key) => (IS_APPLE ? key.replace("Ctrl+", "⌘") : key));
}

/** @param {Record<string, Command[]>} groups */
function renderHelp(groups) {
  /** @param {Command} command */
  const createRow = (command) => {
    const keys = listKeyLabels(command).map((key) => createElement("kbd", "", key));
    return createElement("div", "shortcut", createElement("span", "", command.title), ...keys);
  };
  const sections = Object.entries(groups).map(([heading, commands]) =>
    createElement("section", "", createElement("h3", "", heading), ...commands.map(createRow)),
  );
  getElement("help-keys").prepend(...sections);
}

/**
 * In a dialog, a key presses the visible button that names it in `data-key`.
 * @type {(dialog: Element, event: KeyboardEvent) => void}
 */
function handleDialogKey(dialog, event) {
  const key = formatKey(event);
  const button = [...dialog.querySelectorAll("button")].find(({ dataset, hidden }) => dataset.key === key && !hidden);
  if (button && !event.repeat) button.click();
}

/**
 * Returns the function that updates which buttons are enabled.
 * @type {(groups: Record<string, Command[]>, session: Session, editor: Editor) => () => void}
 */
export function bindCommands(groups, session, editor) {
  const commands = Object.values(groups).flat();
  /** @param {Command} command */
  const isEnabled = (command) => !command.isEnabled || Boolean(command.isEnabled());
  renderHelp(groups);

  document.addEventListener("keydown", (event) => {
    const dialog = document.querySelector("dialog[open]");
    if (dialog) return handleDialogKey(dialog, event);
    const key = formatKey(event);
    const target = /** @type {HTMLElement} */ (event.target);
    if (target.matches("input, select")) {
      if (key === "Esc") getElement("canvas").focus();
      return;
    }
    if (key === "Enter" && target.matches("button, summary")) return;
    const command = commands.find(({ keys }) => keys.includes(key));
    if (!command) return;
    event.preventDefault();
    // A held arrow key advances only as fast as images load.
    if (event.repeat && (!command.repeats || !session.image)) return;
    editor.close();
    if (isEnabled(command)) command.run(key);
  });

  // After a click the keys go to the stage, so that Enter does not press the same button again.
  document.addEventListener("mousedown", (event) => {
    if (!(/** @type {Element} */ (event.target).closest("button:not(dialog *)"))) return;
    event.preventDefault();
    if (getElement("editor").hidden) getElement("canvas").focus();
  });

  const bindings = [...document.querySelectorAll("button")].flatMap((button) => {
    const command = commands.find(({ id }) => id === button.dataset.command);
    if (!command) return [];
    button.title = `${command.title} (${listKeyLabels(command)[0]})`;
    if (!button.textContent.trim()) button.ariaLabel = command.title;
    button.addEventListener("click", () => isEnabled(command) && command.run(""));
    return [{ button, command }];
  });
  return () => bindings.forEach(({ button, command }) => (button.disabled = !isEnabled(command)));
}
