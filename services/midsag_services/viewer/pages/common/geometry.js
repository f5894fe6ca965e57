// Points are [x, y] with y up.

export const add = (a, b, scale = 1) => [a[0] + b[0] * scale, a[1] + b[1] * scale];
export const subtract = (a, b) => add(a, b, -1);
export const times = (a, scale) => [a[0] * scale, a[1] * scale];
export const mix = (a, b, share) => add(a, subtract(b, a), share);
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
export const unit = (a) => times(a, 1 / (Math.hypot(...a) || 1));
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export function turn([x, y], angle) {
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return [x * cos - y * sin, x * sin + y * cos];
}

function bezier(a, b, c, d, t) {
  const middle = mix(b, c, t);
  return mix(mix(mix(a, b, t), middle, t), mix(middle, mix(c, d, t), t), t);
}

// Bézier segments of a smooth curve through the points. Each handle is a third of its own segment, so
// uneven spacing makes no loops. A point given twice is a corner.
function segments(points, closed = false) {
  const count = points.length;
  const at = (i) => points[closed ? (i + count) % count : clamp(i, 0, count - 1)];
  const heading = (i) => unit(add(unit(subtract(at(i), at(i - 1))), unit(subtract(at(i + 1), at(i)))));
  return Array.from({ length: closed ? count : count - 1 }, (_, i) => {
    const reach = distance(at(i), at(i + 1)) * 0.35;
    return [at(i), add(at(i), heading(i), reach), add(at(i + 1), heading(i + 1), -reach), at(i + 1)];
  });
}

// The natural cubic spline through the points, which bends as little as it can. Point i of the input is
// point i × steps of the output.
export function spline(points, steps) {
  const chords = points.slice(1).map((point, i) => subtract(point, points[i]));
  const lengths = chords.map((chord) => Math.hypot(...chord) + 1e-6);
  const slopes = points.map(() => [0, 0]);
  const pull = (chord, neighbour) => add(times(unit(chords[chord]), 1.5), slopes[neighbour], -0.5);
  // The system is diagonally dominant, so a few Gauss-Seidel sweeps solve it.
  for (let sweep = 0; sweep < 6; sweep++) {
    slopes[0] = pull(0, 1);
    for (let i = 1; i < chords.length; i++) {
      slopes[i] = mix(pull(i - 1, i - 1), pull(i, i + 1), lengths[i - 1] / (lengths[i - 1] + lengths[i]));
    }
    slopes[chords.length] = pull(chords.length - 1, chords.length - 1);
  }
  const pieces = lengths.flatMap((length, i) => {
    const handles = [add(points[i], slopes[i], length / 3), add(points[i + 1], slopes[i + 1], -length / 3)];
    return Array.from({ length: steps }, (_, step) => bezier(points[i], ...handles, points[i + 1], step / steps));
  });
  return [...pieces, points.at(-1)];
}

export const screen = ([x, y]) => `${x.toFixed(2)} ${(-y).toFixed(2)}`;
export const line = (points) => (points.length ? `M${points.map(screen).join("L")}` : "");

export function curve(points, closed = false) {
  const pieces = segments(points, closed).map((segment) => `C${segment.slice(1).map(screen).join(" ")}`);
  return `M${screen(points[0])}${pieces.join("")}${closed ? "Z" : ""}`;
}

export function ellipse(centre, [width, height], angle = 0) {
  const [from, to] = [1, -1].map((side) => screen(add(centre, turn([width, 0], angle), side)));
  const arc = `A${width.toFixed(2)} ${height.toFixed(2)} ${((-angle * 180) / Math.PI).toFixed(1)} 0 0 `;
  return `M${from}${arc}${to}${arc}${from}Z`;
}
