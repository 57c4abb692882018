// The server's state, kept current by polling: each image's status, the classes, the model and the training run.

/** @import { Changes, Model, ProjectInfo, Run, Status, Summary } from "./types.js" */
import { fetchChanges, sleep } from "./api.js";

const POLL_INTERVAL_MS = 400;
/** Distinct on photographs. Amber and blue are left out, since they mark suggestions. */
const CLASS_COLORS = [
  "#22c55e",
  "#f43f5e",
  "#a855f7",
  "#06b6d4",
  "#f97316",
  "#ec4899",
  "#a3e635",
  "#14b8a6",
  "#818cf8",
  "#d6b48a",
];

/** Dispatches `change` after any change, `summaries` when images changed, and `model` for a new model. */
export class Project extends EventTarget {
  /** @type {Map<number, Summary>} By the image's index. Absent for an image that was always new. */
  summaries = new Map();
  /** @type {string[]} In the order of their number keys, which never changes while the page is open. */
  classes = [];
  /** @type {Map<string, number>} */
  classCounts = new Map();
  statusCounts = { new: 0, started: 0, done: 0 };
  labelCount = 0;
  /** @type {Model | null} */
  model = null;
  /** @type {Run | null} */
  run = null;
  isConnected = true;
  #revision = 0;

  /**
   * @param {ProjectInfo} info
   * @param {Changes} changes
   */
  constructor(info, changes) {
    super();
    this.info = info;
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    /** The images' indices by name, with `2.jpg` before `10.jpg`. */
    this.order = [...info.names.keys()].sort((first, second) => compare(info.names[first], info.names[second]));
    this.model = changes.model;
    this.statusCounts.new = info.names.length;
    this.#applyChanges(changes);
    void this.#pollForever();
  }

  /** @type {(index: number) => Status} */
  getStatus(index) {
    return this.summaries.get(index)?.status ?? "new";
  }

  /** @param {string} name */
  addClass(name) {
    if (!this.classes.includes(name)) this.classes.push(name);
  }

  /** The classes of the labels, and then those that only the model knows. */
  listKnownClasses() {
    return [...new Set([...this.classes, ...(this.model?.classes ?? [])])];
  }

  /**
   * The known class that `typed` names in any letter case, or else a new name.
   * @param {string} typed
   */
  resolveClass(typed) {
    const name = typed.trim().normalize();
    const known = this.listKnownClasses();
    return known.includes(name) ? name : (known.find((other) => other.toLowerCase() === name.toLowerCase()) ?? name);
  }

  /** @param {string | undefined} name */
  getClassColor(name) {
    const index = this.info.task.hasClass && name !== undefined ? this.classes.indexOf(name) : 0;
    return CLASS_COLORS[Math.max(index, 0) % CLASS_COLORS.length];
  }

  async #pollForever() {
    for (;;) {
      await sleep(POLL_INTERVAL_MS);
      await this.poll();
    }
  }

  async poll() {
    const changes = await fetchChanges(this.#revision).catch(() => null);
    if (this.isConnected !== (changes !== null)) {
      this.isConnected = changes !== null;
      this.dispatchEvent(new Event("change"));
    }
    if (changes && changes.revision >= this.#revision) this.#applyChanges(changes);
  }

  /** @param {Changes} changes */
  #applyChanges({ revision, summaries, model, run }) {
    const isNewModel = (model?.generation ?? 0) > (this.model?.generation ?? 0);
    const isRunChanged = JSON.stringify(run) !== JSON.stringify(this.run);
    this.#revision = revision;
    this.run = run;
    if (summaries.length > 0) {
      for (const summary of summaries) this.summaries.set(summary.index, summary);
      this.#updateCounts();
      this.dispatchEvent(new Event("summaries"));
    }
    if (isNewModel) {
      this.model = model;
      this.info.certainties.fill(null);
      this.dispatchEvent(new Event("model"));
    }
    if (summaries.length > 0 || isNewModel || isRunChanged) this.dispatchEvent(new Event("change"));
  }

  #updateCounts() {
    this.statusCounts = { new: this.info.names.length, started: 0, done: 0 };
    this.classCounts = new Map();
    this.labelCount = 0;
    for (const { status, counts } of this.summaries.values()) {
      this.statusCounts.new -= 1;
      this.statusCounts[status] += 1;
      this.labelCount += counts?.labels ?? 0;
      for (const [name, count] of Object.entries(counts?.classes ?? {})) {
        this.classCounts.set(name, (this.classCounts.get(name) ?? 0) + count);
      }
    }
    if (!this.info.task.hasClass) return;
    for (const name of [...this.classCounts.keys()].sort()) this.addClass(name);
  }
}
