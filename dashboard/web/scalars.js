// One scalar tag across runs.

import {exactly, get, urlOf} from './api.js';
import {extentOf} from './canvas.js';
import {colorOf, entriesOf, swatch, versionOf} from './catalog.js';
import {bad, cardTitle, sight} from './controls.js';
import {formatCount, formatExactly, formatNumber, formatTime} from './format.js';
import {plotView} from './plot.js';
import {h, local} from './render.js';
import {resource} from './resource.js';
import {forCard, ofCard, openStory, setView, toRange, view} from './view.js';

/**
 * @typedef {import('./api.js').Point} Point
 * @typedef {import('./api.js').Query} Query
 * @typedef {import('./view.js').Range} Range
 * @typedef {import('./api.js').Trace & {bucket: number, query: Query, version: string}} Trace
 */

const MAX_TRACES = 32;
const MAX_WIDTH = 4096;

/** @param {Point} point */
const placeOf = point => (view.axis === 'time' ? point.wall_time : point.step);

/** @param {number | string | undefined} value */
const toFinite = value => (typeof value === 'number' ? value : NaN);

/** @param {Range} range */
function zoomTo([from, to]) {
  if (view.axis === 'time') setView({from: from.toFixed(6), to: Math.max(to, from + 1e-5).toFixed(6)});
  else setView({from: String(Math.floor(from)), to: String(Math.max(Math.ceil(to), Math.floor(from) + 1))});
}

export const resetZoom = () => setView({from: '', to: '', x: [], y: []});

/**
 * With an @, a number is seconds whatever its size.
 * @param {Range | undefined} range
 */
function rangeQuery(range) {
  const [from, to] = (range || []).map(end => (view.axis === 'time' ? `@${end.toFixed(6)}` : String(end)));
  return {axis: view.axis, from, to};
}

/**
 * Asks only for the runs that are new to the chart, or have changed.
 * @type {(query: Query, runs: string[], signal: AbortSignal, old?: Trace[]) => Promise<Trace[]>}
 */
async function loadTraces(query, runs, signal, old = []) {
  const versions = new Map(runs.map(run => [run, versionOf(run)]));
  const kept = old.filter(
    trace => JSON.stringify(trace.query) === JSON.stringify(query) && trace.version === versionOf(trace.run),
  );
  const run = runs.filter(name => !kept.some(trace => trace.run === name));
  const {bucket, series} = run.length > 0 ? await get('series', {...query, run}, signal) : {bucket: 1, series: []};
  return [
    ...kept.slice(-2 * MAX_TRACES),
    ...series.map((/** @type {Trace} */ trace) => ({...trace, bucket, query, version: versions.get(trace.run)})),
  ];
}

/** @type {(point: Point, bucket: number) => Range} */
function bucketOf(point, bucket) {
  const start = Math.floor(placeOf(point) / bucket) * bucket;
  return [start, start + bucket - (view.axis === 'time' ? 0 : 1)];
}

/**
 * Opens the story of the one step in a bucket that has the extreme which was clicked.
 * @type {(tag: string, trace: Trace, point: Point, value: number) => Promise<void>}
 */
async function openExtreme(tag, {run, bucket}, point, value) {
  const isHigh = !(value < Number(point.value));
  for (let width = Infinity; point.count && point.min !== undefined && bucket < width; ) {
    const wanted = isHigh ? point.max : point.min;
    const reply = await get('series', {tag, run, ...rangeQuery(bucketOf(point, bucket)), width: MAX_WIDTH});
    /** @type {Point[]} */
    const finer = reply.series.flatMap((/** @type {Trace} */ trace) =>
      [trace.points, ...trace.earlier_attempts].flat(),
    );
    point = finer.find(each => [each.min, each.max, each.value].includes(wanted)) || point;
    [width, bucket] = [bucket, reply.bucket];
  }
  openStory(run, point.step);
}

/** @type {(trace: Trace) => import('./plot.js').Mark[]} */
const marksOf = ({run, points, earlier_attempts: earlier, failures, bucket}) => [
  ...failures.map(point => ({
    x: placeOf(point),
    kind: /** @type {const} */ ('failure'),
    onclick: () => openStory(run, point.step),
    title: `${run}: ${point.count === 1 ? 'a failure at' : `${point.count} failures from`} step ${point.step}`,
  })),
  ...[points, ...earlier]
    .flat()
    .filter(point => point.nonfinite || typeof point.value === 'string')
    .map(point => ({
      x: placeOf(point),
      kind: /** @type {const} */ ('odd'),
      title: `${run}: NaN or infinity ${point.count ? 'near' : 'at'} step ${point.step}`,
      onclick: () =>
        point.count ? zoomTo([placeOf(point) - bucket, placeOf(point) + 2 * bucket]) : openStory(run, point.step),
    })),
];

/** @type {(tag: string, traces: Trace[]) => ReturnType<import('./plot.js').Plot['figure']>} */
function figureOf(tag, traces) {
  /** @type {(trace: Trace, points: Point[], isFaint: boolean) => import('./canvas.js').Line} */
  const lineOf = (trace, points, isFaint) => ({
    name: trace.run,
    color: colorOf(trace.run),
    isFaint,
    spots: points.map(point => {
      const {value, min = toFinite(value), max = toFinite(value), smoothed = value} = point;
      return {x: placeOf(point), y: toFinite(smoothed), low: min, high: max, source: {trace, point}};
    }),
  });
  const lines = [
    ...traces.flatMap(trace => trace.earlier_attempts.map(points => lineOf(trace, points, true))),
    ...traces.map(trace => lineOf(trace, trace.points, false)),
  ];
  const marks = traces.flatMap(marksOf);
  const [first, last] = toRange([view.from, view.to]) ||
    extentOf([...lines, {name: '', color: '', spots: /** @type {any} */ (marks)}], spot => [spot.x]) || [0, 1];
  return {
    lines,
    marks,
    axis: view.axis,
    isLog: view.scale === 'log',
    y: toRange(ofCard('y', tag).split(',')),
    x: first < last ? [first, last] : [first - 1, last + 1],
  };
}

/** @param {import('./plot.js').Hit} hit */
function describeHit({spot}) {
  const {value, smoothed, min, max, count, step, digits, wall_time: time} = spot.source.point;
  return [
    h('b', {}, count ? formatNumber(value) : digits || formatExactly(value)),
    smoothed !== undefined && `smoothed ${formatNumber(smoothed)}`,
    min !== undefined && `${formatNumber(min)} to ${formatNumber(max)} in ${formatCount(count)}`,
    `step ${formatCount(step)}`,
    formatTime(time).slice(5, -4),
  ];
}

/** @type {(traces: Trace[], runs: number) => string} */
function describeTraces(traces, runs) {
  const points = traces.flatMap(trace => trace.points);
  const count = points.reduce((sum, point) => sum + (point.count || 1), 0);
  const isCut = view.scale === 'log' && points.some(({min, value}) => (min === undefined ? value : min) <= 0);
  return [
    count === 0 ? 'no points in this range' : `${formatCount(count)} point${count === 1 ? '' : 's'}`,
    runs > MAX_TRACES && `in the first ${MAX_TRACES} of ${runs} runs`,
    isCut && 'zero and below not drawn',
    traces.some(trace => !trace.exact) && 'as mean and extremes',
    traces.some(trace => trace.earlier_attempts.length > 0) && 'earlier attempts faint',
  ]
    .filter(Boolean)
    .join(', ');
}

/** @param {import('./api.js').Tag[]} entries */
const legendOf = entries =>
  h(
    'div',
    {className: 'latest'},
    entries.map(({run, last_value: value}) =>
      h(
        'span',
        {key: run, title: run},
        swatch(colorOf(run)),
        run,
        h('b', {}, formatNumber(value === undefined ? '' : value)),
      ),
    ),
  );

/**
 * @param {string} tag
 * @param {string[]} chosen The runs, of which some may lack the tag.
 * @param {import('./render.js').Markup} pin
 */
export function scalarCard(tag, chosen, pin) {
  const box = sight(`scalar ${tag}`);
  const isWide = view.wide === tag;
  // Out of sight, a card is rendered once. It keeps its last legend, and so its height.
  const kept = local(`card ${tag}`, () => /** @type {any} */ ({}));
  if (!box.isInSight && kept.unseen && kept.isWide === isWide) return kept.unseen;
  const all = entriesOf(tag, chosen, ['scalar']);
  const entries = all.slice(0, MAX_TRACES);
  const runs = entries.map(entry => entry.run);
  if (box.isInSight) kept.legend = legendOf(entries);
  const range = rangeQuery(toRange([view.from, view.to]));
  const width = Math.min(Math.max(Math.round(box.width) - 74, 100), MAX_WIDTH);
  const query = {tag, ...range, width, smoothing: Number(view.smoothing) || undefined};
  const {data, error, isCurrent} = !box.isInSight
    ? {data: undefined, error: '', isCurrent: false}
    : resource(
        `scalar ${tag}`,
        {question: [query, runs], version: versionOf(...runs), keepsOld: true},
        (signal, /** @type {Trace[] | undefined} */ old) => loadTraces(query, runs, signal, old),
      );
  // Until finer points come, a zoom shows the ones that are here.
  const traces = runs.flatMap(run => (data || []).filter(trace => trace.run === run && trace.query.axis === view.axis));
  const csv = urlOf('scalars.csv', {
    tag: exactly(tag),
    run: runs.map(exactly),
    ...(view.axis === 'time' ? {since: range.from, until: range.to} : {min_step: range.from, max_step: range.to}),
  });
  const card = h(
    'article',
    {key: tag, className: isWide ? 'card wide' : 'card'},
    cardTitle(tag, error ? bad(error) : isCurrent && describeTraces(traces, all.length), [
      h('a', {href: csv, download: `${tag}.csv`, title: 'Every point of these runs in this range'}, 'CSV'),
      pin,
      h('button', {onclick: () => setView({wide: isWide ? '' : tag})}, isWide ? 'Shrink' : 'Enlarge'),
    ]),
    plotView({
      id: `scalar ${tag}`,
      label: `Chart of ${tag}`,
      box,
      inputs: [data, runs.join('\0'), view.axis, view.from, view.to, view.scale, ofCard('y', tag)],
      figure: () => figureOf(tag, traces),
      describe: describeHit,
      onZoom: zoomTo,
      onZoomY: y => setView(forCard('y', tag, y.map(end => end.toPrecision(9)).join())),
      onReset: resetZoom,
      onPick: ({spot: {source}}, value) => openExtreme(tag, source.trace, source.point, value),
    }),
    kept.legend,
  );
  Object.assign(kept, {isWide, unseen: !box.isInSight && card});
  return card;
}
