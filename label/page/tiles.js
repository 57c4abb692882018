// Draws one image: its preview and, where the zoom exceeds the preview's resolution, the tiles of a pyramid.

/** @import { Preview, Rect } from "./types.js" */
/** @import { Viewport } from "./viewport.js" */
import { fetchTile } from "./api.js";

const MAX_CACHED_TILES = 256;
/** Browsers open six connections to a server. The rest are left for saving and polling. */
const MAX_PENDING_TILES = 2;
/** From this scale, pixels are drawn as squares. */
const PIXELATED_SCALE = 6;

export class TiledImage {
  /** @type {Map<string, ImageBitmap>} An LRU cache, with the most recently used last. */
  #tiles = new Map();
  /** @type {Set<string>} */
  #pendingKeys = new Set();
  #index;
  #preview;
  #tileSide;
  #requestDraw;

  /**
   * @param {number} index
   * @param {Preview} preview
   * @param {number} tileSide
   * @param {() => void} requestDraw
   */
  constructor(index, preview, tileSide, requestDraw) {
    this.#index = index;
    this.#preview = preview;
    this.#tileSide = tileSide;
    this.#requestDraw = requestDraw;
  }

  /**
   * @param {CanvasRenderingContext2D} context With the identity transform.
   * @param {Viewport} viewport
   */
  draw(context, viewport) {
    const { bitmap, width, height } = this.#preview;
    /** @type {(source: ImageBitmap, region: Rect) => void} */
    const drawRegion = (source, [x0, y0, x1, y1]) => {
      // Edges lie on whole device pixels, so that no seam shows between tiles.
      const corners = [...viewport.toStage([x0, y0]), ...viewport.toStage([x1, y1])];
      const [left, top, right, bottom] = corners.map((value) => Math.round(value * devicePixelRatio));
      context.drawImage(source, left, top, right - left, bottom - top);
    };
    context.imageSmoothingEnabled = viewport.scale < PIXELATED_SCALE;
    const deviceScale = viewport.scale * devicePixelRatio;
    const previewScale = bitmap.width / width;
    // Bilinear sampling drops thin strokes below half the source's resolution.
    context.imageSmoothingQuality = deviceScale < previewScale / 2 ? "medium" : "low";
    const tiles = previewScale < Math.min(deviceScale, 1) ? this.#listVisibleTiles(viewport, deviceScale) : [];
    if (tiles.length === 0 || tiles.some((tile) => !tile.bitmap)) drawRegion(bitmap, [0, 0, width, height]);
    for (const tile of tiles) if (tile.bitmap) drawRegion(tile.bitmap, tile.region);
  }

  /** @type {(viewport: Viewport, deviceScale: number) => {bitmap: ImageBitmap | undefined, region: Rect}[]} */
  #listVisibleTiles(viewport, deviceScale) {
    const { width, height } = this.#preview;
    const level = Math.max(Math.floor(-Math.log2(deviceScale)), 0);
    const span = this.#tileSide * 2 ** level;
    const [left, top] = viewport.clampToImage(viewport.toImage([0, 0]));
    const [right, bottom] = viewport.clampToImage(viewport.toImage(viewport.stageSize));
    const tiles = [];
    for (let row = Math.floor(top / span); row * span < bottom; row += 1) {
      for (let column = Math.floor(left / span); column * span < right; column += 1) {
        /** @type {Rect} */
        const region = [
          column * span,
          row * span,
          Math.min((column + 1) * span, width),
          Math.min((row + 1) * span, height),
        ];
        tiles.push({ bitmap: this.#requestTile(`${level}/${column}/${row}`), region });
      }
    }
    return tiles;
  }

  /**
   * Returns the tile if it is cached, and otherwise starts to load it.
   * @param {string} key
   */
  #requestTile(key) {
    const bitmap = this.#tiles.get(key);
    if (bitmap) {
      this.#tiles.delete(key);
      this.#tiles.set(key, bitmap);
    } else if (!this.#pendingKeys.has(key) && this.#pendingKeys.size < MAX_PENDING_TILES) {
      this.#pendingKeys.add(key);
      // The preview stands in for a tile that fails, and the next frame asks again.
      fetchTile(this.#index, key)
        .finally(() => this.#pendingKeys.delete(key))
        .then(
          (tile) => this.#storeTile(key, tile),
          () => {},
        );
    }
    return bitmap;
  }

  /** @type {(key: string, tile: ImageBitmap) => void} */
  #storeTile(key, tile) {
    this.#tiles.set(key, tile);
    for (const [oldestKey, oldest] of this.#tiles) {
      if (this.#tiles.size <= MAX_CACHED_TILES) break;
      oldest.close();
      this.#tiles.delete(oldestKey);
    }
    this.#requestDraw();
  }
}
