// The tongue model's parameters and the tract variables: a dot for the estimate and a stroke for the measured value.

import { html, setText } from "../common/dom.js";
import { clamp } from "../common/geometry.js";

const SPREADS = 3; // a parameter's gauge spans this many standard deviations each way
const PARAMETERS = {
  jaw: ["Jaw", "Jaw height: up is positive"],
  body: ["Body", "Tongue body: forward is positive"],
  dorsum: ["Dorsum", "Arching of the tongue's back: up is positive"],
  tip: ["Tip", "Tongue tip: up is positive"],
  advance: ["Advance", "Tongue tip: forward is positive"],
};
const VARIABLES = {
  lip_aperture: ["Lip gap", "Lip aperture: 0 is closed", 0, 25],
  lip_protrusion: ["Protrusion", "Lip protrusion: forward is positive", -10, 10],
  tip_degree: ["Tip gap", "Degree of the tip's constriction: 0 is contact", 0, 25],
  tip_place: ["Tip place", "Place of the tip's constriction, behind the incisors along the palate", 50, 0],
  body_degree: ["Body gap", "Degree of the body's constriction: 0 is contact", 0, 25],
  body_place: ["Body place", "Place of the body's constriction, behind the incisors along the palate", 130, 10],
};

function addGauge(list, name, [label, title, left, right]) {
  const marks = { measured: html("i", "measured"), fused: html("i", "fused") };
  const value = html("span", "value");
  const row = html("div", "gauge", html("span", "", label), html("span", "track", marks.measured, marks.fused), value);
  row.title = title;
  row.dataset.gauge = name;
  list.append(row);
  return { name, marks, value, left, right };
}

export class Gauges {
  // `spreads` is zero for a parameter that the speaker's coils cannot show.
  constructor(parameterList, variableList, spreads) {
    for (const list of [parameterList, variableList]) list.replaceChildren();
    this.gauges = [
      ...Object.entries(PARAMETERS).map(([name, words]) =>
        addGauge(parameterList, name, [...words, -SPREADS * spreads[name], SPREADS * spreads[name]])),
      ...Object.entries(VARIABLES).map(([name, gauge]) => addGauge(variableList, name, gauge)),
    ];
  }

  draw(history, tick, shown) {
    for (const { name, marks, value, left, right } of this.gauges) {
      const read = (series) => (Math.abs(right - left) > 0 ? history.at(series, tick)?.gauges?.[name] : null);
      for (const [series, mark] of Object.entries(marks)) {
        const known = shown[series] && Number.isFinite(read(series));
        mark.style.visibility = known ? "" : "hidden";
        if (known) mark.style.translate = `${clamp((100 * (read(series) - left)) / (right - left), 0, 100).toFixed(0)}%`;
      }
      setText(value, Number.isFinite(read("fused")) ? read("fused").toFixed(1).replace("-", "−") : "–");
    }
  }
}
