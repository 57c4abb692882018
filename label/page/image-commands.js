// The commands that open images and mark them as done.

/** @import { Command } from "./commands.js" */
/** @import { Session } from "./session.js" */
import { formatCount, getElement, getTypedElement, setText, setVisible, showToast } from "./dom.js";
import { confirmInstance, isSuggestion } from "./instances.js";

/**
 * Marks the open image as done, and opens the next. The user first decides on each suggestion, and confirms an image
 * without labels, since training takes everything that is not labelled for background.
 * @param {Session} session
 */
async function finishImage(session) {
  const annotation = session.editable;
  if (!annotation) return;
  const noun = session.task.hasText ? "words" : "objects";
  const { instances } = annotation;
  const labels = instances.filter((instance) => !isSuggestion(instance));
  const suggestionCount = instances.length - labels.length;
  let choice = "reject";
  if (suggestionCount > 0 || (labels.length === 0 && annotation.status !== "done")) {
    const dialog = getTypedElement("finish-dialog", HTMLDialogElement);
    setText(
      "finish-title",
      suggestionCount > 0 ? `${formatCount(suggestionCount, "suggestion")} to decide on` : `No ${noun} in this image?`,
    );
    setText("finish-message", `Once the image is done, training takes all ${noun} that have no label for background.`);
    for (const id of ["finish-accept", "finish-reject"]) setVisible(id, suggestionCount > 0);
    setVisible("finish-empty", suggestionCount === 0);
    dialog.returnValue = "";
    dialog.showModal();
    await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
    choice = dialog.returnValue;
    if (!choice) return;
    const isUnchanged =
      annotation.instances.length === instances.length &&
      annotation.instances.every((instance, index) => instance === instances[index]);
    if (!isUnchanged) return showToast("The image's suggestions or labels changed meanwhile. Check it again.");
  }
  if (annotation.status !== "done" || suggestionCount > 0)
    annotation.applyEdit(choice === "accept" ? instances.map(confirmInstance) : labels, "done");
  const next = session.listUnfinishedImages().at(0);
  if (next === undefined) showToast("All images in the list are done.");
  else await session.openImage(next);
}

/** @type {(session: Session) => Command[]} */
export function listImageCommands(session) {
  /** @type {(offset: number) => Pick<Command, "repeats" | "isEnabled" | "run">} */
  const navigate = (offset) => ({
    repeats: true,
    isEnabled: () => session.findNeighbour(offset) !== undefined,
    run: () => session.openImage(session.findNeighbour(offset) ?? session.index),
  });

  function toggleRanking() {
    session.loader.isRanking = !session.loader.isRanking;
    void session.loader.computeSuggestions();
    session.notify();
  }

  function focusSearch() {
    document.body.classList.add("list-open");
    getElement("name-filter").focus();
  }

  return [
    { id: "next-image", title: "Next image", keys: ["→"], ...navigate(1) },
    { id: "previous-image", title: "Previous image", keys: ["←"], ...navigate(-1) },
    {
      id: "finish",
      title: "Mark as done, and open the next",
      keys: ["D"],
      isEnabled: () => session.editable,
      run: () => finishImage(session),
    },
    {
      id: "reopen",
      title: "Mark as not done",
      keys: ["Shift+D"],
      isEnabled: () => session.editable?.status === "done",
      run: () => session.editable?.applyEdit(session.instances, "started"),
    },
    {
      id: "rank",
      title: "Least certain first",
      keys: ["U"],
      isEnabled: () => session.project.model,
      run: toggleRanking,
    },
    { id: "search", title: "Find an image by name", keys: ["/"], run: focusSearch },
    {
      id: "train",
      title: "Train a model",
      keys: ["T"],
      run: () => getTypedElement("training-dialog", HTMLDialogElement).showModal(),
    },
  ];
}
