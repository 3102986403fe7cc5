// Turns the traces of /api/series into a dygraph.

import {colorOf} from './catalog.js';
import {themeColor} from './dom.js';
import {formatCount, formatNumber} from './format.js';
import {view} from './view.js';

/**
 * @typedef {import('./api.js').Point} Point
 * @typedef {import('./api.js').Trace} Trace
 * @typedef {[number, number]} Range
 * @typedef {{x: number, y: number, top: number, bottom: number}} Spot A point or a bucket, in pixels.
 */

/** @type {any} */
const Dygraph = /** @type {any} */ (window).Dygraph;

// The legend is made of markup and inline styles, which the page's policy forbids.
Dygraph.PLUGINS = [Dygraph.Plugins.Axes, Dygraph.Plugins.Grid];

const DOTS_UP_TO = 60;

/**
 * Steps, or milliseconds.
 * @param {Point} point
 */
export const placeOf = point => (view.axis === 'time' ? point.wall_time * 1000 : point.step);

/**
 * The smoothed value at each point. As in TensorBoard, the start is not drawn towards zero.
 * @param {Point[]} points
 */
export function smooth(points) {
  const weight = Math.min(Math.max(Number(view.smoothing) || 0, 0), 0.999);
  let sum = 0;
  let total = 0;
  return points.map(({value}) => {
    if (typeof value !== 'number') return NaN;
    sum = sum * weight + value * (1 - weight);
    total = total * weight + (1 - weight);
    return sum / total;
  });
}

/**
 * @param {Point} point
 * @returns {Range}
 */
const extremesOf = ({min, max, value}) =>
  (min === undefined || max === undefined ? [Number(value), Number(value)] : [min, max]);

/**
 * Of all that can be drawn.
 * @param {Trace[]} traces
 * @returns {Range}
 */
function findValueRange(traces) {
  let [low, high] = [Infinity, -Infinity];
  for (const point of traces.flatMap(trace => trace.points)) {
    for (const value of [...extremesOf(point), Number(point.value)]) {
      if (view.scale === 'log' && !(value > 0)) continue;
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low <= high ? [low, high] : [0.1, 1];
}

/**
 * A row for each place, with [least, line, greatest] for each trace that has a point there.
 * @param {Trace[]} traces
 * @param {number} bucket
 * @param {number} floor What a log scale shows in place of zero and less.
 */
function makeRows(traces, bucket, floor) {
  const width = view.axis === 'time' ? bucket * 1000 : bucket;
  const lift = (/** @type {number} */ value) => (view.scale === 'log' && value <= 0 ? floor : value);
  /** @type {Map<number, any[][]>} A run that repeats a step needs several rows there. */
  const rows = new Map();
  traces.forEach(({points, exact}, column) => {
    const line = smooth(points);
    points.forEach((point, i) => {
      const x = exact ? placeOf(point) : Math.floor(placeOf(point) / width) * width;
      if (!Number.isFinite(x)) return;
      const here = rows.get(x) || [];
      let row = here.find(other => other[column + 1] === null);
      if (!row) rows.set(x, [...here, row = [x, ...traces.map(() => null)]]);
      const [least, greatest] = extremesOf(point);
      row[column + 1] = [least, line[i], greatest].map(lift);
    });
  });
  return [...rows.values()].flat().sort((a, b) => a[0] - b[0]);
}

/**
 * One for each pixel's column, from the least value there to the greatest.
 * @param {Spot[]} spots
 */
function joinColumns(spots) {
  /** @type {Spot[]} */
  const columns = [];
  for (const spot of spots.filter(({y}) => !isNaN(y))) {
    const last = columns[columns.length - 1];
    if (last && Math.floor(last.x) === Math.floor(spot.x)) {
      [last.top, last.bottom] = [Math.min(last.top, spot.top), Math.max(last.bottom, spot.bottom)];
    } else {
      columns.push({...spot});
    }
  }
  return columns;
}

/**
 * A point with no finite value breaks the line.
 * @param {CanvasRenderingContext2D} context
 * @param {number[][]} points
 */
function strokeLine(context, points) {
  context.beginPath();
  points.forEach(([x, y], i) => {
    if (i > 0 && !isNaN(points[i - 1][1])) context.lineTo(x, y);
    else context.moveTo(x, y);
  });
  context.stroke();
}

/**
 * @param {any} drawing What dygraphs gives a plotter.
 * @returns {Spot[]}
 */
function findSpots({points, dygraph}) {
  const toY = (/** @type {number} */ value) => (isNaN(value) ? NaN : dygraph.toDomYCoord(value));
  return points.filter((/** @type {any} */ point) => point.yval !== null).map((/** @type {any} */ point) =>
    ({x: point.canvasx, y: toY(point.yval), top: toY(point.yval_plus), bottom: toY(point.yval_minus)}));
}

/**
 * What the line leaves out, behind all the lines. A spike keeps its height, however smooth they are.
 * @param {any} drawing
 */
function drawExtremes(drawing) {
  const {drawingContext: context, color, seriesCount} = drawing;
  const spots = findSpots(drawing);
  if (!spots.some(({y, top, bottom}) => top < y || bottom > y)) return;
  const columns = joinColumns(spots);
  Object.assign(context, {fillStyle: color, globalAlpha: 0.2 / seriesCount});
  for (const {x, top, bottom} of columns) context.fillRect(Math.floor(x), top, 1, bottom - top);
  Object.assign(context, {lineWidth: 1, lineJoin: 'bevel', globalAlpha: 0.35});
  strokeLine(context, columns.map(({x, top}) => [x, top]));
  if (columns.some(({top, bottom}) => top < bottom)) strokeLine(context, columns.map(({x, bottom}) => [x, bottom]));
}

/** @param {any} drawing */
function drawLine(drawing) {
  const {drawingContext: context, color} = drawing;
  const spots = findSpots(drawing);
  // A wider line takes many times as long to draw.
  Object.assign(context, {fillStyle: color, lineJoin: 'round', lineWidth: spots.length > 400 ? 1 : 1.5});
  strokeLine(context, spots.map(({x, y}) => [x, y]));
  const isGap = (/** @type {number} */ i) => !spots[i] || isNaN(spots[i].y);
  spots.forEach(({x, top}, i) => {
    if (isGap(i) || (spots.length > DOTS_UP_TO && !(isGap(i - 1) && isGap(i + 1)))) return;
    context.beginPath();
    context.arc(x, top, 2.2, 0, 2 * Math.PI);
    context.fill();
  });
}

function makeAxes() {
  const x = view.axis === 'time' ?
    {ticker: Dygraph.dateTicker, axisLabelFormatter: Dygraph.dateAxisLabelFormatter, pixelsPerLabel: 80} :
    {
      ticker: (/** @type {any[]} */ ...given) =>
        Dygraph.numericTicks(...given).filter((/** @type {any} */ tick) => Number.isInteger(tick.v)),
      axisLabelFormatter: formatCount,
      pixelsPerLabel: 75,
    };
  const y = {
    axisLabelFormatter: (/** @type {number} */ value) => formatNumber(value, 6),
    axisLabelWidth: 52,
    pixelsPerLabel: 32,
    logscale: view.scale === 'log',
  };
  return {x: {...x, axisLabelWidth: 80}, y};
}

/**
 * Draws into `element`, or updates `graph` if there is one. Returns the dygraph.
 * @param {HTMLElement} element
 * @param {any} graph
 * @param {{bucket: number, series: Trace[]}} reply
 * @param {Range} window
 * @param {Range | undefined} valueRange The user's own.
 */
export function plot(element, graph, {bucket, series}, window, valueRange) {
  const whole = findValueRange(series);
  const rows = makeRows(series, bucket, whole[0]);
  const data = rows.length > 0 ? rows : [[window[0], ...series.map(() => null)]];
  const options = {
    // dygraphs takes labels for markup, so no recorded name may be one.
    labels: ['x', ...series.map((trace, i) => `trace ${i}`)],
    colors: series.map(trace => themeColor(colorOf(trace.run))),
    dateWindow: window,
    valueRange: valueRange || whole,
    logscale: view.scale === 'log',
    axes: makeAxes(),
    gridLineColor: themeColor('grid'),
    axisLineColor: themeColor('line'),
  };
  if (graph) {
    graph.updateOptions({...options, file: data});
    return graph;
  }
  return new Dygraph(element, data, {
    ...options,
    customBars: true,
    plotter: [drawExtremes, drawLine],
    drawHighlightPointCallback: () => {},
    gridLineWidth: 1,
    xRangePad: 4,
    yRangePad: 6,
    rightGap: 8,
  });
}
