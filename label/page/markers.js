// Draws the points of instances: a disc for a label, and a ring for a suggestion.

/** @import { Instance, Point } from "./types.js" */
/** @import { Session } from "./session.js" */
/** @import { Viewport } from "./viewport.js" */
import { COLORS, getInstanceColor } from "./appearance.js";
import { getLocation, isSuggestion } from "./instances.js";

export const MARKER_RADIUS = 5;
/** In a crowd, and inside a word's outline, where a larger marker would hide a letter. */
export const SMALL_MARKER_RADIUS = 2.5;
/** How far the cached layer extends past each edge of the stage, in CSS pixels. */
const LAYER_MARGIN = 400;

/** @type {Map<string, OffscreenCanvas>} Copying a sprite is faster than filling paths. */
const sprites = new Map();

/** @param {OffscreenCanvas} canvas */
const getContext = (canvas) => /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));

/** @type {(color: string, isHollow: boolean, radius: number) => OffscreenCanvas} */
function createSprite(color, isHollow, radius) {
  const side = Math.ceil(2 * (radius + 1) * devicePixelRatio);
  const sprite = new OffscreenCanvas(side, side);
  const context = getContext(sprite);
  /** @type {(discRadius: number, fillStyle: string) => void} */
  const fillDisc = (discRadius, fillStyle) => {
    context.beginPath();
    context.arc(side / 2, side / 2, discRadius * devicePixelRatio, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle }).fill();
  };
  fillDisc(radius + 1, COLORS.dark);
  fillDisc(radius, color);
  if (isHollow) fillDisc(radius / 2, COLORS.dark);
  return sprite;
}

/**
 * @param {CanvasDrawImage} context With the identity transform.
 * @param {Session} session
 * @param {Instance} instance
 * @param {Point} position In CSS pixels.
 * @param {number} radius
 */
export function drawMarker(context, session, instance, [x, y], radius) {
  const color = getInstanceColor(session, instance);
  const key = `${color} ${isSuggestion(instance)} ${radius} ${devicePixelRatio}`;
  const sprite = sprites.get(key) ?? createSprite(color, isSuggestion(instance), radius);
  sprites.set(key, sprite);
  context.drawImage(
    sprite,
    Math.round(x * devicePixelRatio - sprite.width / 2),
    Math.round(y * devicePixelRatio - sprite.height / 2),
  );
}

/** Thousands of markers, rendered once, so that panning copies one bitmap. */
export class MarkerLayer {
  #canvas = new OffscreenCanvas(1, 1);
  /** @type {unknown[]} What the rendering depends on, other than the viewport's offset. */
  #dependencies = [];
  /** @type {Point} The viewport's offset when it was rendered. */
  #offset = [0, 0];

  /**
   * @param {CanvasDrawImage} context With the identity transform.
   * @param {Session} session
   * @param {Viewport} viewport
   * @param {Instance[]} instances Compared by identity.
   */
  draw(context, session, viewport, instances) {
    const { classes, model } = session.project;
    const dependencies = [instances, viewport.scale, viewport.stageSize, devicePixelRatio, classes.length, model];
    const getShift = () => viewport.offset.map((value, axis) => value - this.#offset[axis]);
    const isOutdated = dependencies.some((value, index) => value !== this.#dependencies[index]);
    if (isOutdated || getShift().some((shift) => Math.abs(shift) > LAYER_MARGIN)) {
      this.#dependencies = dependencies;
      this.#render(session, viewport, instances);
    }
    const [left, top] = getShift().map((shift) => Math.round((shift - LAYER_MARGIN) * devicePixelRatio));
    context.drawImage(this.#canvas, left, top);
  }

  /** @type {(session: Session, viewport: Viewport, instances: Instance[]) => void} */
  #render(session, viewport, instances) {
    const [width, height] = viewport.stageSize.map((side) => side + 2 * LAYER_MARGIN);
    // Setting the size clears it.
    Object.assign(this.#canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = getContext(this.#canvas);
    this.#offset = viewport.offset;
    for (const instance of instances) {
      const location = getLocation(instance);
      if (!location) continue;
      const [x, y] = viewport.toStage(location).map((value) => value + LAYER_MARGIN);
      if (Math.min(x, y, width - x, height - y) >= 0)
        drawMarker(context, session, instance, [x, y], SMALL_MARKER_RADIUS);
    }
  }
}
