// The top bar, and the alert for a failed save or a stopped server.

/** @import { Editor } from "./editor.js" */
/** @import { Session } from "./session.js" */
import { formatCount, getElement, setText, setVisible } from "./dom.js";

const STATUS_NAMES = { new: "New", started: "Started", done: "Done" };
const SAVE_STATE_NAMES = {
  saved: "Saved",
  saving: "Saving…",
  editing: "Editing",
  failed: "Not saved",
  offline: "Offline",
};

/**
 * Returns the function that updates the bar.
 * @type {(session: Session, editor: Editor) => () => void}
 */
export function createHeader(session, editor) {
  const { project } = session;
  const { names, labelsFile } = project.info;
  const listUnsaved = () => [...session.loader.annotations.values()].filter((annotation) => annotation.isUnsaved);

  /** It changes with the edit itself, and not a frame later, so it never says "Saved" too early. */
  function updateSaveState() {
    const unsaved = listUnsaved();
    const failed = unsaved.find((annotation) => annotation.error !== null);
    /** @type {keyof typeof SAVE_STATE_NAMES} */
    let state = unsaved.length > 0 ? "saving" : editor.isModified ? "editing" : "saved";
    let alert = "";
    if (!project.isConnected) {
      state = unsaved.length > 0 ? "failed" : "offline";
      const loss =
        unsaved.length > 0
          ? `The latest changes to ${formatCount(unsaved.length, "image")} are not saved.`
          : "All changes were saved.";
      alert = `The server has stopped or does not answer. ${loss} Run seqdet label again, and open its new address.`;
    } else if (failed) {
      state = "failed";
      alert = `${names[failed.index]} is not saved: ${failed.error}. Saving is retried every second, so keep this tab open.`;
    }
    setText("save-state", SAVE_STATE_NAMES[state]);
    getElement("save-state").dataset.state = state;
    setText("alert", alert);
  }

  session.addEventListener("change", updateSaveState);
  getElement("save-state").title = `Done images are in ${labelsFile}`;
  addEventListener("beforeunload", (event) => {
    if (listUnsaved().length > 0 || editor.isModified) event.preventDefault();
  });

  return () => {
    const status = session.getStatus(session.index);
    const order = session.listImages();
    document.title = `${names[session.index]} · seqdet label`;
    setText("image-name", names[session.index]);
    getElement("image-name").title = names[session.index];
    setText(
      "image-position",
      `${(order.indexOf(session.index) + 1).toLocaleString("en")} / ${order.length.toLocaleString("en")}`,
    );
    setText("image-status", STATUS_NAMES[status]);
    getElement("image-status").dataset.status = status;
    setVisible("finish", status !== "done");
    setVisible("reopen", status === "done");
  };
}
