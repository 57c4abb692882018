// The commands that select and edit labels and suggestions.

/** @import { Instance } from "./types.js" */
/** @import { Command } from "./commands.js" */
/** @import { Editor } from "./editor.js" */
/** @import { Session } from "./session.js" */
/** @import { Stage } from "./stage.js" */
import { fetchSuggestions, getErrorMessage } from "./api.js";
import { formatCount, getElement, showToast } from "./dom.js";
import { ILLEGIBLE, changeText, confirmInstance, isSuggestion, replaceSuggestions } from "./instances.js";

export const CLASS_KEYS = [..."1234567890"];

/**
 * Makes `name` the class of the next click, and of the selection.
 * @type {(session: Session, name: string) => void}
 */
export function chooseClass(session, name) {
  const { selected } = session;
  session.project.addClass(name);
  session.activeClass = name;
  if (selected)
    session.replaceInstance(
      selected,
      confirmInstance(selected.label === name ? selected : { ...selected, label: name }),
    );
  session.notify();
}

/** @type {(session: Session, stage: Stage, editor: Editor) => Command[]} */
export function listLabelCommands(session, stage, editor) {
  const { hasText, hasClass } = session.task;
  const hasSelection = () => session.editable && session.selected;
  /** @type {(action: (selected: Instance) => void) => () => void} */
  const withSelection = (action) => () => session.selected && action(session.selected);

  /** @param {number} offset */
  function moveSelection(offset) {
    const { instances, selected } = session;
    const position = selected ? instances.indexOf(selected) + offset : Math.min(offset, 0);
    stage.revealInstance(instances.at(position % instances.length) ?? null);
  }

  function confirmSelection() {
    const { selected } = session;
    if (selected && !isSuggestion(selected)) return editor.open(selected);
    if (selected) session.replaceInstance(selected, confirmInstance(selected));
    stage.revealInstance(session.findNextSuggestion());
  }

  /** @param {Instance} selected */
  function deleteSelection(selected) {
    const next = isSuggestion(selected) ? session.findNextSuggestion() : null;
    session.replaceInstance(selected, null);
    stage.revealInstance(next);
  }

  /** @param {Instance} selected */
  function toggleIgnored(selected) {
    if (selected.text === ILLEGIBLE && hasText) return editor.open(selected);
    const togglesFlag = !hasText || selected.difficult;
    const next = togglesFlag
      ? { ...selected, difficult: !selected.difficult || undefined }
      : changeText(selected, ILLEGIBLE);
    session.replaceInstance(selected, confirmInstance(next));
    if (isSuggestion(selected)) stage.revealInstance(session.findNextSuggestion());
  }

  /** @type {Command[]} */
  const classCommands = [
    {
      id: "choose-class",
      title: "Choose a class by number",
      keys: CLASS_KEYS,
      keyLabel: "1 … 9, 0",
      run(key) {
        const name = session.project.classes.at(CLASS_KEYS.indexOf(key));
        if (name !== undefined) chooseClass(session, name);
      },
    },
    {
      id: "name-class",
      title: "Choose or add a class by name",
      keys: ["C"],
      run: () => (session.selected ? editor.open(session.selected, true) : getElement("new-class-name").focus()),
    },
  ];
  return [
    { id: "next-instance", title: "Select the next", keys: ["↓"], repeats: true, run: () => moveSelection(1) },
    { id: "previous-instance", title: "Select the previous", keys: ["↑"], repeats: true, run: () => moveSelection(-1) },
    {
      id: "confirm",
      title: "Confirm, and select the next suggestion",
      keys: ["Enter"],
      isEnabled: () => session.editable,
      run: confirmSelection,
    },
    {
      id: "edit",
      title: hasText ? "Edit the text" : "Edit the class",
      keys: ["E", "F2"],
      isEnabled: hasSelection,
      run: withSelection((selected) => editor.open(selected)),
    },
    ...(hasClass ? classCommands : []),
    {
      id: "ignore",
      title: hasText ? "Mark as illegible" : "Ignore in training, or stop ignoring",
      keys: ["I"],
      isEnabled: hasSelection,
      run: withSelection(toggleIgnored),
    },
    {
      id: "delete",
      title: "Delete or reject",
      keys: ["Delete", "Backspace"],
      isEnabled: hasSelection,
      run: withSelection(deleteSelection),
    },
    { id: "deselect", title: "Deselect", keys: ["Esc"], run: () => session.select(null) },
    {
      id: "undo",
      title: "Undo",
      keys: ["Ctrl+Z"],
      repeats: true,
      isEnabled: () => session.editable?.canUndo,
      run: () => session.editable?.undo(),
    },
    {
      id: "redo",
      title: "Redo",
      keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
      repeats: true,
      isEnabled: () => session.editable?.canRedo,
      run: () => session.editable?.redo(),
    },
  ];
}

/** @type {(session: Session, stage: Stage) => Command[]} */
export function listSuggestionCommands(session, stage) {
  const hasSuggestions = () => session.editable && session.instances.some(isSuggestion);
  const findDoubtful = () => session.findNextSuggestion((instance) => session.isDoubtful(instance));

  async function suggestAgain() {
    const annotation = session.editable;
    if (!annotation) return;
    showToast("Finding suggestions…");
    try {
      const suggestions = await fetchSuggestions(annotation.index);
      const instances = replaceSuggestions(annotation.instances, suggestions.instances);
      const count = instances.filter(isSuggestion).length;
      if (annotation.status !== "new" && (count > 0 || annotation.instances.some(isSuggestion)))
        annotation.applyEdit(instances);
      showToast(count > 0 ? `${formatCount(count, "suggestion")}.` : "The model finds nothing that is not labelled.");
    } catch (error) {
      showToast(`No suggestions: ${getErrorMessage(error)}`);
    }
  }

  return [
    {
      id: "next-doubtful",
      title: "Select the next doubtful one",
      keys: ["Q"],
      isEnabled: findDoubtful,
      run: () => stage.revealInstance(findDoubtful()),
    },
    {
      id: "accept-all",
      title: "Accept all",
      keys: ["A"],
      isEnabled: hasSuggestions,
      run: () => session.editable?.applyEdit(session.instances.map(confirmInstance)),
    },
    {
      id: "reject-all",
      title: "Reject all",
      keys: ["R"],
      isEnabled: hasSuggestions,
      run: () => session.editable?.applyEdit(session.instances.filter((instance) => !isSuggestion(instance))),
    },
    {
      id: "suggest",
      title: "Suggest again with the current model",
      keys: ["S"],
      isEnabled: () => session.editable && session.project.model,
      run: suggestAgain,
    },
  ];
}
