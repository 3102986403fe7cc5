// Choosing runs: in the list at the side, and in a table of their hparams and results.

import {getAll} from './api.js';
import {
  allRuns,
  byName,
  colorOf,
  entriesOf,
  listedRuns,
  nameMatcher,
  tags,
  tagsOfKind,
  tickedRuns,
  versionOf,
} from './catalog.js';
import {bad, choice, searchField} from './controls.js';
import {formatNumber} from './format.js';
import {h} from './render.js';
import {resource} from './resource.js';
import {setView, toggled, view} from './view.js';

/** @typedef {{id: string, name: string, valueOf: (run: string) => any}} Column */

const MAX_LISTED_RUNS = 1000;
const MAX_TABLE_ROWS = 200;
const MAX_METRICS = 12;
const MAX_HPARAMS = 40;
const TOP_RUNS = 5;
const HPARAMS_TAG = '_hparams_/session_start_info';

/** @param {string[]} runs */
const choose = runs => setView({run: runs.length > 0 ? runs : ['']});

/** @type {(run: string, ticked: Set<string>) => import('./render.js').Markup} */
const runBox = (run, ticked) =>
  h(
    'label',
    {title: run},
    h('input', {
      type: 'checkbox',
      value: run,
      checked: ticked.has(run),
      style: `accent-color: ${colorOf(run)}`,
      onchange: () => choose(toggled([...tickedRuns()].filter(Boolean), run)),
    }),
    h('span', {}, run),
  );

export function runList() {
  const [runs, ticked] = [listedRuns(), tickedRuns()];
  const others = [...ticked].filter(run => run && !runs.includes(run));
  return h(
    'aside',
    {'aria-label': 'Runs'},
    searchField('run-filter', 'runs', 'Filter runs'),
    h(
      'div',
      {className: 'ticks'},
      h(
        'button',
        {id: 'tick-all', onclick: () => (view.runs ? choose([...others, ...runs]) : setView({run: []}))},
        'All',
      ),
      h('button', {id: 'tick-none', onclick: () => choose(others)}, 'None'),
      h('span', {className: 'note'}, `${runs.filter(run => ticked.has(run)).length} of ${allRuns.length}`),
    ),
    h(
      'ul',
      {id: 'runs'},
      runs
        .slice(0, MAX_LISTED_RUNS)
        .map(run =>
          h(
            'li',
            {key: run},
            runBox(run, ticked),
            h('button', {'value': run, 'aria-label': `Only ${run}`, 'onclick': () => choose([run])}, 'only'),
          ),
        ),
    ),
    h(
      'p',
      {id: 'runs-note', className: 'note'},
      runs.length === 0 && allRuns.length > 0 && 'No run matches.',
      runs.length > MAX_LISTED_RUNS && `And ${runs.length - MAX_LISTED_RUNS} more. Narrow the filter to see them.`,
    ),
    h(
      'dl',
      {className: 'keys'},
      [
        ['Drag', 'zoom'],
        ['Shift-drag', 'pan'],
        ['Click', "a step's story"],
        ['+ - 0', 'zoom a chart'],
        ['← →', 'pan it'],
        ['/', 'search'],
        ['p', 'pause the log'],
      ].map(([keys, action]) => [h('dt', {}, keys), h('dd', {}, action)]),
    ),
  );
}

/** @type {(runs: string[]) => {columns: Column[], error: string}} */
function hparamColumns(runs) {
  const entries = [...(tags.get(HPARAMS_TAG) || new Map()).values()];
  const version = `${versionOf()} ${entries.reduce((sum, entry) => sum + entry.count, 0)}`;
  const {data = new Map(), error} = resource(
    'hparams',
    {question: '', version, keepsOld: true},
    async signal =>
      new Map(
        (await getAll('events', {tag: HPARAMS_TAG}, signal)).map(({run, value}) => [
          run,
          new Map(Object.entries(value || {})),
        ]),
      ),
  );
  const names = new Set(runs.flatMap(run => [...(data.get(run) || new Map()).keys()]));
  return {
    error,
    columns: [...names]
      .sort(byName)
      .map(name => ({
        id: `hparam:${name}`,
        name,
        valueOf: run => (data.has(run) ? data.get(run).get(name) : undefined),
      })),
  };
}

/** @returns {Column[]} */
function metricColumns() {
  const runs = listedRuns();
  const scalars = tagsOfKind('scalar').filter(tag => runs.some(run => entriesOf(tag, [run], ['scalar']).length > 0));
  const names = new Set([...view.pin.filter(tag => scalars.includes(tag)), ...scalars.filter(nameMatcher(view.tags))]);
  const key = /** @type {'last_value'} */ (`${view.statistic}_value`);
  return [...names].map(name => ({
    id: `metric:${name}`,
    name,
    valueOf: run => entriesOf(name, [run], ['scalar']).map(entry => entry[key])[0],
  }));
}

/**
 * A run with no value, or with a NaN, comes last in either order.
 * @type {(runs: string[], column: Column) => string[]}
 */
function sortRuns(runs, {id, valueOf}) {
  const toNumber = (/** @type {unknown} */ value) => Number(String(value).replace('inf', 'Infinity'));
  const keyed = runs.map(run => ({run, key: id.startsWith('metric:') ? toNumber(valueOf(run)) : valueOf(run)}));
  const isAbsent = (/** @type {any} */ key) => key === undefined || Number.isNaN(key);
  const compare = (/** @type {any} */ a, /** @type {any} */ b) =>
    typeof a === 'number' && typeof b === 'number' ? Math.sign(a - b) || 0 : byName(String(a), String(b));
  return keyed
    .sort((a, b) => Number(isAbsent(a.key)) - Number(isAbsent(b.key)) || (view.order ? -1 : 1) * compare(a.key, b.key))
    .map(({run}) => run);
}

export function runTable() {
  const [{columns: hparams, error}, metrics] = [hparamColumns(listedRuns()), metricColumns()];
  const named = {id: '', name: 'Run', valueOf: (/** @type {string} */ run) => run};
  const columns = [...hparams.slice(0, MAX_HPARAMS), ...metrics.slice(0, MAX_METRICS)];
  const sorted = columns.find(column => column.id === view.sort) || named;
  const [runs, ticked] = [sortRuns(listedRuns(), sorted), tickedRuns()];
  const heading = (/** @type {Column} */ column) =>
    h(
      'th',
      {
        'scope': 'col',
        'className': column.id.split(':')[0],
        'aria-sort': column === sorted ? (view.order ? 'descending' : 'ascending') : undefined,
      },
      h(
        'button',
        {
          title: column.name,
          onclick: () => setView({sort: column.id, order: column === sorted && !view.order ? 'down' : ''}),
        },
        column.name,
      ),
    );
  const cell = (/** @type {Column} */ column, /** @type {any} */ value) =>
    h(
      'td',
      {},
      value === undefined
        ? '–'
        : typeof value === 'number' || column.id.startsWith('metric:')
          ? formatNumber(value)
          : String(value),
    );
  const cuts = [
    runs.length > MAX_TABLE_ROWS && `the first ${MAX_TABLE_ROWS} of ${runs.length} runs`,
    hparams.length > MAX_HPARAMS && `${MAX_HPARAMS} of ${hparams.length} hparams`,
    metrics.length > MAX_METRICS && `${MAX_METRICS} of ${metrics.length} tags: filter or pin them below`,
  ].filter(Boolean);
  return h(
    'section',
    {'id': 'run-table', 'aria-label': 'Runs and their results'},
    h(
      'div',
      {className: 'bar'},
      choice('statistic', "Each tag's", [
        ['last', 'final value'],
        ['min', 'lowest value'],
        ['max', 'highest value'],
      ]),
      h('button', {id: 'tick-top', onclick: () => choose(runs.slice(0, TOP_RUNS))}, `Chart the first ${TOP_RUNS}`),
      h('span', {className: 'note'}, error ? bad(error) : cuts.length > 0 && `Shows ${cuts.join('; ')}`),
    ),
    h(
      'div',
      {className: 'card'},
      h(
        'table',
        {className: 'figures'},
        h('tr', {}, [named, ...columns].map(heading)),
        runs.slice(0, MAX_TABLE_ROWS).map(run =>
          h(
            'tr',
            {key: run},
            h('td', {}, runBox(run, ticked)),
            columns.map(column => cell(column, column.valueOf(run))),
          ),
        ),
      ),
    ),
  );
}
