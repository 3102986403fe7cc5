// The live log of prints, asserts and requests.

import {exactly} from './api.js';
import {allRuns, chosenRuns, colorOf, queriedRuns, swatch} from './catalog.js';
import {bad, checkbox, searchField, sight} from './controls.js';
import {PAGE} from './feed.js';
import {describe, formatCount, formatTime} from './format.js';
import {h, local} from './render.js';
import {openStory, setView, toggled, view} from './view.js';

/**
 * @typedef {import('./api.js').LogEvent} LogEvent
 * @typedef {import('./feed.js').Feed} Feed
 * @typedef {import('./render.js').Markup} Markup
 */

const MAX_ROW_CHARACTERS = 400;

/** @type {Record<string, string[]>} */
const GROUPS = {
  prints: ['print'],
  asserts: ['assert', 'numerics'],
  requests: ['request'],
  changes: ['change', 'comparison'],
  notes: ['text', 'other'],
};

export const MESSAGE_KINDS = Object.values(GROUPS).flat();

/** Each starts with the name of a field, of a part of the view and of a parameter of the API. */
const FILTERS = /** @type {const} */ ([
  ['grep', 'Search (regular expression)', 'Search the log'],
  ['request', 'Request id', 'Request id'],
  ['trace_id', 'Trace id', 'Trace id'],
  ['header', 'Header=value', 'Header, as name=value'],
  ['status', 'Status', 'Status, such as 5xx or model_error'],
  ['version', 'Version', 'Version of the model'],
  ['slower_than', 'Slower than', 'Slower than, such as 100ms'],
]);

export const NO_FILTERS = {
  ...Object.fromEntries(FILTERS.map(([name]) => [name, ''])),
  since: '',
  until: '',
  failures: '',
  mute: [],
};

const shownKinds = () =>
  Object.keys(GROUPS)
    .filter(group => !view.mute.includes(group))
    .flatMap(group => GROUPS[group]);

/** The filter, for /api/events and /api/stream. */
export const logQuery = () => ({
  ...Object.fromEntries(FILTERS.map(([name]) => [name, view[name].trim()])),
  grep: view.grep,
  kind: shownKinds().join(),
  run: queriedRuns().map(exactly),
  since: view.since && `@${view.since}`,
  until: view.until && `@${view.until}`,
  failures: view.failures,
  limit: PAGE,
  tensors: 'preview',
});

export const togglePause = () => setView({paused: view.paused ? '' : '1'}, 'pause');

/** @type {WeakMap<LogEvent, {row: Markup, day: string}>} The same markup is not rendered twice. */
const rows = new WeakMap();

/** @param {LogEvent} event */
function rowOf(event) {
  const known = rows.get(event);
  if (known) return known;
  const time = formatTime(event.wall_time);
  const made = {
    day: time.slice(0, 10),
    row: h(
      'button',
      {
        key: event.cursor,
        className: event.failure ? 'row failure' : 'row',
        tabIndex: -1,
        onclick: () => openStory(event.run, event.step, event.request_id),
      },
      h('span', {title: time}, time.slice(11)),
      h('span', {title: event.run}, swatch(colorOf(event.run)), event.run),
      [String(event.step), event.kind, event.node || event.tag, describe(event).slice(0, MAX_ROW_CHARACTERS)].map(
        text => h('span', {}, text),
      ),
    ),
  };
  rows.set(event, made);
  return made;
}

/** @type {(feed: Feed, isEmpty: boolean) => any} */
function noteOf(feed, isEmpty) {
  if (feed.error) return bad(feed.error);
  if (!isEmpty) return '';
  if (!feed.hasLoaded) return 'Searching…';
  if (feed.older) return 'Nothing matches among the newest records.';
  const isFiltered = Object.keys(NO_FILTERS).some(name => /** @type {any} */ (view)[name].length > 0);
  return isFiltered || chosenRuns().length < allRuns.length
    ? 'Nothing matches.'
    : 'No prints, asserts or requests yet.';
}

/**
 * The log is one stop for Tab, and the arrows go through its rows.
 * @param {any} event
 */
function onKey(event) {
  if (event.key !== 'ArrowUp' && event.key !== 'ArrowDown') return;
  const all = [...event.currentTarget.querySelectorAll('.row')];
  const index = all.indexOf(event.target);
  const next = all[index < 0 ? all.length - 1 : index + (event.key === 'ArrowUp' ? -1 : 1)];
  if (next) next.focus();
  event.preventDefault();
}

/** @param {Feed} feed */
function toolbar(feed) {
  const times = [view.since, view.until].map(time => (time ? formatTime(Number(time)).slice(0, -4) : '…'));
  return h(
    'div',
    {className: 'bar'},
    FILTERS.map(([name, placeholder, label]) => searchField(name, name, placeholder, label)),
    h(
      'span',
      {'id': 'kinds', 'role': 'group', 'aria-label': 'Kinds'},
      Object.keys(GROUPS).map(group =>
        h(
          'button',
          {
            'value': group,
            'aria-pressed': String(!view.mute.includes(group)),
            'onclick': () => setView({mute: toggled(view.mute, group)}),
          },
          group,
        ),
      ),
    ),
    checkbox('failures', 'Failures only', Boolean(view.failures), () =>
      setView({failures: view.failures ? '' : 'only'}),
    ),
    (view.since || view.until) &&
      h(
        'button',
        {id: 'times', title: 'Show all times', onclick: () => setView({since: '', until: ''})},
        `${times.join(' to ')} ✕`,
      ),
    h(
      'button',
      {'id': 'pause', 'aria-pressed': String(Boolean(view.paused)), 'onclick': togglePause},
      view.paused ? `Resume${feed.missed > 0 ? ` (${formatCount(feed.missed)} new)` : ''}` : 'Pause',
    ),
  );
}

/** @param {Feed} feed */
export function logView(feed) {
  const [runs, kinds] = [new Set(chosenRuns()), shownKinds()];
  const shown = feed.events.filter(event => runs.has(event.run) && kinds.includes(event.kind)).map(rowOf);
  const today = formatTime(Date.now() / 1000).slice(0, 10);
  const hasDates = shown.some(({day}) => day !== today);
  const box = sight('log');
  const scroll = local('log', () => ({top: 0, keptFromBottom: 0, older: ''}));
  const after = (/** @type {HTMLElement} */ element) => {
    box.after(element);
    if (scroll.keptFromBottom > 0 && feed.older !== scroll.older) {
      element.scrollTop = element.scrollHeight - scroll.keptFromBottom;
      scroll.keptFromBottom = 0;
    } else if (feed.isAtEnd) {
      element.scrollTop = element.scrollHeight;
    }
    scroll.top = element.scrollTop;
  };
  // Only scrolling up ends the following. A change of size, as when a story opens, does not.
  const onscroll = (/** @type {any} */ {target: {scrollTop, clientHeight, scrollHeight}}) => {
    feed.isAtEnd = scrollTop + clientHeight >= scrollHeight - 10 || (feed.isAtEnd && scrollTop >= scroll.top);
  };
  const loadOlder = (
    /** @type {any} */ {
      target: {
        parentElement: {scrollTop, scrollHeight},
      },
    },
  ) => {
    Object.assign(scroll, {keptFromBottom: scrollHeight - scrollTop, older: feed.older});
    feed.isAtEnd = false;
    setView({paused: '1'}, 'pause');
    feed.loadOlder();
  };
  return h(
    'section',
    {'id': 'log', 'className': view.tab === 'log' ? '' : 'docked', 'aria-label': 'Log'},
    toolbar(feed),
    h(
      'div',
      {
        'id': 'log-scroller',
        'tabIndex': 0,
        'role': 'log',
        'aria-live': 'off',
        'aria-label': 'Records',
        after,
        onscroll,
        'onkeydown': onKey,
      },
      feed.older && h('button', {id: 'older', onclick: loadOlder}, 'Load older'),
      h('p', {id: 'log-note', className: 'empty'}, noteOf(feed, shown.length === 0)),
      h(
        'div',
        {id: 'rows'},
        shown.map(({row, day}, i) => [
          hasDates && (i === 0 || shown[i - 1].day !== day) && h('h3', {key: day, className: 'day'}, day),
          row,
        ]),
      ),
    ),
  );
}
