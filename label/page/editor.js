// The form beside an instance, in which its text and its class are typed.

/** @import { Instance } from "./types.js" */
/** @import { Session } from "./session.js" */
/** @import { Stage } from "./stage.js" */
import { getElement, getTypedElement, showToast } from "./dom.js";
import {
  ILLEGIBLE,
  changeText,
  confirmInstance,
  getBounds,
  getLocation,
  getOutline,
  isSuggestion,
} from "./instances.js";
import { clamp } from "./viewport.js";

/** The distances, in CSS pixels, to an outline and to a bare point, whose word's height is unknown. */
const OUTLINE_GAP = 10;
const POINT_GAP = 34;

export class Editor {
  #form = getTypedElement("editor", HTMLFormElement);
  #textInput = getTypedElement("editor-text", HTMLInputElement);
  #classInput = getTypedElement("editor-class", HTMLInputElement);
  /** @type {{original: Instance | null, current: Instance} | null} */
  #target = null;
  #session;
  #stage;

  /**
   * @param {Session} session
   * @param {Stage} stage
   */
  constructor(session, stage) {
    this.#session = session;
    this.#stage = stage;
    this.#textInput.hidden = !session.task.hasText;
    this.#classInput.hidden = !session.task.hasClass;
    getElement("editor-illegible").hidden = !session.task.hasText;
    stage.addEventListener("draw", () => this.#updatePosition());
    session.addEventListener("leave", () => this.close());
    this.#form.addEventListener("input", () => session.notify());
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit();
    });
    this.#form.addEventListener("keydown", (event) => {
      if (event.isComposing) return;
      if (event.key === "Escape") this.cancel();
      if (event.code === "KeyI" && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        this.#submitIllegible();
      }
    });
    getElement("editor-illegible").addEventListener("click", () => this.#submitIllegible());
    getElement("editor-delete").addEventListener("click", () => {
      const original = this.#target?.original;
      this.cancel();
      if (original) session.replaceInstance(original, null);
    });
    // A press anywhere else keeps what was typed.
    document.addEventListener(
      "pointerdown",
      (event) => !event.composedPath().includes(this.#form) && this.close(),
      true,
    );
  }

  /** Whether something was typed that is not saved yet. */
  get isModified() {
    const { hasText, hasClass } = this.#session.task;
    const inputs = [...(hasText ? [this.#textInput] : []), ...(hasClass ? [this.#classInput] : [])];
    return this.#target !== null && inputs.some((input) => input.value !== input.defaultValue);
  }

  /**
   * @param {Instance} instance One of the image's instances, or a new one.
   * @param {boolean} [focusesClass]
   */
  open(instance, focusesClass = false) {
    const session = this.#session;
    this.close();
    if (!session.editable) return;
    const original = session.instances.includes(instance) ? instance : null;
    this.#target = this.#stage.draft = { original, current: instance };
    this.#textInput.defaultValue = instance.text === ILLEGIBLE ? "" : (instance.text ?? "");
    this.#classInput.defaultValue = instance.label ?? "";
    this.#form.reset();
    getElement("class-names").replaceChildren(...session.project.listKnownClasses().map((name) => new Option(name)));
    this.#form.hidden = false;
    this.#updatePosition();
    const input = focusesClass || !session.task.hasText ? this.#classInput : this.#textInput;
    input.focus({ preventScroll: true });
    input.select();
    session.select(original);
  }

  /** Saves what was typed. An untouched suggestion stays a suggestion. */
  close() {
    if (this.isModified && !this.#commit() && this.#textInput.value.trim())
      showToast("The word needs a class, and was not kept.");
    this.cancel();
  }

  cancel() {
    if (!this.#target) return;
    if (this.#form.contains(document.activeElement)) this.#stage.canvas.focus();
    this.#target = this.#stage.draft = null;
    this.#form.hidden = true;
    this.#session.notify();
  }

  #submitIllegible() {
    this.#textInput.value = ILLEGIBLE;
    this.#submit();
  }

  #submit() {
    const original = this.#target?.original;
    if (!this.#session.editable) return;
    if (!this.#commit()) {
      const needsClass = this.#session.task.hasClass && this.#textInput.value.trim() !== "";
      if (needsClass) this.#classInput.focus();
      else this.cancel();
      return;
    }
    this.cancel();
    if (original && isSuggestion(original)) this.#stage.revealInstance(this.#session.findNextSuggestion());
  }

  /** Returns false if a field that the task needs is empty. */
  #commit() {
    const session = this.#session;
    if (!this.#target) return false;
    const { original, current } = this.#target;
    const text = this.#textInput.value.trim().normalize();
    const label = session.project.resolveClass(this.#classInput.value);
    const { hasText, hasClass } = session.task;
    if ((hasText && !text) || (hasClass && !label && text !== ILLEGIBLE)) return false;
    let instance = confirmInstance(hasText ? changeText(current, text) : current);
    if (hasClass && label) {
      session.activeClass = label;
      if (label !== instance.label) instance = { ...instance, label };
    }
    session.replaceInstance(original, instance);
    return true;
  }

  #updatePosition() {
    if (!this.#target) return;
    const { viewport } = this.#stage;
    const [stageWidth, stageHeight] = viewport.stageSize;
    const { offsetWidth, offsetHeight, style } = this.#form;
    const outline = getOutline(this.#target.current);
    const gap = outline.length > 0 ? OUTLINE_GAP : POINT_GAP;
    const points = outline.length > 0 ? outline : [getLocation(this.#target.current) ?? [0, 0]];
    const [x0, y0, x1, y1] = getBounds(points.map((point) => viewport.toStage(point)));
    const top = y1 + gap + offsetHeight <= stageHeight ? y1 + gap : y0 - gap - offsetHeight;
    style.left = `${clamp((x0 + x1 - offsetWidth) / 2, 4, stageWidth - offsetWidth - 4)}px`;
    style.top = `${clamp(top, 4, stageHeight - offsetHeight - 4)}px`;
  }
}
