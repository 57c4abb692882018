// Loads and caches previews, annotations and suggestions, ahead of the user.

/** @import { Preview } from "./types.js" */
/** @import { Project } from "./project.js" */
import { Annotation } from "./annotation.js";
import { fetchAnnotation, fetchPreview, fetchSuggestions, getErrorMessage, sleep } from "./api.js";
import { showToast } from "./dom.js";

/** Decoding and inference wait this long, so that they do not compete with the first frame of an image. */
const BACKGROUND_DELAY_MS = 120;

export class Loader {
  /** @type {Map<number, Annotation>} They are kept for their history and for their pending saves. */
  annotations = new Map();
  /** @type {Map<number, Promise<Preview>>} */
  #previews = new Map();
  /** @type {number[]} The current image, and then its neighbours by priority. */
  #window = [];
  /** @type {Set<number>} The images for which the current model failed. */
  #failedIndices = new Set();
  #isSuggesting = false;
  #project;
  #notify;
  /** Whether all unfinished images are scored, for the order by certainty. */
  isRanking = false;

  /**
   * @param {Project} project
   * @param {() => void} notify
   */
  constructor(project, notify) {
    this.#project = project;
    this.#notify = notify;
    project.addEventListener("change", () => void this.computeSuggestions());
    project.addEventListener("summaries", () => {
      for (const annotation of this.annotations.values()) void this.#refreshIfStale(annotation).catch(() => {});
    });
    project.addEventListener("model", () => {
      this.#failedIndices.clear();
      for (const annotation of this.annotations.values()) annotation.setSuggestions(null);
    });
  }

  /** @param {Annotation} annotation */
  async #refreshIfStale(annotation) {
    const revision = this.#project.summaries.get(annotation.index)?.revision ?? 0;
    if (revision > annotation.revision && !annotation.isUnsaved) await annotation.refresh();
  }

  /** @param {number} index */
  async #loadAnnotation(index) {
    let annotation = this.annotations.get(index);
    if (!annotation) {
      const stored = await fetchAnnotation(index);
      annotation = this.annotations.get(index) ?? new Annotation(index, stored, this.#notify);
      this.annotations.set(index, annotation);
    }
    await this.#refreshIfStale(annotation);
    return annotation;
  }

  /** @param {number} index */
  async #loadImage(index) {
    const pending = this.#previews.get(index) ?? fetchPreview(index);
    this.#previews.set(index, pending);
    pending.catch(() => this.#previews.delete(index));
    const [preview, annotation] = await Promise.all([pending, this.#loadAnnotation(index)]);
    return { preview, annotation };
  }

  /**
   * Loads the image `index`, and then its `neighbours` in the background.
   * @param {number} index
   * @param {number[]} neighbours
   */
  loadWindow(index, neighbours) {
    const indices = (this.#window = [index, ...neighbours]);
    for (const cached of this.#previews.keys()) if (!indices.includes(cached)) this.#previews.delete(cached);
    const current = this.#loadImage(index);
    void (async () => {
      // A neighbour's error is shown when it is opened.
      await Promise.allSettled([current]);
      await sleep(BACKGROUND_DELAY_MS);
      for (const next of indices) {
        if (this.#window !== indices) return;
        await Promise.allSettled([this.#loadImage(next)]);
        void this.computeSuggestions();
      }
    })();
    return current;
  }

  /** @param {Annotation} annotation */
  isWaiting(annotation) {
    return this.#project.model !== null && annotation.awaitsSuggestions && !this.#failedIndices.has(annotation.index);
  }

  #findNextIndex() {
    const project = this.#project;
    if (!project.model || !project.isConnected) return undefined;
    for (const index of this.#window) {
      const annotation = this.annotations.get(index);
      if (annotation && this.isWaiting(annotation)) return index;
    }
    if (!this.isRanking || project.run?.phase === "running") return undefined;
    const index = project.info.certainties.findIndex(
      (certainty, index) =>
        certainty === null && project.getStatus(index) !== "done" && !this.#failedIndices.has(index),
    );
    return index < 0 ? undefined : index;
  }

  /** One request is in flight at a time, so the current image never waits for more than one other. */
  async computeSuggestions() {
    if (this.#isSuggesting) return;
    this.#isSuggesting = true;
    for (let index; (index = this.#findNextIndex()) !== undefined;) {
      const { model } = this.#project;
      try {
        const { instances, certainty } = await fetchSuggestions(index);
        if (model !== this.#project.model) continue;
        this.#project.info.certainties[index] = certainty;
        this.annotations.get(index)?.setSuggestions(instances);
      } catch (error) {
        await this.#project.poll();
        if (!this.#project.isConnected) continue;
        this.#failedIndices.add(index);
        if (index === this.#window[0]) showToast(`No suggestions: ${getErrorMessage(error)}`);
      }
      this.#notify();
    }
    this.#isSuggesting = false;
  }
}
