// The log's runs and tags, and which of them the user has chosen.

import {getAll} from './api.js';
import {h} from './render.js';
import {resource} from './resource.js';
import {view} from './view.js';

/** @typedef {import('./api.js').Tag} Tag */

const THEME_COLORS = 12;
const GOLDEN_ANGLE = 137.508;
const MAX_RUNS_IN_A_QUERY = 64;

/** @type {Map<string, Map<string, Tag>>} By tag, and then by run. */
export const tags = new Map();

/** @type {Map<string, string[]>} The names of the tags, by kind and in order. */
const tagsByKind = new Map();

/** @type {string[]} In name order. */
export let allRuns = [];

/** @type {Map<string, number>} A run keeps its colour for as long as the page is open. */
const colors = new Map();

/** @type {Map<string, number>} How often each run has changed. */
const changes = new Map();

/** How often everything may have changed, and how often the list of tags has been incomplete. */
const counts = {resets: 0, gaps: 0};

/** @type {Set<Map<string, Tag>>} For each load under way, what the stream has said since it began. */
const sinceLoads = new Set();

export const byName = new Intl.Collator(undefined, {numeric: true}).compare;

/** @param {number} number */
export const nthColor = number =>
  number < THEME_COLORS ? `var(--c${number})` : `hsl(${(number * GOLDEN_ANGLE) % 360} 62% ${42 + (number % 3) * 9}%)`;

/** @param {string} run */
export const colorOf = run => nthColor(colors.get(run) || 0);

/** @param {string} color */
export const swatch = color => h('span', {className: 'swatch', style: `background: ${color}`});

/**
 * Changes whenever what those runs have recorded may have.
 * @param {string[]} runs
 */
export const versionOf = (...runs) =>
  `${counts.resets} ${counts.gaps} ${runs.reduce((sum, run) => sum + (changes.get(run) || 0), 0)}`;

/** @param {string[]} kinds */
export const tagsOfKind = (...kinds) => [...new Set(kinds.flatMap(kind => tagsByKind.get(kind) || []))];

/**
 * @param {Tag[]} entries
 * @param {string[]} runs Colours go to new runs in this order.
 */
function learn(entries, runs) {
  const known = new Set(allRuns);
  for (const run of runs) colors.set(run, colors.has(run) ? Number(colors.get(run)) : colors.size);
  if (runs.some(run => !known.has(run))) allRuns = [...new Set([...known, ...runs])].sort(byName);
  /** @type {Map<string, Set<string>>} */
  const added = new Map();
  for (const entry of entries) {
    const byRun = tags.get(entry.tag) || new Map();
    if (!byRun.has(entry.run)) added.set(entry.kind, (added.get(entry.kind) || new Set()).add(entry.tag));
    tags.set(entry.tag, byRun.set(entry.run, entry));
  }
  for (const [kind, names] of added) tagsByKind.set(kind, [...new Set([...tagsOfKind(kind), ...names])].sort(byName));
}

/** @param {import('./api.js').Update} update */
export function updateCatalog({tags: changed, tags_are_missing: hasGap}) {
  const runs = [...new Set(changed.map(entry => entry.run))];
  learn(changed, runs);
  for (const run of runs) changes.set(run, (changes.get(run) || 0) + 1);
  for (const since of sinceLoads) changed.forEach(entry => since.set(`${entry.run}\0${entry.tag}`, entry));
  if (hasGap) ++counts.gaps;
}

export const resetCatalog = () => ++counts.resets;

/** @param {AbortSignal} signal */
async function load(signal) {
  const since = new Map();
  sinceLoads.add(since);
  try {
    const [runs, entries] = await Promise.all([getAll('runs', {}, signal), getAll('tags', {}, signal)]);
    tags.clear();
    tagsByKind.clear();
    allRuns = [];
    // The oldest come first, so that a later run takes no other's colour, even after a reload.
    runs.sort((a, b) => (a.min_wall_time || Infinity) - (b.min_wall_time || Infinity) || byName(a.run, b.run));
    learn(
      [...entries, ...since.values()],
      [...runs, ...since.values()].map(({run}) => run),
    );
    return true;
  } finally {
    sinceLoads.delete(since);
  }
}

/** Keeps the catalog up to date. Until the stream has begun, a load could miss a change. */
export const followCatalog = () =>
  counts.resets === 0 ? {data: false, error: ''} : resource('catalog', {question: '', version: versionOf()}, load);

/**
 * A test for names: a regular expression in any letter case, or else plain text.
 * @param {string} pattern
 * @returns {(name: string) => boolean}
 */
export function nameMatcher(pattern) {
  const contains = (/** @type {string} */ name) => name.toLowerCase().includes(pattern.toLowerCase());
  try {
    const expression = new RegExp(pattern, 'i');
    return name => contains(name) || expression.test(name);
  } catch (error) {
    return contains;
  }
}

export const listedRuns = () => allRuns.filter(nameMatcher(view.runs));

export const tickedRuns = () => new Set(view.run.length > 0 ? view.run : allRuns);

export function chosenRuns() {
  const ticked = tickedRuns();
  return listedRuns().filter(run => ticked.has(run));
}

/** The runs to name in a query. With none named, the caller must leave out the others itself. */
export function queriedRuns() {
  const runs = chosenRuns();
  return (view.runs || view.run.length > 0) && runs.length <= MAX_RUNS_IN_A_QUERY ? runs : [];
}

/**
 * @param {string} tag
 * @param {string[]} runs
 * @param {string[]} kinds
 */
export function entriesOf(tag, runs, kinds) {
  const byRun = tags.get(tag) || new Map();
  return /** @type {Tag[]} */ (runs.map(run => byRun.get(run))).filter(entry => entry && kinds.includes(entry.kind));
}
