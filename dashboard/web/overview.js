// Jobs, rates, disk use, damage and drops.

import {getAll} from './api.js';
import {chosenRuns, colorOf, swatch} from './catalog.js';
import {emptyNote} from './controls.js';
import {formatAge, formatBytes, formatCount, formatNumber} from './format.js';
import {h} from './render.js';
import {every, resource} from './resource.js';

/** @typedef {Record<string, any>} Entry A run or a job, as the API gives it. */

const MAX_TABLE_ROWS = 300;
const RATE_SECONDS = 10;

/** @type {{time: number, runs: Map<string, Entry>}[]} The oldest first. */
let samples = [];

/**
 * Per second, over the last few. NaN until there are two samples.
 * @param {Entry} run
 * @param {string} key
 */
function rateOf(run, key) {
  const before = samples[0].runs.get(run.run) || {};
  return Math.max(run[key] - before[key], 0) / (samples[samples.length - 1].time - samples[0].time);
}

/** @param {number} rate */
const formatRate = rate =>
  isNaN(rate) ? '–' : `${rate < 100 ? formatNumber(rate, 2) : formatCount(Math.round(rate))}/s`;

/**
 * In red, unless it is zero.
 * @param {number} count
 */
const alarm = (count, format = formatCount) => h('span', {className: count > 0 ? 'bad' : ''}, format(count));

/**
 * @param {string} title
 * @param {Entry[]} entries
 * @param {Record<string, (entry: Entry) => any>} columns
 */
function tableOf(title, entries, columns) {
  if (entries.length === 0) return [];
  const head = h('tr', {}, ...Object.keys(columns).map(name => h('th', {scope: 'col'}, name)));
  const rows = entries
    .slice(0, MAX_TABLE_ROWS)
    .map(entry => h('tr', {}, ...Object.values(columns).map(cell => h('td', {}, cell(entry)))));
  const heading =
    entries.length > MAX_TABLE_ROWS ? `${title}: the first ${MAX_TABLE_ROWS} of ${entries.length}` : title;
  return [
    h('h2', {}, heading),
    h('div', {key: title, className: 'card'}, h('table', {className: 'figures'}, head, ...rows)),
  ];
}

/** @param {Entry[]} runs */
function tilesOf(runs) {
  const sum = (/** @type {string} */ key) => runs.reduce((total, run) => total + run[key], 0);
  const rate = (/** @type {string} */ key) =>
    formatRate(samples.length < 2 ? NaN : runs.reduce((total, run) => total + (rateOf(run, key) || 0), 0));
  const tiles = {
    'Runs': formatCount(runs.length),
    'Steps': rate('max_step'),
    'Requests': rate('requests'),
    'On disk': formatBytes(sum('disk_bytes')),
    'Failures': alarm(sum('failures')),
    'Dropped records': alarm(sum('dropped')),
    'Damage': alarm(sum('damaged_bytes'), formatBytes),
  };
  return h(
    'div',
    {className: 'tiles'},
    ...Object.entries(tiles).map(([name, value]) =>
      h('div', {className: 'card'}, h('span', {className: 'note'}, name), h('b', {}, value)),
    ),
  );
}

/** @param {Entry[]} runs */
const runTableOf = runs =>
  tableOf('Runs', runs, {
    'Run': ({run}) => h('span', {}, swatch(colorOf(run)), run),
    'Step': run => (run.max_step === undefined ? '–' : formatCount(run.max_step)),
    'Steps': run => formatRate(rateOf(run, 'max_step')),
    'Values': run => formatCount(run.values),
    'Requests': run => formatCount(run.requests),
    'Failures': run => alarm(run.failures),
    'Dropped': run => alarm(run.dropped),
    'Damage': run => alarm(run.damaged_bytes, formatBytes),
    'Files': run => formatCount(run.files),
    'On disk': run => formatBytes(run.disk_bytes),
    'Last record': run => (run.max_wall_time ? `${formatAge(Date.now() / 1000 - run.max_wall_time)} ago` : '–'),
  });

/** @param {Entry} daemon */
const daemonTablesOf = ({jobs, upload}) => [
  ...tableOf('Jobs, since the daemon started', jobs, {
    'Job': ({name}) => h('span', {}, swatch(colorOf(name)), name),
    'State': job => h('span', {className: job.trouble ? 'bad' : ''}, job.state),
    'Versions': job => job.versions.join(', ') || '–',
    'Steps': job => formatCount(job.steps),
    'Failures': job => alarm(job.failures),
    'Refusals': job => alarm(job.refusals),
    'Drops': job => alarm(job.drops),
    'Queued': job => formatCount(job.queued),
    'Last success': job => (job.last_success_seconds === null ? '–' : `${formatAge(job.last_success_seconds)} ago`),
  }),
  ...tableOf('Upload', upload ? [upload] : [], {
    'To': entry => entry.destination,
    'Segments': entry => formatCount(entry.segments),
    'Size': entry => formatBytes(entry.bytes),
    'Waiting': entry => formatCount(entry.pending_segments),
    'Failed tries': entry => alarm(entry.failures),
    'Lost': entry => alarm(entry.lost_segments),
  }),
];

/** @param {Entry} status */
function listProblems({daemon, notices, values_left_out: leftOut}) {
  const {trouble, upload, jobs} = daemon || {trouble: null, upload: null, jobs: []};
  return [
    trouble && `The daemon: ${trouble}`,
    upload && upload.error && `Upload: ${upload.error}`,
    ...jobs.flatMap((/** @type {Entry} */ job) => [
      job.trouble && `${job.name}: ${job.trouble}`,
      job.last_error && `Last error of ${job.name}: ${job.last_error}`,
    ]),
    leftOut > 0 &&
      `${formatCount(leftOut)} values are in no chart, because there are too many tags or they are too long.`,
    ...notices,
  ].filter(Boolean);
}

/** @param {AbortSignal} signal */
async function loadRuns(signal) {
  const all = await getAll('runs', {}, signal);
  const time = performance.now() / 1000;
  samples = [
    ...samples.filter(sample => sample.time > time - RATE_SECONDS),
    {time, runs: new Map(all.map(run => [run.run, run]))},
  ];
  return all;
}

/** @param {Entry | undefined} status */
export function overviewView(status) {
  const {data, error} = resource('overview', {question: '', version: every(1)}, loadRuns);
  const chosen = new Set(chosenRuns());
  const runs = (data || []).filter(run => chosen.has(run.run));
  const problems = status ? listProblems(status).map(text => h('p', {}, text)) : [];
  return h(
    'section',
    {'id': 'overview', 'className': 'sheet', 'aria-label': 'Overview', 'tabIndex': 0},
    error && emptyNote(error, true),
    data &&
      status && [
        tilesOf(runs),
        status.daemon && daemonTablesOf(status.daemon),
        runTableOf(runs),
        problems.length > 0 && [h('h2', {}, 'Problems'), h('div', {className: 'card'}, problems)],
      ],
  );
}
