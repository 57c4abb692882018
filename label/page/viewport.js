// The transform between the image's upright pixels and the stage's CSS pixels.

/** @import { Point } from "./types.js" */

const FIT_MARGIN = 24;
const MAX_FIT_SCALE = 4;
const MAX_SCALE = 40;
/** At least this much of the image stays on the stage, and a revealed point stays this far from its edge. */
const EDGE_MARGIN = 60;

/** @type {(value: number, min: number, max: number) => number} */
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

export class Viewport {
  scale = 1;
  /** @type {Point} Where the image's origin is on the stage. */
  offset = [0, 0];
  /** @type {Point} */
  stageSize = [1, 1];
  /** @type {Point} */
  imageSize = [1, 1];
  /** A fitted image is fitted again when the stage is resized. */
  isFitted = true;
  #notify;

  /** @param {() => void} notify */
  constructor(notify) {
    this.#notify = notify;
  }

  /** @type {(point: Point) => Point} */
  toStage([x, y]) {
    return [x * this.scale + this.offset[0], y * this.scale + this.offset[1]];
  }

  /** @type {(point: Point) => Point} */
  toImage([x, y]) {
    return [(x - this.offset[0]) / this.scale, (y - this.offset[1]) / this.scale];
  }

  /** @type {(point: Point) => Point} */
  clampToImage([x, y]) {
    return [clamp(x, 0, this.imageSize[0]), clamp(y, 0, this.imageSize[1])];
  }

  /** @type {(getCoordinate: (stageSide: number, imageSide: number, axis: number) => number) => Point} */
  #mapAxes(getCoordinate) {
    return [
      getCoordinate(this.stageSize[0], this.imageSize[0], 0),
      getCoordinate(this.stageSize[1], this.imageSize[1], 1),
    ];
  }

  #getFitScale() {
    const scales = this.#mapAxes((stage, image) => Math.max(stage - 2 * FIT_MARGIN, 1) / image);
    return Math.min(...scales, MAX_FIT_SCALE);
  }

  fitImage() {
    this.scale = this.#getFitScale();
    this.offset = this.#mapAxes((stage, image) => (stage - image * this.scale) / 2);
    this.isFitted = true;
    this.#notify();
  }

  /** @param {Point} delta In the stage's pixels. */
  panBy(delta) {
    this.offset = this.#mapAxes((stage, image, axis) =>
      clamp(this.offset[axis] + delta[axis], EDGE_MARGIN - image * this.scale, stage - EDGE_MARGIN),
    );
    this.isFitted = false;
    this.#notify();
  }

  /**
   * @param {number} factor
   * @param {Point} [anchor] The point of the stage that stays fixed; by default its centre.
   */
  zoomBy(factor, anchor = this.#mapAxes((stage) => stage / 2)) {
    const fixed = this.toImage(anchor);
    this.scale = clamp(this.scale * factor, Math.min(this.#getFitScale(), 1) / 2, MAX_SCALE);
    const moved = this.toStage(fixed);
    this.panBy([anchor[0] - moved[0], anchor[1] - moved[1]]);
  }

  /**
   * Centres `point` of the image, unless it is in view.
   * @param {Point} point
   */
  revealPoint(point) {
    const position = this.toStage(point);
    const isInView = position.every(
      (value, axis) => value >= EDGE_MARGIN && value <= this.stageSize[axis] - EDGE_MARGIN,
    );
    if (!isInView && !this.isFitted) this.panBy(this.#mapAxes((stage, _, axis) => stage / 2 - position[axis]));
  }
}
