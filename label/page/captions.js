// Lays out and draws the names beside instances.

/** @import { Point, Rect } from "./types.js" */
import { COLORS } from "./appearance.js";
import { clamp } from "./viewport.js";

const HEIGHT = 19;
const PADDING = 6;
const MAX_LENGTH = 32;
/** A caption fades under the pointer, since it may cover something that has no label yet. */
const FADED_OPACITY = 0.12;

/**
 * @typedef {object} Caption
 * @property {string} text
 * @property {string} color
 * @property {boolean} isFilled
 * @property {boolean} isRequired Whether it is drawn even where it covers another.
 * @property {Rect} anchor What it names, in the stage's pixels.
 */

/** @type {(first: Rect, second: Rect) => boolean} */
const overlaps = (first, second) =>
  first[0] < second[2] && second[0] < first[2] && first[1] < second[3] && second[1] < first[3];

/**
 * Above, below, right and left of `anchor`.
 * @type {(anchor: Rect, width: number, stageSize: Point) => Rect[]}
 */
function listPositions([x0, y0, x1, y1], width, stageSize) {
  /** @type {(x: number, y: number) => Rect} */
  const createRect = (x, y) => {
    const left = Math.round(clamp(x, 0, stageSize[0] - width));
    const top = Math.round(clamp(y, 0, stageSize[1] - HEIGHT));
    return [left, top, left + width, top + HEIGHT];
  };
  const middle = (y0 + y1 - HEIGHT) / 2;
  return [
    createRect(x0, y0 - HEIGHT - 3),
    createRect(x0, y1 + 3),
    createRect(x1 + 4, middle),
    createRect(x0 - width - 4, middle),
  ];
}

/**
 * Greedily puts each caption where it covers no obstacle and no earlier caption, or leaves it out.
 * @param {CanvasRenderingContext2D} context
 * @param {Caption[]} captions
 * @param {Rect[]} obstacles
 * @param {Point} stageSize
 * @param {Point | null} pointer
 */
export function drawCaptions(context, captions, obstacles, stageSize, pointer) {
  const occupied = [...obstacles];
  Object.assign(context, { font: "600 12px system-ui, sans-serif", textBaseline: "middle", lineWidth: 1 });
  for (const { text, color, isFilled, isRequired, anchor } of captions) {
    if (!overlaps(anchor, [0, 0, ...stageSize])) continue;
    const shortText = text.length > MAX_LENGTH ? `${text.slice(0, MAX_LENGTH)}…` : text;
    const width = Math.ceil(context.measureText(shortText).width) + 2 * PADDING;
    const positions = listPositions(anchor, width, stageSize);
    const free = positions.find((position) => !occupied.some((other) => overlaps(position, other)));
    const rect = free ?? (isRequired ? positions[0] : null);
    if (!rect) continue;
    occupied.push(rect);
    context.globalAlpha = pointer && overlaps(rect, [...pointer, ...pointer]) ? FADED_OPACITY : 1;
    context.beginPath();
    context.roundRect(rect[0] + 0.5, rect[1] + 0.5, width - 1, HEIGHT - 1, 4);
    Object.assign(context, { fillStyle: isFilled ? color : COLORS.dark, strokeStyle: color }).fill();
    context.stroke();
    context.fillStyle = isFilled ? COLORS.dark : COLORS.light;
    context.fillText(shortText, rect[0] + PADDING, rect[1] + HEIGHT / 2 + 0.5);
  }
  context.globalAlpha = 1;
}
