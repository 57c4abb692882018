// Connects the page's parts, and opens the first image.

import { fetchChanges, fetchProject, getErrorMessage } from "./api.js";
import { createCommands } from "./commands.js";
import { coalesceByFrame, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { createHeader } from "./header.js";
import { createImageList } from "./image-list.js";
import { createInspector } from "./inspector.js";
import { bindCommands } from "./keyboard.js";
import { PointerInput } from "./pointer.js";
import { Project } from "./project.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";
import { createTrainingDialog } from "./training.js";

/**
 * The image that the address names, else the first that is not done.
 * @param {Project} project
 */
function findInitialImage(project) {
  const { names } = project.info;
  const requested = Number(location.hash.slice(1)) - 1;
  if (requested in names) return requested;
  return project.order.find((index) => project.getStatus(index) !== "done") ?? project.order[0];
}

async function startPage() {
  const project = new Project(...(await Promise.all([fetchProject(), fetchChanges(null)])));
  const session = new Session(project);
  const stage = new Stage(session);
  const editor = new Editor(session, stage);
  new PointerInput(session, stage, editor);
  const updates = [
    createHeader(session, editor),
    createImageList(session),
    createInspector(session, stage),
    createTrainingDialog(session),
    bindCommands(createCommands(session, stage, editor), session, editor),
  ];
  session.addEventListener(
    "change",
    coalesceByFrame(() => updates.forEach((update) => update())),
  );
  await session.openImage(findInitialImage(project));
}

startPage().catch((error) => setText("alert", `The project could not be loaded: ${getErrorMessage(error)}`));
