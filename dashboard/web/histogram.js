// A histogram at one step, below the ridges of how it has changed.

import {get} from './api.js';
import {extentOf, resolveColor, scaleOf, spotAt, startDrawing} from './canvas.js';
import {colorOf} from './catalog.js';
import {sight} from './controls.js';
import {formatCount, formatNumber} from './format.js';
import {plotView} from './plot.js';
import {h, local} from './render.js';
import {resource} from './resource.js';
import {forCard, ofCard, setView, toRange} from './view.js';

/**
 * @typedef {import('./api.js').LogEvent} LogEvent
 * @typedef {import('./view.js').Range} Range
 */

const BINS = 60;

/**
 * Left edge, right edge and count of those that hold something. An outer edge can be infinite.
 * @type {(event: LogEvent) => number[][]}
 */
const bucketsOf = event =>
  event.value.buckets.filter(
    (/** @type {any[]} */ bucket) =>
      bucket[2] > 0 && bucket.every(number => typeof number === 'number' && Math.abs(number) < 1e300),
  );

/**
 * Spreads each bucket's count evenly over the bins that it touches.
 * @type {(buckets: number[][], range: Range) => number[][]}
 */
function rebin(buckets, [low, high]) {
  const width = (high - low) / BINS;
  const bins = Array.from({length: BINS}, (unused, i) => [low + i * width, low + (i + 1) * width, 0]);
  for (const [left, right, count] of buckets.filter(bucket => bucket[1] >= low && bucket[0] <= high)) {
    const [from, to] = [left, right].map(edge => (edge - low) / width);
    for (let i = Math.min(Math.max(Math.floor(from), 0), BINS - 1); i <= to && i < BINS; ++i) {
      bins[i][2] += count * (to > from ? Math.max(Math.min(to, i + 1) - Math.max(from, i), 0) / (to - from) : 1);
    }
  }
  return bins;
}

/**
 * Buckets of unequal widths would mislead as bars, so they are shared out among even ones.
 * @type {(event: LogEvent, x: Range) => import('./canvas.js').Figure}
 */
function figureOf(event, x) {
  const buckets = bucketsOf(event);
  const widths = buckets.map(([left, right]) => right - left);
  const isEven = widths.every(width => width > 0 && Math.abs(width / widths[0] - 1) < 1e-3);
  const bars = isEven ? buckets : rebin(buckets, x);
  const spots = bars.map(bar => spotAt((bar[0] + bar[1]) / 2, bar[2], {bar, isEven}));
  const barWidth = bars.length > 0 ? bars[0][1] - bars[0][0] : 1;
  return {
    lines: [{name: `step ${formatCount(event.step)}`, color: colorOf(event.run), spots, barWidth}],
    x,
    axis: 'number',
    startsAtZero: true,
  };
}

/**
 * One ridge a step, from the first at the back to the last in front.
 * @type {(canvas: HTMLCanvasElement, events: LogEvent[], chosen: LogEvent, x: Range) => void}
 */
function drawRidges(canvas, events, chosen, x) {
  const size = {width: canvas.clientWidth, height: canvas.clientHeight};
  const context = startDrawing(canvas, size);
  const {left, right, toX} = scaleOf({lines: [], x, axis: 'number'}, size);
  const ridges = events.map(event =>
    rebin(bucketsOf(event), x).map(([from, to, count]) => [toX((from + to) / 2), count / event.value.count || 0]),
  );
  const peak = Math.max(...ridges.flat().map(bin => bin[1]));
  const [first, last] = [events[0].step, events[events.length - 1].step];
  const [bottom, rise] = [size.height - 5, size.height * 0.4];
  const baseOf = (/** @type {number} */ step) => bottom - ((last - step) / (last - first || 1)) * (bottom - rise - 2);
  const [color, panel, soft] = [colorOf(chosen.run), 'var(--panel)', 'var(--soft)'].map(resolveColor);
  const drawRidge = (/** @type {number} */ i, /** @type {string} */ fillStyle) => {
    const base = baseOf(events[i].step);
    context.beginPath();
    context.moveTo(left, base);
    for (const [place, share] of ridges[i]) context.lineTo(place, base - (share / peak) * rise);
    context.lineTo(right, base);
    Object.assign(context, {fillStyle, strokeStyle: color, globalAlpha: 0.65}).fill();
    context.stroke();
  };
  events.forEach((event, i) => drawRidge(i, panel));
  drawRidge(events.indexOf(chosen), color);
  Object.assign(context, {fillStyle: soft, globalAlpha: 1, textAlign: 'right'});
  for (const step of new Set([first, chosen.step, last])) {
    const isCovered = step !== chosen.step && Math.abs(baseOf(step) - baseOf(chosen.step)) < 12;
    if (!isCovered) context.fillText(formatCount(step), left - 6, baseOf(step) + 3, left - 6);
  }
}

/** @param {LogEvent} event */
function describeHistogram(event) {
  const {count, nonfinite} = event.value;
  const buckets = bucketsOf(event);
  let below = 0;
  const middle = buckets.find(bucket => (below += bucket[2]) >= count / 2);
  const span = (/** @type {number} */ from, /** @type {number} */ to) =>
    `${formatNumber(from, 3)} to ${formatNumber(to, 3)}`;
  return [
    `${formatCount(count)} values`,
    buckets.length > 0 && `from ${span(buckets[0][0], buckets[buckets.length - 1][1])}`,
    middle && `median in ${span(middle[0], middle[1])}`,
    nonfinite && `${formatCount(nonfinite)} more not finite`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** @param {import('./steps.js').Stage} stage */
export function histogramStage({id, entry: {run, tag}, event, version}) {
  const box = sight(`histogram ${id}`);
  const {data} = resource(`samples ${id}`, {question: '', version}, signal => get('samples', {run, tag}, signal));
  /** @type {LogEvent[]} */
  const samples = data ? data.events : [];
  const events = [...samples.filter(({kind, step}) => kind === 'histogram' && step !== event.step), event].sort(
    (a, b) => a.step - b.step,
  );
  const edges = events.flatMap(bucketsOf).map(([low, high]) => ({x: 0, y: 0, low, high}));
  const [least, most] = extentOf([{name: '', color: '', spots: edges}], spot => [spot.low, spot.high]) || [0, 0];
  /** @type {Range} */
  const x = toRange(ofCard('x', id).split(',')) || (least < most ? [least, most] : [least - 1, least + 1]);
  const inputs = [data, event, String(x)];
  const ridges = local(`ridges ${id}`, () => ({inputs: /** @type {unknown[]} */ ([]), canvas: h('canvas')}));
  const drawnFrom = [...inputs, box.width, document.documentElement.dataset.theme];
  if (drawnFrom.some((input, i) => input !== ridges.inputs[i])) {
    ridges.inputs = drawnFrom;
    ridges.canvas = h('canvas', {
      'className': 'ridges',
      'aria-label': `Histograms of ${tag} by step`,
      'after': (/** @type {HTMLCanvasElement} */ canvas) => drawRidges(canvas, events, event, x),
    });
  }
  return [
    ridges.canvas,
    plotView({
      id: `histogram ${id}`,
      label: `Histogram of ${tag}`,
      box,
      inputs,
      figure: () => figureOf(event, x),
      describe: ({
        spot: {
          source: {bar, isEven},
        },
      }) => [
        `${formatNumber(bar[0], 4)} to ${formatNumber(bar[1], 4)}`,
        h('b', {}, isEven ? formatCount(bar[2]) : `about ${formatNumber(bar[2], 3)}`),
      ],
      onZoom: range => setView(forCard('x', id, range.map(end => end.toPrecision(9)).join())),
      onReset: () => setView(forCard('x', id, '')),
    }),
    h('p', {className: 'note'}, describeHistogram(event)),
  ];
}
