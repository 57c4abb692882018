// The training dialog: start, progress, Stop, and the scores before and after.

/** @import { Run } from "./types.js" */
/** @import { Session } from "./session.js" */
import { getErrorMessage, sleep, startTraining, stopTraining } from "./api.js";
import { formatCount, formatPercent, getElement, getTypedElement, setText, setVisible, showToast } from "./dom.js";

/** @param {number} seconds */
const formatDuration = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/**
 * It stays below 1, since the last validation comes after the time limit.
 * @param {Run} run
 */
const getProgress = (run) => Math.min(run.elapsedSeconds / run.expectedSeconds, 0.99);

/** @param {Run} run */
function describeRun({ phase, imageCount, maxMinutes, elapsedSeconds, modelFile, validations }) {
  const elapsed = formatDuration(elapsedSeconds);
  if (phase === "failed") return "Training failed. The suggestions are unchanged.";
  if (phase === "running") {
    const activity =
      validations.length === 0 ? "Scoring the initial model" : `Training on ${formatCount(imageCount, "image")}`;
    if (elapsedSeconds > 60 * maxMinutes) return `Scoring the final model: ${elapsed}.`;
    return `${activity}: ${elapsed} of at most ${formatDuration(60 * maxMinutes)}. You can go on labelling.`;
  }
  const outcome = modelFile
    ? "Its best model now makes the suggestions."
    : "The score did not rise, so the suggestions are unchanged.";
  return `Training ${phase} after ${elapsed}. ${outcome}`;
}

/** @param {Run} run */
function renderRun(run) {
  const [initial, ...later] = run.validations.map(({ score }) => score);
  const best = Math.max(initial, ...later);
  setText("run-summary", describeRun(run));
  setText("score-before", initial?.toFixed(1) ?? "–");
  setText("score-after", later.length > 0 ? best.toFixed(1) : "–");
  setText("score-after-label", run.phase === "running" ? "Best so far" : "After");
  getElement("score-after").classList.toggle("improved", best > initial);
  setVisible("run-progress", run.phase === "running");
  getTypedElement("run-progress", HTMLProgressElement).value = getProgress(run);
  setText("run-errors", run.log.filter((line) => line.startsWith("error: ")).join("\n"));
  setText("run-warnings", run.log.filter((line) => line.startsWith("warning: ")).join("\n"));
  setText("run-log", run.log.join("\n"));
  setVisible("run-model", run.modelFile !== null);
  setText("run-model-file", run.modelFile ?? "");
}

/**
 * Returns the function that updates the dialog and the Train button.
 * @param {Session} session
 */
export function createTrainingDialog(session) {
  const { project, loader } = session;
  const { minTrainingImages } = project.info;
  let previousPhase = project.run?.phase;

  /** @param {() => Promise<unknown>} sendRequest */
  async function controlRun(sendRequest) {
    setText("training-error", "");
    await sendRequest().catch((error) => setText("training-error", getErrorMessage(error)));
    await project.poll();
  }

  async function startRun() {
    const isSaving = () => [...loader.annotations.values()].some(({ isUnsaved, error }) => isUnsaved && error === null);
    while (isSaving()) await sleep(50);
    await startTraining(Number(getTypedElement("max-minutes", HTMLSelectElement).value));
  }

  getElement("start-training").addEventListener("click", () => controlRun(startRun));
  getElement("stop-training").addEventListener("click", () => controlRun(stopTraining));

  return () => {
    const { run, statusCounts, isConnected } = project;
    const isRunning = run?.phase === "running";
    const hasEnoughImages = statusCounts.done >= minTrainingImages;
    setText("train-label", isRunning ? `Training ${formatPercent(getProgress(run))}` : "Train");
    setText(
      "training-summary",
      hasEnoughImages
        ? `Fine-tunes the model on the ${formatCount(statusCounts.done, "image")} marked as done. Some are held out to score it.`
        : `Mark at least ${minTrainingImages} images as done first. Only those are trained on.`,
    );
    setVisible("training-options", !isRunning);
    setVisible("start-training", !isRunning);
    setVisible("stop-training", isRunning);
    getTypedElement("start-training", HTMLButtonElement).disabled = !hasEnoughImages || !isConnected;
    setVisible("run", run !== null);
    if (run) renderRun(run);
    if (run && previousPhase === "running" && !isRunning) showToast(describeRun(run));
    previousPhase = run?.phase;
  };
}
