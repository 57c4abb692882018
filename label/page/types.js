// The types of the server's JSON API, and those that several modules share.

/** @typedef {[number, number]} Point */
/** @typedef {[number, number, number, number]} Rect */
/** @typedef {"new" | "started" | "done"} Status */

/**
 * An instance as in JSON Lines. It is never mutated, and an edit copies the fields that are not listed here.
 * @typedef {object} Instance
 * @property {Point} [point]
 * @property {string} [text]
 * @property {string} [label]
 * @property {number} [score] Marks a suggestion that is not confirmed.
 * @property {boolean} [difficult]
 * @property {Rect} [rect]
 * @property {Point[]} [polygon]
 * @property {Point[]} [bezier]
 * @property {{text: string, quad: Point[]}[]} [chars]
 * @property {Record<string, Point | null>} [keypoints]
 * @property {Point[]} [extent] A word's outline as the model saw it. It never reaches the labels file.
 */

/** @typedef {{status: Status, instances: Instance[]}} AnnotationState */
/** @typedef {AnnotationState & {revision: number}} StoredAnnotation */
/** @typedef {{instances: Instance[], certainty: number}} Suggestions */
/** @typedef {{bitmap: ImageBitmap, width: number, height: number}} Preview */
/** @typedef {{name: string, hasText: boolean, hasClass: boolean, hasShape: boolean}} Task */

/**
 * @typedef {object} ProjectInfo
 * @property {string} directory
 * @property {string} labelsFile
 * @property {Task} task
 * @property {number} tileSide
 * @property {number} minTrainingImages
 * @property {string[]} warnings
 * @property {string[]} names
 * @property {(number | null)[]} certainties
 */

/** @typedef {{labels: number, suggestions: number, classes: Record<string, number>}} Counts */
/** @typedef {{index: number, revision: number, status: Status, counts: Counts | null}} Summary */
/** @typedef {{generation: number, name: string, doubtfulScore: number, classes: string[]}} Model */

/**
 * @typedef {object} Run
 * @property {"running" | "finished" | "stopped" | "failed"} phase
 * @property {number} imageCount
 * @property {number} maxMinutes
 * @property {number} elapsedSeconds
 * @property {number} expectedSeconds
 * @property {{step: number, score: number}[]} validations
 * @property {string[]} log
 * @property {string | null} modelFile
 */

/** @typedef {{revision: number, summaries: Summary[], model: Model | null, run: Run | null}} Changes */

export {};
