// The canvas: the open image, with its instances on top.

/** @import { Instance, Point } from "./types.js" */
/** @import { Session } from "./session.js" */
import { coalesceByFrame, formatPercent, getElement, getTypedElement, setText, setVisible } from "./dom.js";
import { getLocation } from "./instances.js";
import { Overlay } from "./overlay.js";
import { TiledImage } from "./tiles.js";
import { Viewport } from "./viewport.js";

/** Dispatches `draw` after each frame. */
export class Stage extends EventTarget {
  canvas = getTypedElement("canvas", HTMLCanvasElement);
  #context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  requestDraw = coalesceByFrame(() => this.#draw());
  viewport = new Viewport(this.requestDraw);
  /** @type {{instance: Instance | null, position: Point} | null} */
  hover = null;
  /** @type {{original: Instance | null, current: Instance} | null} An edit that is in progress, and is not saved yet. */
  draft = null;
  isOverlayHidden = false;
  /** @type {TiledImage | null} */
  #image = null;
  /** @type {{source: Instance[], edited: Instance | null, result: Instance[]} | null} */
  #unedited = null;
  #session;

  /** @param {Session} session */
  constructor(session) {
    super();
    this.#session = session;
    this.overlay = new Overlay(this.#context, session, this.viewport);
    session.addEventListener("change", this.requestDraw);
    session.addEventListener("open", () => this.#showImage());
    new ResizeObserver(() => this.#resizeCanvas()).observe(getElement("stage"));
  }

  #showImage() {
    const { image, index, project } = this.#session;
    if (!image) return;
    this.#image = new TiledImage(index, image.preview, project.info.tileSide, this.requestDraw);
    this.hover = this.draft = null;
    this.viewport.imageSize = [image.preview.width, image.preview.height];
    this.viewport.fitImage();
  }

  #resizeCanvas() {
    const { width, height } = getElement("stage").getBoundingClientRect();
    this.viewport.stageSize = [width, height];
    if (this.viewport.isFitted) this.viewport.fitImage();
    this.#draw();
  }

  /**
   * Selects `instance`, and pans to it.
   * @param {Instance | null} instance
   */
  revealInstance(instance) {
    this.#session.select(instance);
    const location = instance && getLocation(instance);
    if (location) this.viewport.revealPoint(location);
  }

  /** Memoised, so that the overlay's cache stays valid during a drag. */
  #listUneditedInstances() {
    const { instances } = this.#session;
    const edited = this.draft?.original ?? null;
    if (this.#unedited?.source !== instances || this.#unedited.edited !== edited) {
      this.#unedited = { source: instances, edited, result: instances.filter((instance) => instance !== edited) };
    }
    return this.#unedited.result;
  }

  #draw() {
    const session = this.#session;
    const { canvas, draft, viewport } = this;
    const [width, height] = viewport.stageSize.map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.#context.clearRect(0, 0, width, height);
    if (session.image) {
      this.#image?.draw(this.#context, viewport);
      const selected = draft?.current ?? (this.isOverlayHidden ? null : session.selected);
      this.overlay.draw(this.isOverlayHidden ? [] : this.#listUneditedInstances(), selected, this.hover);
    }
    setText("zoom-level", formatPercent(viewport.scale + 0.005));
    setVisible("stage-loading", !session.image && !session.loadError);
    setVisible("stage-error", session.loadError !== null);
    setText("stage-error-message", session.loadError ?? "");
    setVisible("stage-suggesting", session.image !== null && session.loader.isWaiting(session.image.annotation));
    getElement("toggle-overlay").ariaPressed = String(this.isOverlayHidden);
    this.dispatchEvent(new Event("draw"));
  }
}
