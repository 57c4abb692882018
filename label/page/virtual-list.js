// A list box that has elements only for the rows in view.

import { createElement } from "./dom.js";

/** As `.row` in the style sheet. */
const ROW_HEIGHT = 32;
const OVERSCAN_ROWS = 6;

/** @template Item */
export class VirtualList {
  /** @type {Item[]} */
  #items = [];
  /** @type {Item | null} */
  #current = null;
  #content = createElement("div", "rows");
  #container;
  #renderRow;

  /**
   * @param {HTMLElement} container
   * @param {(item: Item) => Node[]} renderRow
   * @param {(item: Item) => void} chooseItem
   */
  constructor(container, renderRow, chooseItem) {
    this.#container = container;
    this.#renderRow = renderRow;
    container.append(this.#content);
    container.addEventListener("scroll", () => this.#renderRows());
    new ResizeObserver(() => this.#renderRows()).observe(container);
    this.#content.addEventListener("click", ({ clientY }) => {
      const item = this.#items.at(Math.floor((clientY - this.#content.getBoundingClientRect().top) / ROW_HEIGHT));
      if (item !== undefined) chooseItem(item);
    });
  }

  /**
   * Scrolls to `current` if it has changed.
   * @type {(items: Item[], current: Item | null) => void}
   */
  update(items, current) {
    const container = this.#container;
    const position = current === null || current === this.#current ? -1 : items.indexOf(current);
    this.#items = items;
    this.#current = current;
    this.#content.style.height = `${items.length * ROW_HEIGHT}px`;
    if (position >= 0) {
      const top = position * ROW_HEIGHT;
      container.scrollTop = Math.min(top, Math.max(container.scrollTop, top + 2 * ROW_HEIGHT - container.clientHeight));
    }
    this.#renderRows();
  }

  /** Rows are reused, so that one which is pressed during an update still gets its click. */
  #renderRows() {
    const { scrollTop, clientHeight } = this.#container;
    const start = Math.max(Math.floor(scrollTop / ROW_HEIGHT) - OVERSCAN_ROWS, 0);
    const items = this.#items.slice(start, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + OVERSCAN_ROWS);
    const rows = this.#content.children;
    while (rows.length > items.length) rows[items.length].remove();
    for (const [offset, item] of items.entries()) {
      const row = /** @type {HTMLElement} */ (rows[offset] ?? this.#content.appendChild(createElement("div", "row")));
      row.role = "option";
      row.ariaSelected = String(item === this.#current);
      row.style.top = `${(start + offset) * ROW_HEIGHT}px`;
      row.replaceChildren(...this.#renderRow(item));
    }
  }
}
