// Takes the model's channels into the drawing's frame: the upper incisors' edge at the origin, the bite
// plane level, and lengths in millimetres of the typical head.

import { subtract, times, turn } from "./geometry.js";

export class Speaker {
  constructor(channels, anatomy) {
    const shrink = (point) => times(point, 1 / anatomy.size);
    this.channels = channels;
    this.anatomy = anatomy;
    this.coils = [...new Set(channels.map((channel) => channel.slice(0, -2)))];
    this.rest = this.positions(anatomy.mean);
    this.tongue = anatomy.tongue.filter((coil) => this.rest.has(coil));
    this.palate = anatomy.palate.map(shrink);
    this.uvula = shrink(anatomy.uvula);
    this.pharynx = shrink(anatomy.pharynx);
    this.closed = { UL: shrink(anatomy.upper_lip), LL: shrink(anatomy.lower_lip), JAW: shrink(anatomy.jaw) };
  }

  #pairs(values, convert) {
    const pairs = new Map();
    for (const coil of values ? this.coils : []) {
      const pair = ["x", "y"].map((axis) => values[this.channels.indexOf(`${coil}_${axis}`)]);
      if (pair.every(Number.isFinite)) pairs.set(coil, times(convert(pair), 1 / this.anatomy.size));
    }
    return pairs;
  }

  // By coil, leaving out those that are missing.
  positions(values) {
    return this.#pairs(values, (point) => turn(subtract(point, this.anatomy.incisor), -this.anatomy.pitch));
  }

  // Standard deviations stay along the corpus's axes.
  deviations(values) {
    return this.#pairs(values, (pair) => pair.map(Math.abs));
  }
}
