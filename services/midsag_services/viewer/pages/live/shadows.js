// Estimates on named streams, such as a new model's on trial. One of them is drawn beside the estimate in use.

import { byId } from "../common/dom.js";

const FORGOTTEN_MS = 3000;
const MOST = 12;

export class Shadows {
  #heard = new Map();
  #picked = null; // by the user; otherwise a fused one comes first
  #listed = null;
  chosen = null;

  constructor() {
    byId("shadow-name").onchange = ({ target }) => (this.#picked = target.value);
  }

  update(rows, now, history) {
    for (const { series, name } of rows) {
      if (series === "shadow" && (this.#heard.has(name) || this.#heard.size < MOST)) this.#heard.set(name, now);
    }
    for (const [name, time] of this.#heard) if (now - time > FORGOTTEN_MS) this.#heard.delete(name);
    const names = [...this.#heard.keys()].sort();
    const chosen = this.#heard.has(this.#picked) ? this.#picked : (names.find((name) => name.startsWith("fused@")) ?? names[0]);
    if (chosen !== this.chosen) history.rows.shadow.clear();
    this.chosen = chosen;
    if (this.#listed === names.join()) return;
    this.#listed = names.join();
    byId("shadow-name").replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
    byId("shadows").hidden = !names.length;
  }
}
