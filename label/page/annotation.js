// One image's instances: their undo history, and saving with optimistic concurrency control.

/** @import { AnnotationState, Instance, Status, StoredAnnotation } from "./types.js" */
import { fetchAnnotation, getErrorMessage, saveAnnotation, sleep } from "./api.js";
import { showToast } from "./dom.js";
import { isSuggestion, mergeInstances, replaceSuggestions } from "./instances.js";

const RETRY_INTERVAL_MS = 1000;
const MAX_HISTORY_LENGTH = 500;

export class Annotation {
  /** @type {AnnotationState} */
  #state;
  /** @type {AnnotationState} The state that the server has acknowledged, at `revision`. */
  #savedState;
  /** @type {AnnotationState[]} */
  #undoStack = [];
  /** @type {AnnotationState[]} */
  #redoStack = [];
  /** @type {Instance[] | null} What a new image shows. The first edit copies them into the state. */
  #suggestions = null;
  #wasEditedBeforeSuggestions = false;
  #isSaving = false;
  #notify;
  /** @type {string | null} Why the latest save failed. */
  error = null;

  /**
   * @param {number} index
   * @param {StoredAnnotation} stored
   * @param {() => void} notify Called after every change.
   */
  constructor(index, stored, notify) {
    this.index = index;
    this.revision = stored.revision;
    this.#state = this.#savedState = stored;
    this.#notify = notify;
  }

  get status() {
    return this.#state.status;
  }

  get instances() {
    return this.#listInstances(this.#state);
  }

  get isUnsaved() {
    return this.#isSaving;
  }

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  get awaitsSuggestions() {
    return this.status === "new" ? this.#suggestions === null : this.#wasEditedBeforeSuggestions;
  }

  /** @param {AnnotationState} state */
  #listInstances(state) {
    return (state.status === "new" && this.#suggestions) || state.instances;
  }

  /** @param {Instance[] | null} suggestions */
  setSuggestions(suggestions) {
    this.#suggestions = suggestions;
    if (suggestions && this.#wasEditedBeforeSuggestions) {
      this.#wasEditedBeforeSuggestions = false;
      const instances = replaceSuggestions(this.instances, suggestions);
      const isChanged = JSON.stringify(instances) !== JSON.stringify(this.instances);
      if (this.status === "started" && isChanged) this.#setState({ status: "started", instances });
    }
    this.#notify();
  }

  /**
   * One step of the history. A done image stays done, unless it gains a suggestion.
   * @param {Instance[]} instances
   * @param {Status} [status]
   */
  applyEdit(instances, status = this.status) {
    this.#wasEditedBeforeSuggestions = this.awaitsSuggestions && status !== "done";
    this.#undoStack = [...this.#undoStack.slice(-MAX_HISTORY_LENGTH), this.#state];
    this.#redoStack = [];
    this.#setState(createEditedState(instances, status));
  }

  undo() {
    this.#restoreState(this.#undoStack, this.#redoStack);
  }

  redo() {
    this.#restoreState(this.#redoStack, this.#undoStack);
  }

  /** @type {(source: AnnotationState[], destination: AnnotationState[]) => void} */
  #restoreState(source, destination) {
    const state = source.pop();
    if (!state) return;
    destination.push(this.#state);
    this.#setState(state);
  }

  /** @param {AnnotationState} state */
  #setState(state) {
    this.#state = state;
    void this.#saveUntilAcknowledged();
    this.#notify();
  }

  async #saveUntilAcknowledged() {
    if (this.#isSaving) return;
    this.#isSaving = true;
    // After a failure the server's state is unknown, so even an unchanged state is sent.
    while (this.#state !== this.#savedState || this.error !== null) {
      const state = this.#state;
      try {
        const { isConflict, stored } = await saveAnnotation(this.index, this.revision, removeExtentsIfDone(state));
        if (isConflict) {
          this.#mergeStored(stored);
          if (this.error === null) showToast("Another tab changed this image too. Both changes are kept.");
        } else {
          this.#savedState = state;
          this.revision = stored.revision;
        }
        this.error = null;
      } catch (error) {
        this.error = getErrorMessage(error);
        this.#notify();
        await sleep(RETRY_INTERVAL_MS);
      }
    }
    this.#isSaving = false;
    this.#notify();
  }

  /** Takes in another tab's changes. While a save is in flight, its conflict does that. */
  async refresh() {
    const stored = await fetchAnnotation(this.index);
    if (!this.#isSaving && stored.revision > this.revision) this.#mergeStored(stored);
  }

  /**
   * The history is cleared, since an undo would silently revert the other tab's change.
   * @param {StoredAnnotation} stored
   */
  #mergeStored(stored) {
    const base = this.#savedState;
    const ours = this.#state;
    const instances = mergeInstances(this.#listInstances(base), this.instances, this.#listInstances(stored));
    const theirs = ours === base && stored.status !== "new" ? { ...stored, instances } : stored;
    const status = ours.status === base.status ? stored.status : ours.status;
    this.#savedState = theirs;
    this.#state = ours === base ? theirs : createEditedState(instances, status);
    this.revision = stored.revision;
    this.#undoStack = [];
    this.#redoStack = [];
    this.#notify();
  }
}

/** @type {(instances: Instance[], status: Status) => AnnotationState} */
function createEditedState(instances, status) {
  return { status: status === "done" && !instances.some(isSuggestion) ? "done" : "started", instances };
}

/** @type {(state: AnnotationState) => AnnotationState} */
function removeExtentsIfDone(state) {
  if (state.status !== "done") return state;
  return { ...state, instances: state.instances.map((instance) => ({ ...instance, extent: undefined })) };
}
