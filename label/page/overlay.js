// Draws instances over the image, and finds the one under the pointer.

/** @import { Instance, Point, Rect } from "./types.js" */
/** @import { Session } from "./session.js" */
/** @import { Viewport } from "./viewport.js" */
import { COLORS, formatInstanceName, getInstanceColor } from "./appearance.js";
import { drawCaptions } from "./captions.js";
import {
  containsPoint,
  getBounds,
  getDistance,
  getLocation,
  getOutline,
  isSuggestion,
  listHandles,
} from "./instances.js";
import { MARKER_RADIUS, MarkerLayer, SMALL_MARKER_RADIUS, drawMarker } from "./markers.js";

/** With more instances in view, only markers are drawn. */
const MAX_DETAILED_INSTANCES = 400;
/** With more objects in view, their colours stand for their captions. */
const MAX_CAPTIONED_OBJECTS = 30;
/** An instance whose point is further than this outside the stage is not drawn. */
const CULLING_MARGIN = 200;

/** @typedef {{instance: Instance, position: Point}} Marker */

export class Overlay {
  #layer = new MarkerLayer();
  #context;
  #session;
  #viewport;

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Session} session
   * @param {Viewport} viewport
   */
  constructor(context, session, viewport) {
    this.#context = context;
    this.#session = session;
    this.#viewport = viewport;
  }

  /**
   * @param {Instance[]} instances
   * @param {Instance | null} selected It need not be among `instances`.
   * @param {{instance: Instance | null, position: Point} | null} hover
   */
  draw(instances, selected, hover) {
    const context = this.#context;
    const markers = this.#listVisibleMarkers(instances, selected);
    const isCrowded = markers.length > MAX_DETAILED_INSTANCES;
    const highlighted = markers.filter(({ instance }) => instance === selected || instance === hover?.instance);
    const detailed = isCrowded ? highlighted : [...new Set([...highlighted, ...markers])];
    const hasCaptions = this.#session.task.hasText || markers.length <= MAX_CAPTIONED_OBJECTS;
    context.save();
    context.scale(devicePixelRatio, devicePixelRatio);
    for (const marker of highlighted) this.#drawHighlight(marker, marker.instance === selected);
    for (const marker of detailed) this.#drawOutline(marker, highlighted.includes(marker));
    this.#drawCaptions(hasCaptions ? detailed : highlighted, highlighted, hover?.position ?? null);
    context.restore();
    if (isCrowded) this.#layer.draw(context, this.#session, this.#viewport, instances);
    for (const { instance, position } of detailed) {
      const radius = this.#isOutlinedWord(instance) ? SMALL_MARKER_RADIUS : MARKER_RADIUS;
      drawMarker(context, this.#session, instance, position, radius);
    }
  }

  /** @param {Instance} instance */
  #isOutlinedWord(instance) {
    return this.#session.task.hasText && getOutline(instance).length > 0;
  }

  /** @type {(instances: Instance[], selected: Instance | null) => Marker[]} */
  #listVisibleMarkers(instances, selected) {
    const [width, height] = this.#viewport.stageSize;
    const markers = [];
    for (const instance of selected && !instances.includes(selected) ? [...instances, selected] : instances) {
      const location = getLocation(instance);
      if (!location) continue;
      const position = this.#viewport.toStage(location);
      const [x, y] = position;
      const isNear = Math.min(x, y, width - x, height - y) > -CULLING_MARGIN;
      if (isNear || instance === selected) markers.push({ instance, position });
    }
    return markers;
  }

  /** @type {(instance: Instance) => Point[]} */
  #projectOutline(instance) {
    return getOutline(instance).map((point) => this.#viewport.toStage(point));
  }

  /** @type {(marker: Marker, isHighlighted: boolean) => void} */
  #drawOutline({ instance }, isHighlighted) {
    const context = this.#context;
    context.beginPath();
    for (const [x, y] of this.#projectOutline(instance)) context.lineTo(x, y);
    context.closePath();
    const color = getInstanceColor(this.#session, instance);
    context.setLineDash(isSuggestion(instance) && !isHighlighted ? [5, 3] : []);
    Object.assign(context, { strokeStyle: color, lineWidth: isHighlighted ? 2 : 1.5, lineJoin: "round" }).stroke();
    context.setLineDash([]);
  }

  /**
   * A halo around a word's outline or else around the marker, and the selection's handles.
   * @type {(marker: Marker, isSelected: boolean) => void}
   */
  #drawHighlight({ instance, position }, isSelected) {
    const context = this.#context;
    const isOutlined = this.#isOutlinedWord(instance);
    context.beginPath();
    if (isOutlined) for (const [x, y] of this.#projectOutline(instance)) context.lineTo(x, y);
    else context.arc(...position, MARKER_RADIUS + (isSelected ? 6 : 4), 0, 2 * Math.PI);
    context.closePath();
    for (const handle of isSelected ? listHandles(instance) : []) {
      const [x, y] = this.#viewport.toStage(handle);
      context.rect(x - 3, y - 3, 6, 6);
    }
    Object.assign(context, { strokeStyle: COLORS.dark, lineWidth: 4.5, lineJoin: "round" }).stroke();
    Object.assign(context, { strokeStyle: COLORS.light, lineWidth: 2 }).stroke();
  }

  /** @type {(markers: Marker[], highlighted: Marker[], pointer: Point | null) => void} */
  #drawCaptions(markers, highlighted, pointer) {
    const session = this.#session;
    const captions = markers.map((marker) => {
      const { instance, position } = marker;
      const [x, y] = position;
      const color = getInstanceColor(session, instance);
      const outline = this.#projectOutline(instance);
      /** @type {Rect} */
      const anchor = outline.length > 0 ? getBounds(outline) : [x - 10, y - 11, x + 10, y + 11];
      const isFilled = session.isDoubtful(instance) || !isSuggestion(instance);
      return {
        text: formatInstanceName(session, instance),
        color,
        isFilled,
        isRequired: highlighted.includes(marker),
        anchor,
      };
    });
    const obstacles = session.task.hasText ? captions.map(({ anchor }) => anchor) : [];
    // What is still being added has no name yet.
    const named = captions.filter((_, index) => session.instances.includes(markers[index].instance));
    drawCaptions(this.#context, named, obstacles, this.#viewport.stageSize, pointer);
  }

  /**
   * The instance whose marker is nearest to `position`, within `radius`. Both are in the stage's pixels.
   * @type {(position: Point, radius: number) => Instance | null}
   */
  findMarker(position, radius) {
    const target = this.#viewport.toImage(position);
    let nearest = null;
    let minDistance = radius / this.#viewport.scale;
    for (const instance of this.#session.instances) {
      const location = getLocation(instance);
      const distance = location ? getDistance(location, target) : Infinity;
      if (distance <= minDistance) {
        nearest = instance;
        minDistance = distance;
      }
    }
    return nearest;
  }

  /**
   * The word whose outline contains `position`. Objects may overlap, so only their markers are targets.
   * @type {(position: Point) => Instance | null}
   */
  findWord(position) {
    if (!this.#session.task.hasText) return null;
    const target = this.#viewport.toImage(position);
    return this.#session.instances.find((instance) => containsPoint(getOutline(instance), target)) ?? null;
  }
}
