// The state of this tab: the order of the images, the open image, and the selection.

/** @import { Instance, Preview, Status } from "./types.js" */
/** @import { Annotation } from "./annotation.js" */
/** @import { Project } from "./project.js" */
import { getErrorMessage } from "./api.js";
import { isSuggestion } from "./instances.js";
import { Loader } from "./loader.js";

/** The neighbours that are loaded ahead, as offsets in the list. */
const PREFETCH_OFFSETS = [1, 2, -1, 3];

/** Dispatches `change` after any change, `leave` before another image opens, and `open` once it is loaded. */
export class Session extends EventTarget {
  index = 0;
  /** @type {{preview: Preview, annotation: Annotation} | null} Absent while the image loads, or if it failed to. */
  image = null;
  /** @type {string | null} */
  loadError = null;
  /** @type {Instance | null} */
  #selected = null;
  /** @type {string | null} The class that a click adds. */
  activeClass = null;
  /** @type {Status | "all"} */
  statusFilter = "all";
  nameFilter = "";

  /** @param {Project} project */
  constructor(project) {
    super();
    this.project = project;
    this.task = project.info.task;
    this.loader = new Loader(project, () => this.notify());
    this.activeClass = project.classes.at(0) ?? null;
    project.addEventListener("change", () => this.notify());
  }

  notify() {
    this.dispatchEvent(new Event("change"));
  }

  get instances() {
    return this.image?.annotation.instances ?? [];
  }

  /** The open image's annotation, unless an edit of it could not be saved. */
  get editable() {
    return this.project.isConnected ? (this.image?.annotation ?? null) : null;
  }

  get selected() {
    return this.#selected && this.instances.includes(this.#selected) ? this.#selected : null;
  }

  /** @param {Instance | null} instance */
  select(instance) {
    this.#selected = instance;
    this.notify();
  }

  /** @param {Instance} instance */
  isDoubtful(instance) {
    return isSuggestion(instance) && (instance.score ?? 1) < (this.project.model?.doubtfulScore ?? 0.5);
  }

  /**
   * The first suggestion that passes `predicate` after the selection, wrapping around.
   * @param {(instance: Instance) => boolean} [predicate]
   */
  findNextSuggestion(predicate = isSuggestion) {
    const start = this.selected ? this.instances.indexOf(this.selected) + 1 : 0;
    return this.instances.slice(start).find(predicate) ?? this.instances.find(predicate) ?? null;
  }

  /**
   * Replaces `previous` by `next`, and selects that. Without `previous` it adds, and without `next` it deletes.
   * @param {Instance | null} previous
   * @param {Instance | null} next
   */
  replaceInstance(previous, next) {
    const position = previous ? this.instances.indexOf(previous) : -1;
    const inserted = next ? [next] : [];
    if (this.task.hasClass && next?.label !== undefined) this.project.addClass(next.label);
    if (previous !== next) {
      this.editable?.applyEdit(
        position < 0 ? [...this.instances, ...inserted] : this.instances.toSpliced(position, 1, ...inserted),
      );
    }
    this.select(next);
  }

  /**
   * This tab's own edits count at once, before the server reports them.
   * @param {number} index
   */
  getStatus(index) {
    return this.loader.annotations.get(index)?.status ?? this.project.getStatus(index);
  }

  /** The indices of the images that pass the filters, in order. The open image always passes. */
  listImages() {
    const { names, certainties } = this.project.info;
    const nameFilter = this.nameFilter.toLowerCase();
    /** @param {number} index */
    const passesFilters = (index) =>
      (this.statusFilter === "all" || this.getStatus(index) === this.statusFilter) &&
      (nameFilter === "" || names[index].toLowerCase().includes(nameFilter));
    const indices = this.project.order.filter((index) => index === this.index || passesFilters(index));
    if (!this.loader.isRanking) return indices;
    // Images that are not scored yet follow the scored ones, and done images come last.
    const ranks = certainties.map((certainty, index) => (this.getStatus(index) === "done" ? 3 : (certainty ?? 2)));
    return indices.sort((first, second) => ranks[first] - ranks[second]);
  }

  /** @param {number} offset */
  findNeighbour(offset) {
    const indices = this.listImages();
    return /** @type {number | undefined} */ (indices[indices.indexOf(this.index) + offset]);
  }

  /** The images that are not done, from the one after the open image and wrapping around. */
  listUnfinishedImages() {
    const indices = this.listImages();
    const start = this.loader.isRanking ? 0 : indices.indexOf(this.index);
    const rotated = [...indices.slice(start), ...indices.slice(0, start)];
    return rotated.filter((index) => index !== this.index && this.getStatus(index) !== "done");
  }

  /** @param {number} index */
  async openImage(index) {
    this.dispatchEvent(new Event("leave"));
    this.index = index;
    this.image = this.loadError = this.#selected = null;
    history.replaceState(null, "", `#${index + 1}`);
    this.notify();
    const neighbours = [
      ...PREFETCH_OFFSETS.map((offset) => this.findNeighbour(offset)),
      this.listUnfinishedImages().at(0),
    ];
    try {
      const image = await this.loader.loadWindow(
        index,
        neighbours.filter((neighbour) => neighbour !== undefined),
      );
      if (this.index !== index) return;
      this.image = image;
      this.dispatchEvent(new Event("open"));
    } catch (error) {
      if (this.index === index) this.loadError = getErrorMessage(error);
    }
    this.notify();
  }
}
