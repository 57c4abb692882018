// Everything that a key or a button does. This one table also makes the help dialog and the buttons' tooltips.

/** @import { Point } from "./types.js" */
/** @import { Editor } from "./editor.js" */
/** @import { Session } from "./session.js" */
/** @import { Stage } from "./stage.js" */
import { getTypedElement } from "./dom.js";
import { listImageCommands } from "./image-commands.js";
import { getLocation, translateInstance } from "./instances.js";
import { listLabelCommands, listSuggestionCommands } from "./label-commands.js";

/**
 * @typedef {object} Command
 * @property {string} id A button names it in `data-command`.
 * @property {string} title
 * @property {string[]} keys
 * @property {string} [keyLabel] Shown instead of `keys`.
 * @property {boolean} [repeats] Whether holding the key repeats it.
 * @property {() => unknown} [isEnabled]
 * @property {(key: string) => unknown} run
 */

const ZOOM_STEP = 1.4;
/** In CSS pixels. */
const PAN_STEP = 80;
const NUDGE_STEP = 2;
/** @type {Record<string, Point>} */
const DIRECTIONS = { "Shift+←": [-1, 0], "Shift+→": [1, 0], "Shift+↑": [0, -1], "Shift+↓": [0, 1] };

/** @type {(session: Session, stage: Stage) => Command[]} */
function listViewCommands(session, stage) {
  const { viewport } = stage;

  /** @param {string} key */
  function moveOrPan(key) {
    const [x, y] = DIRECTIONS[key];
    const location = session.selected && getLocation(session.selected);
    if (!session.selected || !location) return viewport.panBy([-x * PAN_STEP, -y * PAN_STEP]);
    const step = NUDGE_STEP / viewport.scale;
    const moved = viewport.clampToImage([location[0] + x * step, location[1] + y * step]);
    session.replaceInstance(
      session.selected,
      translateInstance(session.selected, [moved[0] - location[0], moved[1] - location[1]]),
    );
  }

  /** @param {number} factor */
  function zoomAtSelection(factor) {
    const location = session.selected && getLocation(session.selected);
    viewport.zoomBy(factor, location ? viewport.toStage(location) : undefined);
  }

  function toggleOverlay() {
    stage.isOverlayHidden = !stage.isOverlayHidden;
    stage.requestDraw();
  }

  return [
    { id: "zoom-in", title: "Zoom in", keys: ["+", "="], repeats: true, run: () => zoomAtSelection(ZOOM_STEP) },
    { id: "zoom-out", title: "Zoom out", keys: ["-"], repeats: true, run: () => zoomAtSelection(1 / ZOOM_STEP) },
    { id: "fit", title: "Fit the image", keys: ["F"], run: () => viewport.fitImage() },
    {
      id: "pan",
      title: "Move the selection, or else pan",
      keys: Object.keys(DIRECTIONS),
      keyLabel: "Shift+arrows",
      repeats: true,
      run: moveOrPan,
    },
    { id: "toggle-overlay", title: "Hide or show the labels", keys: ["H"], run: toggleOverlay },
    {
      id: "toggle-list",
      title: "Image list, in a narrow window",
      keys: ["L"],
      run: () => document.body.classList.toggle("list-open"),
    },
    {
      id: "help",
      title: "Keyboard shortcuts",
      keys: ["?"],
      run: () => getTypedElement("help-dialog", HTMLDialogElement).showModal(),
    },
  ];
}

/**
 * The commands, by the heading of their group.
 * @type {(session: Session, stage: Stage, editor: Editor) => Record<string, Command[]>}
 */
export function createCommands(session, stage, editor) {
  return {
    Labels: listLabelCommands(session, stage, editor),
    Suggestions: listSuggestionCommands(session, stage),
    Images: listImageCommands(session),
    View: listViewCommands(session, stage),
  };
}
