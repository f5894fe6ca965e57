// The outline of a typical head, bent to the speaker's palate and lips, and moved by the lip and jaw coils.

import outline from "./head-outline.js";
import { add, clamp, curve, line, mix, spline, subtract, times, turn } from "./geometry.js";

// A point's third number is how far it follows its lip's coil, or for the neck, the jaw.
const { NOSE, UPPER_LIP, LOWER_LIP, CHIN, NECK, LARYNX, MOUTH_FLOOR, MANDIBLE, UPPER_CROWN, UPPER_ROOT, LOWER_CROWN, LOWER_ROOT, HYOID, VELUM_SHUT, VELUM_OPEN } = outline;
const JAW_LENGTH = 100; // from the joint to the incisors
const JAW_SHARE_OF_LIP = 0.55;
const JAW_SHARE_OF_TONGUE = 0.35;

const twice = (point) => [point, point];

// How far forward a lip must stand for its coil to lie on the skin.
function forwardShift(skin, [x, y]) {
  const nearest = skin.reduce((a, b) => (Math.abs(b[1] - y) < Math.abs(a[1] - y) ? b : a));
  return clamp(x - nearest[0], -3, 6);
}

export class Head {
  constructor(speaker) {
    const { palate, uvula, pharynx, closed } = speaker;
    this.speaker = speaker;
    this.upperShift = forwardShift(UPPER_LIP.slice(0, 5), closed.UL);
    this.lowerShift = forwardShift(LOWER_LIP.slice(5), closed.LL);
    this.seam = clamp((closed.UL[1] + closed.LL[1]) / 2, -1.5, 1.5);
    this.roof = palate.filter((_, i) => i % 4 === 0).reverse();
    const floor = (this.nasalFloor = Math.max(...palate.map(([, y]) => y)) + 6);
    this.lift = clamp((floor - 26) * 0.7, -2, 6);
    this.nasalCavity = [
      [-30, 0], [-8, -0.3], [5, -0.3], [12 + this.upperShift, 1.2], [15 + this.upperShift, 6], [7, 16], [-6, 22], [-24, 23.5],
      [-44, 21], [-58, 15.5], [-70, 11],
    ].map(([x, y]) => [x, floor + y]);

    const end = palate[0];
    this.velum = [
      add(mix(end, uvula, 0.45), [-0.9, 1.6]), add(uvula, [0.9, 2.4]), add(uvula, [-1.2, 0]),
      add(uvula, [-3.6, 2.2]), add(uvula, [-5.4, 8.5]), [pharynx[0] + 4.4, end[1] + 1], [-67, (end[1] + 4 + floor) / 2], [-53, floor - 0.4],
    ];
    this.backWall = [[3, floor + 5], [0.4, floor - 6], [0, 2], [0, -15], [-0.8, -40], [-1, -60], [1, -80], [1, -170]].map(
      ([x, y]) => [pharynx[0] + x, y],
    );
  }

  #onFace = ([x, y]) => [x + this.upperShift, y + this.lift];

  // The outlines that never move, by name.
  fixed() {
    const floor = this.nasalFloor;
    const above = (points) => points.map(([x, y]) => [x, floor + y]);
    const hard = this.roof.filter(([x]) => x > -50 && x < -9);
    const nose = (points) => curve(points.map(this.#onFace));
    return {
      maxilla: curve([
        ...hard.map((point) => add(point, [0.5, 1.7])), [-52, floor - 2.6],
        ...above([[-46, -1.3], [-25, -1.2], [-6, -1.6], [3.5, -2.4]]), [0, floor - 7.5], [-0.9, 13.5], [-5, 11],
      ], true),
      conchae: [
        [[-4, 8.4], [-14, 11], [-34, 10.8], [-53, 6.4], [-36, 6], [-16, 5.8]],
        [[-11, 15], [-20, 17], [-36, 16.2], [-50, 12.4], [-35, 12.8], [-19, 13]],
      ].map((points) => curve(above(points), true)).join(""),
      spine: [6, -15, -34, -53, -72, -91].map((y) => {
        const corners = [[0, 6], [-1.5, 7.4], [-14.5, 7.4], [-16, 6], [-16, -6], [-14.5, -7.4], [-1.5, -7.4], [0, -6], [-0.6, 0]];
        return curve(corners.map((point) => add(point, [this.speaker.pharynx[0] - 6, y])), true);
      }).join(""),
      nostril: nose([[23.5, 29], [19.5, 28.6], [15.5, 26.8]]),
      upperRoot: curve([...UPPER_CROWN, ...UPPER_ROOT], true),
      upperCrown: curve(UPPER_CROWN),
      nasal: curve([...this.nasalCavity, ...above([[-80, 5], [-80, -3], [-55, -2]])], true),
    };
  }

  // How far the lips and jaw are from closed. With no coil of their own they follow a neighbour.
  pose(coils, velumOpening) {
    const { closed, rest, tongue } = this.speaker;
    const moved = (coil, from = closed[coil]) => coils.has(coil) && subtract(coils.get(coil), from);
    const byTongue = moved(tongue[0], rest.get(tongue[0])) || [0, 0];
    const byLip = moved("LL") && times(moved("LL"), JAW_SHARE_OF_LIP);
    const drop = moved("JAW") || byLip || [-1, byTongue[1] * JAW_SHARE_OF_TONGUE - 4];
    const opening = [clamp(drop[0], -12, 2), clamp(drop[1], -25, 1.5)];
    const upper = moved("UL") || [0, 0.5];
    const lower = moved("LL") || times(opening, 1.3);
    const pressed = Math.max(lower[1] - upper[1], 0) / 2;
    return {
      velumOpening,
      upper: add(upper, [0, pressed]),
      lower: add(lower, [0, -pressed]),
      jaw: (point) => add(turn(point, opening[1] / JAW_LENGTH), opening),
    };
  }

  // The outlines that move, by name.
  moving({ upper, lower, jaw, velumOpening }) {
    const soft = this.roof.filter(([x]) => x <= -44);
    // With no velum coil, it stays between shut and open.
    const velum = this.velum.map((point, index) =>
      Number.isFinite(velumOpening) ? add(point, mix(VELUM_SHUT[index], VELUM_OPEN[index], velumOpening)) : point);
    const outer = (x) => clamp((x - 1) / 9, 0, 1);
    const upperLip = UPPER_LIP.map(([x, y, share]) =>
      add([x + this.upperShift * outer(x), y + this.seam * share + this.lift * (1 - share) * outer(x)], upper, share));
    const lowerLip = LOWER_LIP.map(([x, y, share]) => {
      const point = [x + this.lowerShift * clamp((x - 1) / 5, 0, 1), y + this.seam * share];
      return mix(jaw(point), add(point, lower), share);
    });
    const lipRed = (lip, from, to) => {
      const edge = spline(lip, 5).slice(from * 5, to * 5 + 1);
      const inside = mix(lip[(from + to) / 2], mix(lip[from], lip[to], 0.5), 0.6);
      return `${line([...edge, ...spline([lip[to], inside, lip[from]], 5)])}Z`;
    };
    return {
      skull: curve([
        ...twice([-260, 150]), this.#onFace(NOSE[0]), ...NOSE.map(this.#onFace), ...upperLip, [-0.3, 9.4], [-3, 7.6], ...this.roof,
        ...velum, ...this.nasalCavity, ...this.backWall,
        this.backWall.at(-1), ...twice([-260, -170]),
      ], true),
      jaw: curve([
        ...lowerLip, ...CHIN.map(([x, y]) => jaw([x + this.lowerShift * outer(x + 6), y])),
        ...NECK.map(([x, y, share]) => mix([x, y], jaw([x, y]), share)), ...LARYNX, ...MOUTH_FLOOR.map(jaw), jaw([-1.9, -10.4]),
      ], true),
      velum: curve([...twice(soft[0]), ...soft.slice(1), ...velum, ...twice([soft[0][0], this.nasalFloor - 0.1])], true),
      lips: lipRed(upperLip, 3, 7) + lipRed(lowerLip, 2, 6),
      mandible: curve(MANDIBLE.map(jaw), true) + curve(HYOID.map((point) => mix(point, jaw(point), 0.2)), true),
      lowerRoot: curve([...LOWER_CROWN, ...LOWER_ROOT].map(jaw), true),
      lowerCrown: curve(LOWER_CROWN.map(jaw)),
    };
  }

  // [name, where its text stands, the point that it names, its angle]
  labels() {
    const roofAt = (x) => this.roof.find((point) => point[0] <= x);
    const row = this.nasalFloor + 3;
    return [
      ["alveolar ridge", [-9, row], roofAt(-12)],
      ["hard palate", [-35, row], roofAt(-33)],
      ["velum", [-64, row], add(this.speaker.palate[0], [-3, 3])],
      ["pharynx wall", [this.speaker.pharynx[0] - 2.4, -14], null, -90],
      ["nasal cavity", [-22, row + 16.6]],
    ];
  }
}
