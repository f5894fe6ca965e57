// Dresses the tongue model's contour, which comes from the server, with an underside, a body and a band.

import { add, distance, mix, spline, subtract, turn, unit } from "./geometry.js";

const STEPS = 6;
const REACH_OF_BAND = 12; // contour points behind the last coil
const CORE = [-34, -24]; // the fibres bend towards it
const CHIN_SPINE = [-14.5, -30]; // where the genioglossus starts

// From the tip to the floor of the mouth.
function underside([tip, before], jaw) {
  const onward = unit(add(unit(subtract(tip, before)), [-0.3, -1]));
  const under = add(add(tip, onward, 3.4), turn(onward, -Math.PI / 2), 3.8);
  const floor = jaw([-15, -17.4]);
  const frenulum = [Math.min(floor[0], under[0] - 4), Math.min(floor[1] - 0.34 * Math.max(floor[0] - under[0] + 4, 0), under[1] - 4)];
  const hollow = add(mix(under, frenulum, 0.45), [-0.12, 0.05], distance(under, frenulum));
  return spline([before, tip, under, hollow, frenulum], STEPS).slice(STEPS);
}

export class Tongue {
  constructor(speaker) {
    this.speaker = speaker;
  }

  // Null with no contour. `span` is the part of `surface` that lies between the coils.
  shape(surface, jaw) {
    if (!surface) return null;
    const [first, last] = [0, -1].map((end) => this.speaker.anatomy.coil_points.at(end));
    return { surface, span: surface.slice(first, last + 1), underside: underside(surface, jaw), first, last };
  }

  flesh({ surface, underside, first }, jaw) {
    const origin = jaw(CHIN_SPINE);
    const base = [surface.at(-1), [-61, -48.5], [-54, -45], mix([-34, -41], jaw([-34, -41]), 0.6), origin, underside.at(-1)];
    const fibres = surface
      .filter((_, i) => i >= first && i < surface.length - 2 && i % 3 === 0)
      .map((end) => [origin, mix(mix(origin, end, 0.5), CORE, 0.4), mix(end, CORE, 0.12)]);
    return { body: [...underside.toReversed(), ...surface, ...spline(base, STEPS)], fibres };
  }

  // The outline of one standard deviation across the surface, fading out beyond the coils.
  band({ surface, first, last }, coils, deviations) {
    const { tongue, anatomy } = this.speaker;
    const names = tongue.filter((name) => coils.has(name) && deviations.has(name));
    if (!names.length) return [];
    const end = Math.min(last + REACH_OF_BAND, surface.length - 3);
    const sides = surface.slice(0, end + 1).map((point, i) => {
      const middle = Math.max(i, first - 1, 2); // the tip turns too sharply for its own normals
      const normal = turn(unit(subtract(surface[middle + 2], surface[middle - 2])), -Math.PI / 2);
      const [alongX, alongY] = turn(normal, anatomy.pitch);
      let [sum, weights] = [0, 0];
      for (const name of names) {
        const [x, y] = deviations.get(name);
        const weight = 1 / (1 + distance(point, coils.get(name)) ** 2);
        sum += weight * Math.hypot(x * alongX, y * alongY);
        weights += weight;
      }
      const beyond = Math.max((first - i) / first, (i - last) / REACH_OF_BAND, 0);
      const width = (sum / weights) * (1 - beyond ** 2);
      return [add(point, normal, width), add(point, normal, -width)];
    });
    return [...sides.map(([outer]) => outer), ...sides.map(([, inner]) => inner).reverse()];
  }
}
