// The log's runs and tags, and the list in which runs are chosen.

import {getAll} from './api.js';
import {byId, make, nameMatcher, swatch} from './dom.js';
import {setView, view} from './view.js';

/** @typedef {import('./api.js').Tag} Tag */

const COLORS = 10;
const MAX_LISTED_RUNS = 300;

/** @type {Map<string, Map<string, Tag>>} By tag, and then by run. */
export const tags = new Map();

/** @type {Map<string, string>} A run keeps its colour as others come. */
const colors = new Map();

/** @param {string} run */
export const colorOf = run => colors.get(run) || 'c0';

/** @param {string} run */
export const runSwatch = run => swatch(colorOf(run));

export const countRuns = () => colors.size;

/** @param {string} run */
function addRun(run) {
  if (!colors.has(run)) colors.set(run, `c${colors.size % COLORS}`);
}

/**
 * Returns whether any is new.
 * @param {Tag[]} changed
 */
export function learn(changed) {
  let isAnyNew = false;
  for (const entry of changed) {
    addRun(entry.run);
    const runs = tags.get(entry.tag) || new Map();
    isAnyNew = isAnyNew || !runs.has(entry.run);
    tags.set(entry.tag, runs.set(entry.run, entry));
  }
  return isAnyNew;
}

export async function loadCatalog() {
  const [allRuns, allTags] = await Promise.all([getAll('runs'), getAll('tags')]);
  tags.clear();
  colors.clear();
  for (const {run} of allRuns) addRun(run);
  learn(allTags);
}

export const byName = new Intl.Collator(undefined, {numeric: true}).compare;

const listedRuns = () => [...colors.keys()].filter(nameMatcher(view.runs)).sort(byName);

/** @param {string} run */
const isChecked = run => (view.only ? run === view.only : !view.hide.includes(run));

export const chosenRuns = () => listedRuns().filter(isChecked);

/** @param {string} run */
function toggle(run) {
  const hidden = new Set(view.only ? listedRuns().filter(other => other !== view.only) : view.hide);
  if (!hidden.delete(run)) hidden.add(run);
  setView({only: '', hide: [...hidden]}, true);
}

/** @param {string} run */
function makeRunItem(run) {
  const box = make('input', {type: 'checkbox', value: run, checked: isChecked(run), onchange: () => toggle(run)});
  box.style.accentColor = `var(--${colorOf(run)})`;
  const isAlone = view.only === run;
  const alone = make('button', {value: run, onclick: () => setView({only: isAlone ? '' : run, hide: []})},
    isAlone ? 'all' : 'only');
  return make('li', {}, make('label', {}, box, run), alone);
}

export function showRuns() {
  const list = byId('runs');
  const focused = /** @type {HTMLInputElement} */ (document.activeElement);
  const hadFocus = list.contains(focused);
  const runs = listedRuns();
  list.replaceChildren(...runs.slice(0, MAX_LISTED_RUNS).map(makeRunItem));
  for (const control of hadFocus ? list.querySelectorAll('input, button') : []) {
    const twin = /** @type {HTMLInputElement} */ (control);
    if (twin.tagName === focused.tagName && twin.value === focused.value) twin.focus();
  }
  byId('runs-note').textContent = runs.length > MAX_LISTED_RUNS ?
    `And ${runs.length - MAX_LISTED_RUNS} more. Narrow the filter to see them.` :
    (runs.length === 0 && colors.size > 0 ? 'No run matches.' : '');
}
