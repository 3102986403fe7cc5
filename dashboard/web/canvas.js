// Draws axes and lines. dygraphs chooses the ticks.

import {formatCount, formatNumber} from './format.js';

/**
 * @typedef {import('./view.js').Range} Range
 * @typedef {{x: number, y: number, low: number, high: number, source?: any}} Spot The line goes through
 *   `y`, and the values behind it are from `low` to `high`. A `y` that is NaN breaks the line.
 * @typedef {{name: string, color: string, spots: Spot[], isFaint?: boolean, isDashed?: boolean,
 *   barWidth?: number}} Line
 * @typedef {{lines: Line[], x: Range, y?: Range, axis: string, isLog?: boolean, startsAtZero?: boolean}}
 *   Figure Its `axis` is "step", "time" in seconds, or "number".
 */

/** @type {any} */
const Dygraph = /** @type {any} */ (window).Dygraph;

const MARGIN = {left: 60, right: 14, top: 8, bottom: 22};
const DOTS_UP_TO = 60;

/** @type {(x: number, y: number, source?: any) => Spot} */
export const spotAt = (x, y, source) => ({x, y, low: y, high: y, source});

/** @type {(lines: Line[], pick: (spot: Spot) => number[]) => Range | undefined} */
export function extentOf(lines, pick) {
  let [low, high] = [Infinity, -Infinity];
  for (const line of lines) {
    for (const spot of line.spots) {
      for (const value of pick(spot)) {
        if (value < low) low = value;
        if (value > high) high = value;
      }
    }
  }
  return low <= high ? [low, high] : undefined;
}

/** @type {(figure: Figure) => Range} */
function findValueRange({lines, x: [from, to], y, isLog, startsAtZero}) {
  if (y && !(isLog && y[0] <= 0)) return y;
  const [least, high] = extentOf(lines, spot =>
    spot.x < from || spot.x > to ? [] : [spot.y, spot.low, spot.high].filter(value => !isLog || value > 0),
  ) || [0.1, 1];
  const low = startsAtZero ? 0 : least;
  if (low < high) return [low, high];
  if (isLog) return [low / 2, low * 2];
  return startsAtZero ? [0, 1] : [low - (Math.abs(low) / 10 || 1), low + (Math.abs(low) / 10 || 1)];
}

/**
 * Converts between a figure's numbers and pixels.
 * @param {Figure} figure
 * @param {{width: number, height: number}} size
 */
export function scaleOf(figure, {width, height}) {
  const {
    x: [from, to],
    isLog,
  } = figure;
  const y = findValueRange(figure);
  // Halves keep the difference of any two doubles finite.
  const bend = (/** @type {number} */ value) => (isLog ? (value > 0 ? Math.log(value) : NaN) : value / 2);
  const [low, high] = y.map(bend);
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  return {
    y,
    left,
    right,
    top,
    bottom,
    toX: (/** @type {number} */ value) => left + ((value - from) / (to - from)) * (right - left),
    toY: (/** @type {number} */ value) => bottom - ((bend(value) - low) / (high - low)) * (bottom - top),
    fromX: (/** @type {number} */ pixel) => from + ((pixel - left) / (right - left)) * (to - from),
    fromY(/** @type {number} */ pixel) {
      const bent = low + ((bottom - pixel) / (bottom - top)) * (high - low);
      return isLog ? Math.exp(bent) : 2 * bent;
    },
  };
}

/** @typedef {ReturnType<typeof scaleOf>} Scale */

/** @param {string} color It may be a variable of the theme, as in "var(--grid)". */
export const resolveColor = color =>
  color.startsWith('var(') ? getComputedStyle(document.documentElement).getPropertyValue(color.slice(4, -1)) : color;

/**
 * Clears the canvas, and returns a context that counts in the page's pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {{width: number, height: number}} size
 */
export function startDrawing(canvas, {width, height}) {
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(context, {font: '11px system-ui, sans-serif'});
}

/** @type {(range: Range, pixels: number, options: Record<string, any>) => {v: number, label: string}[]} */
function findTicks([from, to], pixels, options) {
  if (!Number.isFinite(to - from)) return [];
  const isTime = options.axis === 'time';
  const all = {axisLabelFormatter: isTime ? Dygraph.dateAxisLabelFormatter : options.format, ...options};
  const unit = isTime ? 1000 : 1;
  return (isTime ? Dygraph.dateTicker : Dygraph.numericTicks)(
    from * unit,
    to * unit,
    pixels,
    (/** @type {string} */ name) => /** @type {any} */ (all)[name],
  )
    .map((/** @type {any} */ {v, label}) => ({v: v / unit, label: (label || '').replace(/&#160;/g, ' ')}))
    .filter((/** @type {any} */ {v}) => v >= from && v <= to && (options.axis !== 'step' || Number.isInteger(v)));
}

/** @type {(context: CanvasRenderingContext2D, figure: Figure, scale: Scale) => void} */
function drawAxes(context, {x, axis, isLog}, {y, left, right, top, bottom, toX, toY}) {
  const [grid, soft] = ['var(--grid)', 'var(--soft)'].map(resolveColor);
  const format = (/** @type {number} */ value) => formatNumber(value, 6);
  for (const tick of findTicks(y, bottom - top, {format, logscale: isLog, pixelsPerLabel: 30})) {
    Object.assign(context, {fillStyle: grid}).fillRect(left, Math.round(toY(tick.v)), right - left, 1);
    Object.assign(context, {fillStyle: soft, textAlign: 'right'}).fillText(
      tick.label,
      left - 6,
      toY(tick.v) + 4,
      left - 6,
    );
  }
  for (const tick of findTicks(x, right - left, {
    axis,
    format: axis === 'step' ? formatCount : format,
    pixelsPerLabel: 80,
  })) {
    Object.assign(context, {fillStyle: grid}).fillRect(Math.round(toX(tick.v)), top, 1, bottom - top);
    const place = Math.min(toX(tick.v), right + MARGIN.right - context.measureText(tick.label).width / 2);
    Object.assign(context, {fillStyle: soft, textAlign: 'center'}).fillText(tick.label, place, bottom + 16);
  }
}

/** @type {(context: CanvasRenderingContext2D, points: number[][]) => void} */
function strokeLine(context, points) {
  context.beginPath();
  points.forEach(([x, y], i) => {
    if (i > 0 && !isNaN(points[i - 1][1])) context.lineTo(x, y);
    else context.moveTo(x, y);
  });
  context.stroke();
}

/**
 * What the line leaves out. A spike keeps its height, however smooth the line is.
 * @type {(context: CanvasRenderingContext2D, spots: Spot[], alpha: number) => void}
 */
function drawExtremes(context, spots, alpha) {
  if (!spots.some(({y, low, high}) => high !== y || low !== y)) return;
  context.globalAlpha = alpha;
  for (const {x, low, high} of spots) context.fillRect(Math.floor(x), high, 1, low - high);
  Object.assign(context, {lineWidth: 1, lineJoin: 'bevel', globalAlpha: 0.35});
  strokeLine(
    context,
    spots.map(({x, high}) => [x, high]),
  );
  if (spots.some(({low, high}) => high < low))
    strokeLine(
      context,
      spots.map(({x, low}) => [x, low]),
    );
}

/** @type {(context: CanvasRenderingContext2D, line: Line, spots: Spot[]) => void} */
function drawLine(context, {isFaint, isDashed}, spots) {
  // A wider line takes many times as long to draw.
  const lineWidth = spots.length > 400 || isFaint || isDashed ? 1 : 1.5;
  Object.assign(context, {lineJoin: 'round', lineWidth, globalAlpha: isFaint ? 0.3 : 1});
  context.setLineDash(isDashed ? [4, 3] : []);
  strokeLine(
    context,
    spots.map(({x, y}) => [x, y]),
  );
  const isGap = (/** @type {number} */ i) => !spots[i] || isNaN(spots[i].y);
  spots.forEach(({x, y}, i) => {
    if (isGap(i) || ((spots.length > DOTS_UP_TO || isDashed) && !(isGap(i - 1) && isGap(i + 1)))) return;
    context.beginPath();
    context.arc(x, y, 2.2, 0, 2 * Math.PI);
    context.fill();
  });
}

/** @type {(canvas: HTMLCanvasElement, size: {width: number, height: number}, figure: Figure, scale: Scale) => void} */
export function drawFigure(canvas, size, figure, scale) {
  const context = startDrawing(canvas, size);
  const {left, right, top, bottom, toX, toY} = scale;
  drawAxes(context, figure, scale);
  context.beginPath();
  context.rect(left - 3, top - 3, right - left + 6, bottom - top + 6);
  context.clip();
  const drawn = figure.lines.map(line => ({
    line,
    color: resolveColor(line.color),
    spots: line.spots.map(spot => ({x: toX(spot.x), y: toY(spot.y), low: toY(spot.low), high: toY(spot.high)})),
  }));
  for (const {color, spots} of drawn.filter(each => !each.line.isFaint && !each.line.barWidth)) {
    drawExtremes(
      Object.assign(context, {fillStyle: color, strokeStyle: color}),
      spots.filter(({high}) => !isNaN(high)),
      0.2 / figure.lines.length,
    );
  }
  for (const {line, color, spots} of drawn) {
    Object.assign(context, {fillStyle: color, strokeStyle: color, globalAlpha: 0.7});
    const width = toX(figure.x[0] + (line.barWidth || 0)) - left;
    if (line.barWidth)
      spots.forEach(({x, y}) => context.fillRect(x - width / 2, y, Math.max(width - 1, 1), bottom - y));
    else drawLine(context, line, spots);
  }
}
