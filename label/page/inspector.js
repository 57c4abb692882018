// The sidebar of the open image: the classes with their counts, and the instances.

/** @import { Instance } from "./types.js" */
/** @import { Session } from "./session.js" */
/** @import { Stage } from "./stage.js" */
import { formatInstanceName, getInstanceColor } from "./appearance.js";
import { createElement, formatCount, formatPercent, getElement, getTypedElement, setText, setVisible } from "./dom.js";
import { isIgnored, isSuggestion } from "./instances.js";
import { CLASS_KEYS, chooseClass } from "./label-commands.js";
import { VirtualList } from "./virtual-list.js";

/** @type {(color: string, isHollow?: boolean) => HTMLElement} */
function createSwatch(color, isHollow = false) {
  const swatch = createElement("span", isHollow ? "swatch hollow" : "swatch");
  swatch.style.color = color;
  return swatch;
}

/** @param {Session} session */
function createClassList(session) {
  const { project } = session;
  const input = getTypedElement("new-class-name", HTMLInputElement);

  /** @param {string} name */
  function renderRow(name) {
    const key = CLASS_KEYS.at(project.classes.indexOf(name));
    const inImage = session.instances.filter((instance) => instance.label === name && !isSuggestion(instance)).length;
    const total = (project.classCounts.get(name) ?? 0).toLocaleString("en");
    return [
      createElement("kbd", key ? "" : "blank", key ?? "–"),
      createSwatch(project.getClassColor(name)),
      createElement("span", "name", name),
      createElement("span", "detail", `${inImage} / ${total}`),
    ];
  }

  const list = new VirtualList(getElement("class-list"), renderRow, (name) => chooseClass(session, name));
  input.addEventListener("focus", () => {
    getElement("class-names").replaceChildren(...project.listKnownClasses().map((name) => new Option(name)));
  });
  getElement("new-class").addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim()) chooseClass(session, project.resolveClass(input.value));
    input.value = "";
    getElement("canvas").focus();
  });
  setVisible("classes", session.task.hasClass);
  return () => list.update(project.classes, session.activeClass);
}

/**
 * Returns the function that updates the sidebar.
 * @type {(session: Session, stage: Stage) => () => void}
 */
export function createInspector(session, stage) {
  const { hasText, hasShape } = session.task;

  /** @param {Instance} instance */
  function renderRow(instance) {
    const name = createElement(
      "span",
      isIgnored(instance) ? "name ignored" : "name",
      formatInstanceName(session, instance),
    );
    const score = instance.score === undefined ? "" : formatPercent(instance.score);
    const detail = session.isDoubtful(instance)
      ? createElement("span", "detail doubtful", `? ${score}`)
      : createElement("span", "detail", score);
    return [createSwatch(getInstanceColor(session, instance), isSuggestion(instance)), name, detail];
  }

  const updateClasses = createClassList(session);
  const list = new VirtualList(getElement("instance-list"), renderRow, (instance) => stage.revealInstance(instance));
  setText("instances-heading", hasText ? "Words" : "Objects");
  setText("ignore-label", hasText ? "Illegible" : "Ignore");
  setText(
    "instances-empty",
    `${hasShape ? "Drag a box around" : "Click on"} each ${hasText ? "word, and type it" : "object"}.`,
  );
  setText("hint-add", hasShape ? "Drag" : "Click");
  setVisible("hint-class", session.task.hasClass);

  return () => {
    const { instances, project } = session;
    const suggestionCount = instances.filter(isSuggestion).length;
    updateClasses();
    list.update(instances, session.selected);
    setText("instance-count", `${(instances.length - suggestionCount).toLocaleString("en")} labelled`);
    setVisible("instances-empty", instances.length === 0 && session.image !== null);
    setText("suggestion-count", suggestionCount > 0 ? formatCount(suggestionCount, "suggestion") : "No suggestions");
    setText("model-name", project.model ? `Model: ${project.model.name}` : "No model yet: train one for suggestions");
  };
}
