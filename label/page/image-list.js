// The sidebar of images, with its filters and the project's progress.

/** @import { Status } from "./types.js" */
/** @import { Session } from "./session.js" */
import { createElement, formatCount, formatPercent, getElement, getTypedElement, setText, setVisible } from "./dom.js";
import { VirtualList } from "./virtual-list.js";

/** @type {(Status | "all")[]} */
const FILTERS = ["all", "new", "started", "done"];

/**
 * Returns the function that updates the sidebar.
 * @param {Session} session
 */
export function createImageList(session) {
  const { project, loader } = session;
  const { names, certainties, warnings } = project.info;

  /** @param {number} index */
  function renderRow(index) {
    const status = session.getStatus(index);
    const icon = createElement("span", `status-icon ${status}`);
    Object.assign(icon, { role: "img", ariaLabel: status });
    const certainty = loader.isRanking && status !== "done" ? certainties[index] : null;
    const detail = certainty === null ? (project.summaries.get(index)?.counts?.labels ?? "") : formatPercent(certainty);
    // The start of a long name is cut, since names differ at their ends.
    const name = createElement("span", "name file-name", createElement("bdi", "", names[index]));
    return [icon, name, createElement("span", "detail", String(detail))];
  }

  /** @param {number} index */
  function openImage(index) {
    document.body.classList.remove("list-open");
    getElement("canvas").focus();
    void session.openImage(index);
  }

  const list = new VirtualList(getElement("image-list"), renderRow, openImage);
  const search = getTypedElement("name-filter", HTMLInputElement);
  search.addEventListener("input", () => {
    session.nameFilter = search.value;
    session.notify();
  });
  search.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter") return;
    const match = session.listImages().find((index) => names[index].toLowerCase().includes(search.value.toLowerCase()));
    if (match !== undefined) openImage(match);
  });
  for (const filter of FILTERS) {
    getElement(`filter-${filter}`).addEventListener("click", () => {
      session.statusFilter = filter;
      session.notify();
    });
  }
  setText("directory-name", project.info.directory);
  setVisible("warnings", warnings.length > 0);
  setText("warning-count", formatCount(warnings.length, "warning"));
  getElement("warning-list").append(...warnings.map((warning) => createElement("li", "", warning)));

  return () => {
    list.update(session.listImages(), session.index);
    const counts = { all: names.length, ...project.statusCounts };
    for (const filter of FILTERS) {
      setText(`count-${filter}`, counts[filter].toLocaleString("en"));
      getElement(`filter-${filter}`).ariaPressed = String(session.statusFilter === filter);
    }
    getTypedElement("project-progress", HTMLProgressElement).value = counts.done / counts.all;
    setText("label-count", formatCount(project.labelCount, session.task.hasText ? "word" : "object"));
    getElement("rank").ariaPressed = String(loader.isRanking);
    const unscored = certainties.filter(
      (certainty, index) => certainty === null && project.getStatus(index) !== "done",
    );
    setText(
      "rank-progress",
      loader.isRanking && unscored.length > 0 ? `${unscored.length.toLocaleString("en")} to score` : "",
    );
  };
}
