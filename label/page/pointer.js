// Mouse, pen and touch on the stage: add, select, move, reshape, pan and zoom.

/** @import { Instance, Point } from "./types.js" */
/** @import { Editor } from "./editor.js" */
/** @import { Session } from "./session.js" */
/** @import { Stage } from "./stage.js" */
import { showToast } from "./dom.js";
import {
  confirmInstance,
  getBounds,
  getCenter,
  getDistance,
  getLocation,
  listHandles,
  moveHandle,
  roundPoint,
  translateInstance,
} from "./instances.js";

/** Distances in CSS pixels. */
const DRAG_THRESHOLD = 4;
const HIT_RADIUS = 9;
const TOUCH_HIT_RADIUS = 20;
const DESELECT_DISTANCE = 24;
const ZOOM_PER_WHEEL_PIXEL = 0.002;
const PIXELS_PER_WHEEL_LINE = 32;

/**
 * @typedef {object} Gesture
 * @property {Point} start On the stage.
 * @property {boolean} isDrag
 * @property {Instance | null} target The instance that a click selects, or a drag edits.
 * @property {((point: Point) => Instance) | null} dragTo The edit for a point of the image. Without one, a drag pans.
 */

export class PointerInput {
  /** @type {Map<number, Point>} The pointers that are down. */
  #positions = new Map();
  /** @type {Gesture | null} */
  #gesture = null;
  /**
   * An added object stays selected while the pointer is on it, so a number key right after the click sets its class,
   * and a later one only chooses the next class.
   * @type {Point | null}
   */
  #addedPosition = null;
  #session;
  #stage;
  #editor;

  /**
   * @param {Session} session
   * @param {Stage} stage
   * @param {Editor} editor
   */
  constructor(session, stage, editor) {
    this.#session = session;
    this.#stage = stage;
    this.#editor = editor;
    const { canvas } = stage;
    canvas.addEventListener("pointerdown", (event) => this.#handlePress(event));
    canvas.addEventListener("pointermove", (event) => this.#handleMove(event));
    canvas.addEventListener("pointerup", (event) => this.#handleRelease(event));
    canvas.addEventListener("pointercancel", (event) => {
      this.#positions.delete(event.pointerId);
      this.#cancelGesture();
    });
    canvas.addEventListener("pointerleave", () => this.#updateHover(null));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    // The mouse events that follow a tap would take the focus from the editor.
    canvas.addEventListener("mousedown", (event) => event.preventDefault());
    session.addEventListener("leave", () => this.#cancelGesture());
  }

  /** @type {(event: MouseEvent) => Point} */
  #getPosition({ clientX, clientY }) {
    const { left, top } = this.#stage.canvas.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #cancelGesture() {
    if (this.#gesture) this.#stage.draft = null;
    this.#gesture = null;
    this.#stage.requestDraw();
  }

  /** @param {PointerEvent} event */
  #handlePress(event) {
    const start = this.#getPosition(event);
    this.#stage.canvas.focus();
    this.#stage.canvas.setPointerCapture(event.pointerId);
    this.#positions.set(event.pointerId, start);
    this.#addedPosition = null;
    if (this.#positions.size > 1 || event.button !== 0 || !this.#session.editable) {
      this.#cancelGesture();
    } else {
      const radius = event.pointerType === "touch" ? TOUCH_HIT_RADIUS : HIT_RADIUS;
      this.#gesture = {
        start,
        isDrag: false,
        ...(event.shiftKey ? this.#startAdding(start) : this.#hitTest(start, radius)),
      };
    }
  }

  /** @type {(start: Point, radius: number) => Pick<Gesture, "target" | "dragTo">} */
  #hitTest(start, radius) {
    const { overlay, viewport } = this.#stage;
    const { selected } = this.#session;
    const handles = selected ? listHandles(selected) : [];
    const marker = overlay.findMarker(start, radius);
    const handleIndex = handles.findIndex((handle) => getDistance(viewport.toStage(handle), start) <= radius);
    if (selected && handleIndex >= 0 && marker !== selected) {
      return {
        target: selected,
        dragTo: (point) => moveHandle(selected, handleIndex, roundPoint(viewport.clampToImage(point))),
      };
    }
    const location = marker && getLocation(marker);
    if (!marker || !location) return { ...this.#startAdding(start), target: overlay.findWord(start) };
    const origin = viewport.toImage(start);
    return {
      target: marker,
      dragTo([x, y]) {
        const moved = viewport.clampToImage([location[0] + x - origin[0], location[1] + y - origin[1]]);
        return translateInstance(marker, [moved[0] - location[0], moved[1] - location[1]]);
      },
    };
  }

  /** @type {(start: Point) => Pick<Gesture, "target" | "dragTo">} */
  #startAdding(start) {
    const { viewport } = this.#stage;
    const corner = viewport.toImage(start);
    /** @type {(point: Point) => Instance} */
    const drawBox = (point) => {
      const rect = getBounds([corner, point].map((vertex) => roundPoint(viewport.clampToImage(vertex))));
      return { point: getCenter(rect), rect };
    };
    return { target: null, dragTo: this.#session.task.hasShape ? drawBox : null };
  }

  /** @param {PointerEvent} event */
  #handleMove(event) {
    const { viewport } = this.#stage;
    const position = this.#getPosition(event);
    const previous = this.#positions.get(event.pointerId);
    const gesture = this.#gesture;
    if (!previous) return this.#updateHover(position);
    if (gesture && !gesture.isDrag && getDistance(position, gesture.start) < DRAG_THRESHOLD) return;
    this.#positions.set(event.pointerId, position);
    if (gesture) gesture.isDrag = true;
    if (gesture?.dragTo) {
      const current = gesture.dragTo(viewport.toImage(position));
      const isNewBox = current.text === undefined && current.label === undefined;
      if (isNewBox) gesture.target = null;
      this.#stage.draft = { original: gesture.target, current };
      return this.#stage.requestDraw();
    }
    const pinchAnchor = [...this.#positions].find(([id]) => id !== event.pointerId)?.[1];
    if (pinchAnchor)
      viewport.zoomBy(
        getDistance(position, pinchAnchor) / Math.max(getDistance(previous, pinchAnchor), 1),
        pinchAnchor,
      );
    else viewport.panBy([position[0] - previous[0], position[1] - previous[1]]);
    this.#stage.canvas.dataset.cursor = "grabbing";
  }

  /** @param {Point | null} position */
  #updateHover(position) {
    const stage = this.#stage;
    if (this.#addedPosition && position && getDistance(position, this.#addedPosition) > DESELECT_DISTANCE) {
      this.#addedPosition = null;
      this.#session.select(null);
    }
    const marker = position && stage.overlay.findMarker(position, HIT_RADIUS);
    const hovered = marker ?? (position && stage.overlay.findWord(position));
    stage.canvas.dataset.cursor = marker ? "move" : hovered ? "pointer" : "";
    stage.hover = position && { instance: hovered, position };
    stage.requestDraw();
  }

  /** @param {PointerEvent} event */
  #handleRelease(event) {
    const session = this.#session;
    const { draft, viewport, canvas } = this.#stage;
    const gesture = this.#gesture;
    this.#positions.delete(event.pointerId);
    this.#cancelGesture();
    canvas.dataset.cursor = "";
    if (!gesture) return;
    const point = viewport.toImage(gesture.start);
    if (gesture.isDrag) {
      if (draft?.original) session.replaceInstance(draft.original, confirmInstance(draft.current));
      else if (draft) this.#addInstance(draft.current, event);
    } else if (gesture.target) {
      if (session.task.hasText || gesture.target === session.selected) this.#editor.open(gesture.target);
      else session.select(gesture.target);
    } else if (getDistance(point, viewport.clampToImage(point)) > 0) {
      session.select(null);
    } else if (session.task.hasShape) {
      showToast(`Drag to draw a box: ${session.task.name} needs more than a point.`);
    } else {
      this.#addInstance({ point: roundPoint(point) }, event);
    }
  }

  /** @type {(located: Instance, event: PointerEvent) => void} */
  #addInstance(located, event) {
    const { task, activeClass } = this.#session;
    const { rect } = located;
    if (rect && (rect[0] === rect[2] || rect[1] === rect[3])) return;
    const instance = task.hasClass && activeClass !== null ? { ...located, label: activeClass } : located;
    if (task.hasText || activeClass === null) return this.#editor.open(instance);
    this.#session.replaceInstance(null, instance);
    // A finger never hovers away.
    if (event.pointerType === "touch") this.#session.select(null);
    else this.#addedPosition = this.#getPosition(event);
  }

  /** @param {WheelEvent} event */
  #handleWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_WHEEL_LINE);
    // A pinch on a touchpad arrives as a wheel event with Ctrl, in smaller steps.
    const gain = event.ctrlKey && Math.abs(pixels) < 50 ? 5 : 1;
    this.#stage.viewport.zoomBy(Math.exp(-pixels * gain * ZOOM_PER_WHEEL_PIXEL), this.#getPosition(event));
  }
}
