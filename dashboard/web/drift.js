// The columns whose values have moved most, each with its distance over time.

import {exactly, get} from './api.js';
import {extentOf, spotAt} from './canvas.js';
import {chosenRuns, entriesOf, queriedRuns, swatch, versionOf} from './catalog.js';
import {bad, cardTitle, choice, emptyNote, sight} from './controls.js';
import {formatCount, formatNumber, formatTime} from './format.js';
import {plotView} from './plot.js';
import {h} from './render.js';
import {resource} from './resource.js';
import {view} from './view.js';

/** @typedef {Record<string, any>} Entry A column, a job or a distribution, as the API gives it. */

const RECENT = [
  ['', 'six windows'],
  ['1h', 'hour'],
  ['6h', '6 hours'],
  ['1d', 'day'],
  ['7d', 'week'],
];
const COLORS = {baseline: 'var(--soft)', recent: 'var(--c0)'};
const SIDES = /** @type {const} */ (['baseline', 'recent']);

/** @param {Entry} column */
const labelOf = ({tensor, column}) => (column === null ? tensor : `${tensor}:${column}`);

/** @type {(lines: import('./canvas.js').Line[]) => import('./view.js').Range} */
function windowOf(lines) {
  const [first, last] = extentOf(lines, spot => [spot.x]) || [0, 0];
  return first < last ? [first, last] : [first - 1, last + 1];
}

/** @type {(id: string, column: Entry) => any} */
const historyPlot = (id, column) =>
  plotView({
    id,
    label: `Distance of ${labelOf(column)} over time`,
    box: sight(id),
    inputs: [column],
    figure() {
      const lines = ['distance', 'threshold'].map(name => ({
        name,
        color: name === 'distance' ? COLORS.recent : 'var(--bad)',
        isDashed: name === 'threshold',
        spots: (column.history || []).map((/** @type {Entry} */ past) =>
          spotAt((past.since + past.until) / 2, past[name]),
        ),
      }));
      return {lines, x: windowOf(lines), axis: 'time', startsAtZero: true};
    },
    describe: ({spot}) => [h('b', {}, formatNumber(spot.y, 3)), formatTime(spot.x).slice(5, -4)],
  });

/** @type {(id: string, column: Entry) => any} */
const distributionPlot = (id, column) =>
  plotView({
    id,
    label: `Distributions of ${labelOf(column)}`,
    box: sight(id),
    inputs: [column],
    figure() {
      const lines = SIDES.map(name => ({
        name,
        color: COLORS[name],
        spots: (column[name].percentiles || []).map((/** @type {number} */ value, /** @type {number} */ percent) =>
          spotAt(value, percent),
        ),
      }));
      return {lines, x: windowOf(lines), y: [0, 100], axis: 'number'};
    },
    describe: ({spot}) => [h('b', {}, `${spot.y}%`), `are at most ${formatNumber(spot.x, 4)}`],
  });

/** @param {Entry} side */
const describeSide = ({rows, missing, nonfinite, distinct, frequent = []}) =>
  [
    `${formatCount(rows)} rows`,
    missing > 1e-9 && `${formatNumber(100 * missing, 3)}% missing`,
    nonfinite > 0 && `${formatNumber(100 * nonfinite, 3)}% not finite`,
    distinct && `about ${formatCount(distinct)} distinct`,
    ...frequent.slice(0, 4).map((/** @type {Entry} */ {value, share}) => `“${value}” ${Math.round(100 * share)}%`),
  ]
    .filter(Boolean)
    .join(', ');

/** @param {Entry} column */
function columnCard(column) {
  const id = JSON.stringify([column.job, column.role, labelOf(column)]);
  const {distance, measure, threshold} = column;
  const verdict = `distance ${distance.toFixed(3)} in ${measure}, threshold ${threshold.toFixed(3)}`;
  return h(
    'article',
    {key: id, className: 'card wide'},
    cardTitle(
      `${column.job}: ${column.role} ${labelOf(column)}`,
      column.drifted ? bad(`drifted: ${verdict}`) : verdict,
    ),
    h(
      'div',
      {className: 'pair'},
      h('div', {}, historyPlot(`history ${id}`, column), h('p', {className: 'note'}, 'Distance from the week before')),
      h(
        'div',
        {},
        column.recent.percentiles && distributionPlot(`shares ${id}`, column),
        SIDES.map(side => h('p', {className: 'note'}, swatch(COLORS[side]), `${side}: ${describeSide(column[side])}`)),
      ),
    ),
  );
}

/** @type {(job: Entry, columns: Entry[]) => any} */
function verdictOf({job, recent, baseline, earliest}, columns) {
  if (recent.windows === 0 || baseline.windows === 0) {
    return `${job} has no ${recent.windows === 0 ? 'recent profile' : 'earlier profile to compare with'}.`;
  }
  if (!earliest) return `None of the ${columns.length} columns of ${job} has drifted.`;
  const drifted = columns.filter(column => column.drifted).length;
  return bad(
    `${drifted} of the ${columns.length} columns of ${job} have drifted. ` +
      `The earliest in the graph is ${labelOf(earliest)}${earliest.source ? `, from ${earliest.source}` : ''}.`,
  );
}

export function driftView() {
  const entries = entriesOf('profile', chosenRuns(), ['profile']);
  if (entries.length === 0) {
    return emptyNote(
      'None of these runs has a profile yet.\nA job that serves or streams records one every 10 minutes.',
    );
  }
  const query = {run: queriedRuns().map(exactly), since: view.recent};
  const version = `${versionOf()} ${entries.reduce((sum, entry) => sum + entry.count, 0)}`;
  const {data, error} = resource('drift', {question: query, version}, signal => get('drift', query, signal));
  /** @type {Entry[]} */
  const columns = data ? data.tensors : [];
  const shown = columns.filter(column => column.recent);
  return h(
    'section',
    {'id': 'drift', 'className': 'sheet', 'aria-label': 'Drift'},
    h(
      'div',
      {className: 'bar'},
      choice('recent', 'Compare the last', RECENT),
      error ? bad(error) : !data && 'Reading…',
    ),
    data &&
      data.jobs.map((/** @type {Entry} */ job) =>
        h(
          'p',
          {className: 'verdict'},
          verdictOf(
            job,
            columns.filter(column => column.job === job.job),
          ),
        ),
      ),
    data && data.jobs.length === 0 && emptyNote('These runs have no profile of that time or the week before it.'),
    h('div', {className: 'cards'}, shown.map(columnCard)),
    shown.length < columns.length &&
      emptyNote(`And ${columns.length - shown.length} more. graphtap drift lists them all.`),
  );
}
