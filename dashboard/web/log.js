// The live log of prints, asserts and requests.

import {exactly, get, messageOf} from './api.js';
import {chosenRuns, countRuns, runSwatch} from './catalog.js';
import {byId, make} from './dom.js';
import {describe, formatCount, formatTime} from './format.js';
import {openStory, setView, view} from './view.js';

/** @typedef {import('./api.js').LogEvent} LogEvent */

const PAGE = 100;
const MAX_LIVE_ROWS = 400;
const MAX_ROWS = 5000;
const MAX_ROW_CHARACTERS = 400;
const MAX_RUNS_IN_A_QUERY = 64;

/** @type {Record<string, string[]>} */
const GROUPS = {prints: ['print'], asserts: ['assert', 'numerics'], requests: ['request'],
  changes: ['change'], notes: ['text', 'other']};

/** Each is the name of a field, of a part of the view and of a parameter of the API. */
export const REQUEST_FILTERS =
  /** @type {const} */ (['request', 'trace_id', 'header', 'status', 'version', 'slower_than']);

const scroller = byId('log-scroller');
const rows = byId('rows');
const older = byId('older');

/** @type {Map<string, HTMLElement>} By cursor. */
const shown = new Map();
let olderCursor = '';
let missed = 0;
let generation = 0;

/** The filter, for /api/events and /api/stream. */
export function logQuery() {
  const runs = chosenRuns();
  const kinds = Object.keys(GROUPS).filter(group => !view.mute.includes(group)).flatMap(group => GROUPS[group]);
  const isNarrowed = (view.runs || view.only || view.hide.length > 0) && runs.length <= MAX_RUNS_IN_A_QUERY;
  return {kind: kinds.join(), run: isNarrowed ? runs.map(exactly) : [], grep: view.grep,
    ...Object.fromEntries(REQUEST_FILTERS.map(name => [name, view[name].trim()])),
    failures: view.failures, limit: PAGE, tensors: 'preview'};
}

/** @param {LogEvent} event */
function makeRow(event) {
  const time = formatTime(event.wall_time);
  const row = make('button', {
    className: event.failure ? 'row failure' : 'row',
    value: event.cursor,
    tabIndex: -1,
    onclick: () => openStory(event.run, event.step, event.request_id),
  }, make('span', {title: time}, time.slice(11)), make('span', {}, runSwatch(event.run), event.run),
  ...[String(event.step), event.kind, event.node || event.tag, describe(event).slice(0, MAX_ROW_CHARACTERS)]
    .map(text => make('span', {}, text)));
  shown.set(event.cursor, row);
  return row;
}

/** @param {LogEvent[]} events */
function makeRows(events) {
  const runs = new Set(chosenRuns());
  const isMuted = Object.keys(GROUPS).every(group => view.mute.includes(group));
  return events.filter(event => !isMuted && runs.has(event.run) && !shown.has(event.cursor)).map(makeRow);
}

const cursorOf = (/** @type {Element | null} */ row) => /** @type {HTMLButtonElement} */ (row).value;

/** @param {Element | null} row */
function drop(row) {
  shown.delete(cursorOf(row));
  /** @type {Element} */ (row).remove();
}

function clear() {
  shown.clear();
  rows.replaceChildren();
}

function showState(problem = '') {
  const isFiltered = view.grep || REQUEST_FILTERS.some(name => view[name]) || view.failures ||
    view.mute.length > 0 || chosenRuns().length < countRuns();
  const empty = isFiltered ? 'Nothing matches.' : 'No prints, asserts or requests yet.';
  byId('log-note').replaceChildren(...problem ? [make('span', {className: 'bad'}, problem)] :
    (shown.size > 0 ? [] : [olderCursor ? 'Nothing matches among the newest records.' : empty]));
  older.hidden = !olderCursor;
  byId('pause').textContent = view.paused ? `Resume${missed > 0 ? ` (${formatCount(missed)} new)` : ''}` : 'Pause';
  byId('pause').ariaPressed = String(Boolean(view.paused));
}

/** @param {string} cursor Empty for the newest. */
async function loadPage(cursor) {
  const own = ++generation;
  try {
    const page = await get('events', {...logQuery(), order: 'newest', cursor});
    if (own !== generation) return;
    const fromBottom = scroller.scrollHeight - scroller.scrollTop;
    rows.prepend(...makeRows(page.events.reverse()));
    while (shown.size > MAX_ROWS) drop(rows.lastElementChild);
    olderCursor = page.next || '';
    showState();
    scroller.scrollTop = scroller.scrollHeight - (cursor ? fromBottom : 0);
  } catch (error) {
    if (own === generation) showState(messageOf(error));
  }
}

export function reloadLog() {
  clear();
  missed = 0;
  olderCursor = '';
  return loadPage('');
}

/** @param {import('./api.js').Update} update */
export function extendLog({events, events_are_missing: hasGap}) {
  if (view.paused) {
    missed += events.length;
    if (events.length > 0) showState();
    return;
  }
  if (hasGap && events.length < PAGE) {
    reloadLog();
    return;
  }
  if (events.length === 0) return;
  const isAtEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - 30;
  // What is shown has no holes. The records in between are behind "Load older".
  if (hasGap) {
    ++generation;
    clear();
    olderCursor = events[0].cursor;
  }
  rows.append(...makeRows(events));
  while (shown.size > (isAtEnd ? MAX_LIVE_ROWS : MAX_ROWS)) {
    drop(rows.firstElementChild);
    olderCursor = cursorOf(rows.firstElementChild);
  }
  showState();
  if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
}

export const togglePause = () => setView({paused: view.paused ? '' : '1'}, true);

export function showLogControls() {
  for (const button of byId('kinds').querySelectorAll('button')) {
    button.ariaPressed = String(!view.mute.includes(button.value));
  }
  showState();
}

byId('kinds').append(...Object.keys(GROUPS).map(group => make('button', {value: group, onclick: () =>
  setView({mute: view.mute.includes(group) ? view.mute.filter(other => other !== group) :
    [...view.mute, group]}, true)}, group)));
byId('pause').onclick = togglePause;
older.onclick = () => {
  setView({paused: '1'}, true);
  loadPage(olderCursor);
};

// The log is one stop for Tab, and the arrows go through its rows.
scroller.addEventListener('keydown', event => {
  if (event.key !== 'ArrowUp' && event.key !== 'ArrowDown') return;
  const from = /** @type {Element} */ (event.target);
  const beside = event.key === 'ArrowUp' ? from.previousElementSibling : from.nextElementSibling;
  const next = from.parentElement === rows ? beside : rows.lastElementChild;
  if (next instanceof HTMLElement) next.focus();
  event.preventDefault();
});
