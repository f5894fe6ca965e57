// Draws the head, and a tongue for each series, in the section's SVG.

import { setAttribute, svg } from "./dom.js";
import { add, curve, ellipse, line, screen, times, turn } from "./geometry.js";
import { Head } from "./head.js";
import { SERIES } from "./history.js";
import { Tongue } from "./tongue.js";

const SCALE_CORNER = [27, -66];
const SCALE_MM = 10;
const polygon = (corners) => (centre) => `${line(corners.map((corner) => add(centre, corner)))}Z`;
const MARKERS = {
  fused: (centre) => ellipse(centre, [1.2, 1.2]),
  measured: polygon([[1.35, 0], [0, 1.35], [-1.35, 0], [0, -1.35]]),
  shadow: polygon([[0, -1.3], [-1.15, 0.8], [1.15, 0.8]]),
  audio: polygon([[0.85, 0.85], [-0.85, 0.85], [-0.85, -0.85], [0.85, -0.85]]),
  face: polygon([[0, 1.3], [-1.15, -0.8], [1.15, -0.8]]),
};
const NAME_OFFSETS = { UL: [6, 0.6], LL: [6, -2.4], JAW: [2.5, -6.5] };

const path = (parent, className, d = "") => svg(parent, "path", { class: className, d });
const draw = (element, d) => setAttribute(element, "d", d);
const text = (parent, point, words, className = "") =>
  svg(parent, "text", { class: className, transform: `translate(${screen(point)})` }, words);

export class Section {
  constructor(root, speaker) {
    this.root = root;
    this.speaker = speaker;
    this.head = new Head(speaker);
    this.tongue = new Tongue(speaker);
    this.marked = [...speaker.tongue, "JAW", "UL", "LL"].filter((coil) => speaker.coils.includes(coil));
    root.replaceChildren();
    this.#addShades();
    this.#addHead();
    this.ellipses = path(root, "fused ellipses");
    const outlines = svg(root, "g");
    root.append(this.parts.lowerCrown); // it moves with the jaw, so it covers a tip that presses on it
    this.layers = Object.fromEntries(SERIES.map((series) => [series, this.#addLayer(outlines, series)]));
    this.#addLabels();
    this.#addScale();
    this.#moveHead(this.head.pose(speaker.rest));
  }

  #addShades() {
    const shades = {
      "tongue-shade": { x1: -40, y1: -10, x2: -35, y2: 42 },
      "velum-shade": { x1: -62, x2: -45 },
      "nasal-shade": { x1: -50, x2: -76 },
    };
    for (const [id, direction] of Object.entries(shades)) {
      const shade = svg(this.root, "linearGradient", { id, gradientUnits: "userSpaceOnUse", ...direction });
      svg(shade, "stop", { offset: 0 });
      svg(shade, "stop", { offset: 1 });
    }
  }

  #addHead() {
    const fixed = this.head.fixed();
    const part = (className, d) => path(this.root, className, d);
    part("nasal", fixed.nasal);
    const jaw = part("tissue contour");
    this.body = part("tongue-body");
    this.fibres = part("fibres");
    this.band = part("fused band"); // under the skull, so that it ends at the palate
    const skull = part("tissue contour");
    part("concha", fixed.conchae);
    const velum = part("velum");
    part("bone", fixed.maxilla);
    part("bone spine", fixed.spine);
    part("fold", fixed.nostril);
    const lips = part("lip");
    this.parts = { skull, velum, jaw, lips, mandible: part("bone"), lowerRoot: part("root"), lowerCrown: part("tooth") };
    part("root", fixed.upperRoot);
    part("tooth", fixed.upperCrown);
    for (const [name, element] of Object.entries(this.parts)) element.dataset.part = name;
    svg(this.root, "path", { id: "palate", d: line(this.speaker.palate) });
  }

  #addLayer(outlines, series) {
    const group = svg(outlines, "g", { class: series });
    const [underside, surface, span] = ["surface", "surface", "span"].map((name) => path(group, name));
    surface.id = `tongue-${series}`;
    return { underside, surface, span, coils: path(this.root, `${series} coils`) };
  }

  #addLabels() {
    this.labels = svg(this.root, "g");
    for (const [name, place, target, angle = 0] of this.head.labels()) {
      svg(this.labels, "text", { transform: `translate(${screen(place)}) rotate(${angle})`, y: 0.9 }, name);
      if (target) path(this.labels, "leader", line([[target[0], place[1] - 2], target]));
    }
    this.names = new Map(this.marked.map((coil) => [coil, text(this.labels, [0, 0], coil, "coil-name off")]));
  }

  // The scale's arms lie along the corpus's own axes.
  #addScale() {
    const { pitch, size } = this.speaker.anatomy;
    const at = (point) => add(SCALE_CORNER, turn(times(point, 1 / size), -pitch));
    const marks = [5, 10].flatMap((mm) => [[[mm, 0], [mm, 1]], [[0, mm], [1, mm]]]);
    const strokes = [[[SCALE_MM, 0], [0, 0], [0, SCALE_MM]], ...marks];
    path(this.root, "scale", strokes.map((points) => line(points.map(at))).join(""));
    text(this.root, add(at([SCALE_MM, 0]), [2.4, -0.6]), "x");
    text(this.root, add(at([0, SCALE_MM]), [0, 1.8]), "y");
    text(this.root, add(at([SCALE_MM / 2, 0]), [1, -3.6]), `${SCALE_MM} mm`);
  }

  #moveHead(pose) {
    for (const [name, d] of Object.entries(this.head.moving(pose))) draw(this.parts[name], d);
  }

  draw(history, tick, shown) {
    const coilsOf = (series) => this.speaker.positions(shown[series] ? history.at(series, tick)?.mean : null);
    const coils = Object.fromEntries(SERIES.map((series) => [series, coilsOf(series)]));
    // The lips, the jaw and the tongue's body follow the first of these that has anything to show.
    const lead = SERIES.findLast((series) => coils[series].size);
    const pose = this.head.pose(lead ? coils[lead] : this.speaker.rest, lead && history.at(lead, tick).velum);
    this.#moveHead(pose);

    const shapes = {};
    for (const [series, layer] of Object.entries(this.layers)) {
      const shape = (shapes[series] = this.tongue.shape(shown[series] && history.at(series, tick)?.contour, pose.jaw));
      const marked = this.marked.filter((coil) => coils[series].has(coil));
      for (const part of ["underside", "surface", "span"]) draw(layer[part], line(shape?.[part] ?? []));
      draw(layer.coils, marked.map((coil) => MARKERS[series](coils[series].get(coil))).join(""));
    }
    // Colour means an estimate, so a measured tongue on its own stays an outline.
    const flesh = shapes.fused && this.tongue.flesh(shapes.fused, pose.jaw);
    draw(this.body, line(flesh?.body ?? []));
    draw(this.fibres, (flesh?.fibres ?? []).map((fibre) => curve(fibre)).join(""));
    this.#drawUncertainty(shapes.fused, coils.fused, shown.uncertainty ? history.at("fused", tick)?.sd : null);
    this.#drawNames(coils[lead], shown.labels);
  }

  #drawUncertainty(shape, coils, sd) {
    const deviations = this.speaker.deviations(sd);
    const known = this.marked.filter((coil) => coils.has(coil) && deviations.has(coil));
    const angle = -this.speaker.anatomy.pitch;
    draw(this.band, line(shape ? this.tongue.band(shape, coils, deviations) : []));
    draw(this.ellipses, known.map((coil) => ellipse(coils.get(coil), deviations.get(coil), angle)).join(""));
  }

  #drawNames(coils, wanted) {
    this.labels.classList.toggle("off", !wanted);
    for (const [coil, name] of wanted ? this.names : []) {
      const point = coils?.get(coil);
      name.classList.toggle("off", !point);
      if (point) name.setAttribute("transform", `translate(${screen(add(point, NAME_OFFSETS[coil] ?? [0.6, -5.2]))})`);
    }
  }
}
