// Pure functions of instances. An edit returns a copy that keeps every other field.

/** @import { Instance, Point, Rect } from "./types.js" */

export const ILLEGIBLE = "###";
/** Within this many pixels, a label stands for a suggestion that has no outline. */
const MATCH_DISTANCE = 32;
const BEZIER_SAMPLES = 8;

/** @type {(instance: Instance) => boolean} */
export const isSuggestion = (instance) => instance.score !== undefined;

/** @type {(instance: Instance) => boolean} */
export const isIgnored = (instance) => instance.text === ILLEGIBLE || instance.difficult === true;

/** @type {(instance: Instance) => Instance} */
export const confirmInstance = (instance) => (isSuggestion(instance) ? { ...instance, score: undefined } : instance);

/** @type {(point: Point) => Point} */
export const roundPoint = ([x, y]) => [Math.round(x * 100) / 100, Math.round(y * 100) / 100];

/** @type {(first: Point, second: Point) => number} */
export const getDistance = (first, second) => Math.hypot(first[0] - second[0], first[1] - second[1]);

/** @type {(points: Point[]) => Rect} */
export function getBounds(points) {
  /** @type {Rect} */
  let bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    bounds = [Math.min(bounds[0], x), Math.min(bounds[1], y), Math.max(bounds[2], x), Math.max(bounds[3], y)];
  }
  return bounds;
}

/** @type {(rect: Rect) => Point} */
export const getCenter = ([x0, y0, x1, y1]) => roundPoint([(x0 + x1) / 2, (y0 + y1) / 2]);

/** @type {(rect: Rect) => Point[]} */
const listCorners = ([x0, y0, x1, y1]) => [
  [x0, y0],
  [x1, y0],
  [x1, y1],
  [x0, y1],
];

/** @type {(controls: Point[]) => Point[]} */
function sampleCubic(controls) {
  return Array.from({ length: BEZIER_SAMPLES + 1 }, (_, step) => {
    const t = step / BEZIER_SAMPLES;
    const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
    /** @param {number} axis */
    const interpolate = (axis) => weights.reduce((sum, weight, index) => sum + weight * controls[index][axis], 0);
    return [interpolate(0), interpolate(1)];
  });
}

/**
 * Its shape as a polygon, or no vertex.
 * @type {(instance: Instance) => Point[]}
 */
export function getOutline({ polygon, bezier, chars, rect, extent }) {
  if (polygon && polygon.length >= 3) return polygon;
  if (bezier) return [...sampleCubic(bezier.slice(0, 4)), ...sampleCubic(bezier.slice(4))];
  if (chars?.length) {
    const bottom = chars.toReversed().flatMap(({ quad }) => quad.slice(2));
    return [...chars.flatMap(({ quad }) => quad.slice(0, 2)), ...bottom];
  }
  return rect ? listCorners(rect) : (extent ?? []);
}

/**
 * Its point, else the centre of its shape. A word of a plain list has neither.
 * @type {(instance: Instance) => Point | null}
 */
export function getLocation(instance) {
  if (instance.point) return instance.point;
  const outline = getOutline(instance);
  return outline.length > 0 ? getCenter(getBounds(outline)) : null;
}

/**
 * The even-odd rule.
 * @type {(outline: Point[], point: Point) => boolean}
 */
export function containsPoint(outline, [x, y]) {
  const crossings = outline.filter(([x0, y0], index) => {
    const [x1, y1] = outline[(index + 1) % outline.length];
    return y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0);
  });
  return crossings.length % 2 === 1;
}

/** @type {(instance: Instance, offset: Point) => Instance} */
export function translateInstance(instance, [dx, dy]) {
  /** @type {(point: Point) => Point} */
  const move = ([x, y]) => roundPoint([x + dx, y + dy]);
  const { point, rect, polygon, bezier, chars, keypoints, extent } = instance;
  return {
    ...instance,
    point: point && move(point),
    rect: rect && [...move([rect[0], rect[1]]), ...move([rect[2], rect[3]])],
    polygon: polygon?.map(move),
    bezier: bezier?.map(move),
    extent: extent?.map(move),
    chars: chars?.map((character) => ({ ...character, quad: character.quad.map(move) })),
    keypoints:
      keypoints &&
      Object.fromEntries(Object.entries(keypoints).map(([name, keypoint]) => [name, keypoint && move(keypoint)])),
  };
}

/**
 * The vertices that can be dragged: those of a polygon or a box that no other shape depends on.
 * @type {(instance: Instance) => Point[]}
 */
export function listHandles({ polygon, bezier, chars, rect }) {
  if (bezier || chars?.length) return [];
  return polygon?.length ? polygon : rect ? listCorners(rect) : [];
}

/** @type {(instance: Instance, handleIndex: number, target: Point) => Instance} */
export function moveHandle(instance, handleIndex, target) {
  const handles = listHandles(instance).with(handleIndex, target);
  const polygon = instance.polygon?.length ? handles : undefined;
  const bounds = getBounds(polygon ?? [target, handles[(handleIndex + 2) % 4]]);
  const reshaped = { ...instance, polygon, rect: instance.rect && bounds };
  // A box's point is its centre. A polygon keeps its point while that is inside it.
  const keepsPoint = polygon && instance.point && containsPoint(polygon, instance.point);
  return keepsPoint ? reshaped : { ...reshaped, point: getCenter(bounds) };
}

/**
 * Character boxes follow a text of the same length. For another length, only their outline remains valid.
 * @type {(instance: Instance, text: string) => Instance}
 */
export function changeText(instance, text) {
  if (text === instance.text) return instance;
  const { chars } = instance;
  const letters = [...text];
  if (!chars?.length) return { ...instance, text };
  if (chars.length === letters.length && text !== ILLEGIBLE) {
    return { ...instance, text, chars: chars.map((character, index) => ({ ...character, text: letters[index] })) };
  }
  return { ...instance, text, chars: undefined, polygon: instance.bezier ? instance.polygon : getOutline(instance) };
}

/**
 * A key that is equal for instances with equal labelled fields, in any order.
 * @type {(instance: Instance) => string}
 */
function computeKey(instance) {
  return JSON.stringify({ ...instance, extent: undefined }, (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([first], [second]) => (first < second ? -1 : 1)))
      : value,
  );
}

/**
 * Equal instances get distinct keys, since a list of words without points may repeat one.
 * @type {(instances: Instance[]) => Map<string, Instance>}
 */
function indexByKey(instances) {
  const instancesByKey = new Map();
  for (const instance of instances) {
    let key = computeKey(instance);
    while (instancesByKey.has(key)) key += "+";
    instancesByKey.set(key, instance);
  }
  return instancesByKey;
}

/**
 * A three-way merge: `theirs`, without what `ours` removed from `base` and with what it added.
 * Objects of `ours` are reused, so that a selection survives.
 * @type {(base: Instance[], ours: Instance[], theirs: Instance[]) => Instance[]}
 */
export function mergeInstances(base, ours, theirs) {
  const baseKeys = indexByKey(base);
  const ourInstances = indexByKey(ours);
  const theirInstances = indexByKey(theirs);
  const kept = [...theirInstances].filter(([key]) => ourInstances.has(key) || !baseKeys.has(key));
  const added = [...ourInstances].filter(([key]) => !baseKeys.has(key) && !theirInstances.has(key));
  return [...kept, ...added].map(([key, instance]) => ourInstances.get(key) ?? instance);
}

/**
 * The labels of `instances`, and the `suggestions` that no label stands for. Each label cancels its nearest one.
 * @type {(instances: Instance[], suggestions: Instance[]) => Instance[]}
 */
export function replaceSuggestions(instances, suggestions) {
  const labels = instances.filter((instance) => !isSuggestion(instance));
  const remaining = new Map(suggestions.map((suggestion) => [suggestion, getOutline(suggestion)]));
  for (const label of labels) {
    const location = getLocation(label);
    const labelOutline = getOutline(label);
    let nearest = null;
    let minDistance = Infinity;
    for (const [suggestion, outline] of remaining) {
      if (!location || !suggestion.point) continue;
      const distance = getDistance(location, suggestion.point);
      if (distance >= minDistance) continue;
      const isInside = containsPoint(outline, location) || containsPoint(labelOutline, suggestion.point);
      if (isInside || (outline.length === 0 && distance <= MATCH_DISTANCE)) {
        nearest = suggestion;
        minDistance = distance;
      }
    }
    if (nearest) remaining.delete(nearest);
  }
  return [...labels, ...remaining.keys()];
}
