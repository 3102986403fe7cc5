// The rate, failures and latency of served requests, by version.

import {exactly, get, getEvents} from './api.js';
import {spotAt} from './canvas.js';
import {chosenRuns, entriesOf, nthColor, queriedRuns, swatch, versionOf} from './catalog.js';
import {bad, cardTitle, choice, emptyNote, sight} from './controls.js';
import {formatCount, formatNumber, formatTime} from './format.js';
import {NO_FILTERS} from './log.js';
import {plotView} from './plot.js';
import {h, local} from './render.js';
import {every, resource} from './resource.js';
import {setView, toRange, view} from './view.js';

/**
 * @typedef {import('./view.js').Range} Range
 * @typedef {{wall_time: number, requests: number, failures: number, p50: number, p90: number, p99: number}} Bucket
 * @typedef {{job: string, version?: number, buckets: Bucket[]}} Version
 * @typedef {{versions: Version[], changes: import('./api.js').LogEvent[], range: Range, width: number,
 *   entries: Tag[]}} Traffic
 * @typedef {import('./api.js').Tag} Tag
 */

const SPANS = [
  ['300', '5 minutes'],
  ['3600', 'hour'],
  ['21600', '6 hours'],
  ['86400', 'day'],
  ['604800', 'week'],
];
const BUCKETS = 120;
const MAX_CHANGES = 500;
// A run's records can be this far out of order.
const DISORDER_SECONDS = 10;

/** @param {Version} version */
const nameOf = ({job, version}) => (version === undefined ? job : `${job} v${version}`);

/** @param {string} run */
const jobOf = run => run.slice(run.lastIndexOf('/') + 1);

/**
 * Reads again only from where the runs that have grown had got to. A fleet's host may be far behind.
 * @type {(entries: Tag[], range: Range, width: number, signal: AbortSignal, old?: Traffic) => Promise<Traffic>}
 */
async function loadTraffic(entries, range, width, signal, old) {
  const runs = queriedRuns().map(exactly);
  const known = new Map((old ? old.entries : []).map(entry => [entry.run, entry]));
  const unread = Math.min(
    range[1],
    ...entries.map(({run, count}) => {
      const before = known.get(run);
      return before ? (before.count === count ? Infinity : before.max_wall_time - DISORDER_SECONDS) : 0;
    }),
  );
  const from = Math.floor(Math.max(range[0], unread) / width) * width;
  /** @type {Version[]} */
  const parts = (old ? old.versions : []).map(version => ({
    ...version,
    buckets: version.buckets.filter(({wall_time: time}) => time < from && time + width > range[0]),
  }));
  for (let to = range[1]; to >= from; ) {
    const reply = await get('traffic', {run: runs, from: `@${from}`, to: `@${to}`, bucket: width}, signal);
    parts.push(...reply.versions);
    to = reply.unread_before - 1;
  }
  const names = [...new Set(parts.filter(part => part.buckets.length > 0).map(nameOf))].sort();
  const versions = names
    .map(name => parts.filter(part => nameOf(part) === name))
    .map(same => ({...same[0], buckets: same.flatMap(part => part.buckets).sort((a, b) => a.wall_time - b.wall_time)}));
  const {events: changes} = await getEvents(
    {run: runs, kind: 'change', since: `@${range[0]}`, until: `@${range[1]}`, order: 'newest'},
    MAX_CHANGES,
    signal,
  );
  return {versions, changes, range, width, entries};
}

/**
 * A rate is zero between two buckets that have requests, and a latency is unknown there.
 * @type {(traffic: Traffic, version: Version, valueOf: (bucket: Bucket) => number, between: number) =>
 *   import('./canvas.js').Spot[]}
 */
const spotsOf = ({width}, version, valueOf, between) =>
  version.buckets.flatMap((bucket, i) => {
    const [time, last] = [bucket.wall_time, i > 0 ? version.buckets[i - 1].wall_time : Infinity];
    const empty = time - last > width ? [...new Set([last + width, time - width])] : [];
    return [
      ...empty.map(each =>
        spotAt(each + width / 2, between, {version, bucket: {wall_time: each, requests: 0, failures: 0}}),
      ),
      spotAt(time + width / 2, valueOf(bucket), {version, bucket}),
    ];
  });

/** @type {(title: string, key: keyof Bucket, traffic: Traffic, colorOf: (name: string) => string) => any} */
function chartOf(title, key, traffic, colorOf) {
  const {versions, changes, range, width} = traffic;
  const isRate = key === 'requests' || key === 'failures';
  // The bucket that the present is in has not run its course.
  const secondsIn = (/** @type {Bucket} */ bucket) =>
    Math.min(Math.max(Date.now() / 1000 - bucket.wall_time, 1), width);
  const valueOf = (/** @type {Bucket} */ bucket) => (isRate ? bucket[key] / secondsIn(bucket) : 1000 * bucket[key]);
  /** @type {(job: string, since: number, until: number, filters: object) => void} */
  const showLog = (job, since, until, filters) =>
    setView({
      ...NO_FILTERS,
      tab: 'log',
      paused: '',
      since: String(since),
      until: String(until),
      run: chosenRuns().filter(run => jobOf(run) === job),
      ...filters,
    });
  return h(
    'article',
    {key, className: 'card'},
    cardTitle(title, key === 'failures' ? 'click for the failed requests' : 'click for the slowest requests'),
    plotView({
      id: `service ${key}`,
      label: title,
      box: sight(`service ${key}`),
      inputs: [traffic],
      figure: () => ({
        x: range,
        axis: 'time',
        startsAtZero: true,
        lines: versions.map(version => ({
          name: nameOf(version),
          color: colorOf(nameOf(version)),
          spots: spotsOf(traffic, version, valueOf, isRate ? 0 : NaN),
        })),
        marks: changes.map(({run, wall_time: time, text, failure}) => ({
          x: time,
          kind: failure ? 'failure' : 'change',
          title: `${run}, ${formatTime(time).slice(11, -4)}: ${text}`,
          onclick: () => showLog(jobOf(run), time - 1, time + 1, {mute: ['prints', 'requests']}),
        })),
      }),
      describe: ({
        spot: {
          y,
          source: {bucket},
        },
      }) => [
        h('b', {}, isNaN(y) ? '–' : `${formatNumber(y, 3)}${isRate ? '/s' : ' ms'}`),
        `${formatCount(bucket.failures)} of ${formatCount(bucket.requests)} failed`,
        formatTime(bucket.wall_time).slice(5, -4),
      ],
      onZoom: ([start, end]) => setView({start: String(Math.floor(start)), end: String(Math.ceil(end))}),
      onReset: () => setView({start: '', end: ''}),
      onPick({
        spot: {
          source: {
            version: {job, version},
            bucket,
          },
        },
      }) {
        const slow = (bucket.requests > 100 ? bucket.p99 : bucket.p90) || 0;
        showLog(job, bucket.wall_time, bucket.wall_time + width, {
          version: version === undefined ? '' : String(version),
          mute: ['prints', 'asserts', 'changes', 'notes'],
          ...(key === 'failures' ? {failures: 'only'} : {slower_than: `${Math.floor(slow * 999000) / 1000}ms`}),
        });
      },
    }),
    h(
      'div',
      {className: 'latest'},
      versions.map(version =>
        h(
          'span',
          {},
          swatch(colorOf(nameOf(version))),
          nameOf(version),
          isRate && h('b', {}, formatCount(version.buckets.reduce((sum, bucket) => sum + bucket[key], 0))),
        ),
      ),
    ),
  );
}

export function serviceView() {
  const entries = entriesOf('request', chosenRuns(), ['request']);
  if (entries.length === 0) return emptyNote('None of these runs has served a request.');
  const zoom = toRange([view.start, view.end]);
  const span = zoom ? zoom[1] - zoom[0] : Number(view.span) || 3600;
  const width = Math.ceil(span / BUCKETS);
  // The charts end with the last request, so a log of last month has something to show.
  const end = Math.ceil((Math.max(...entries.map(entry => entry.max_wall_time)) + 1e-3) / width) * width;
  const runs = queriedRuns().map(exactly);
  const version = `${versionOf(...entries.map(entry => entry.run))}`;
  const pace = local('service', () => ({at: 0, version, colors: new Map()}));
  if (pace.at !== every(1)) Object.assign(pace, {at: every(1), version});
  const {data, error} = resource(
    'traffic',
    {question: [runs, zoom, span, versionOf()], version: pace.version},
    (signal, /** @type {Traffic | undefined} */ old) =>
      loadTraffic(entries, zoom || [Math.max(end - span, 0), end], width, signal, old),
  );
  const colorOf = (/** @type {string} */ name) =>
    nthColor(pace.colors.set(name, pace.colors.has(name) ? pace.colors.get(name) : pace.colors.size).get(name));
  /** @type {[string, keyof Bucket][]} */
  const charts = [
    ['Requests a second', 'requests'],
    ['Failures a second', 'failures'],
    ['Median latency, ms', 'p50'],
    ['p90 latency, ms', 'p90'],
    ['p99 latency, ms', 'p99'],
  ];
  const isUnfiltered = runs.length === 0 && (view.runs || view.run.length > 0);
  return h(
    'section',
    {'id': 'service', 'className': 'sheet', 'aria-label': 'Service'},
    h(
      'div',
      {className: 'bar'},
      choice('span', 'The last', SPANS, {start: '', end: ''}),
      zoom && h('button', {id: 'unzoom', onclick: () => setView({start: '', end: ''})}, 'Reset zoom'),
      h(
        'span',
        {className: 'note'},
        error ? bad(error) : data ? `in buckets of ${formatCount(width)} s` : 'Reading…',
        isUnfiltered && ', of all runs, as over 64 are chosen',
      ),
    ),
    h('div', {className: 'cards'}, data && charts.map(([title, key]) => chartOf(title, key, data, colorOf))),
  );
}
