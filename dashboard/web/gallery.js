// The cards of the Scalars, Histograms and Media views. Only those in sight ask for data.

import {byName, chosenRuns, countRuns, tags} from './catalog.js';
import {Chart} from './chart.js';
import {byId, nameMatcher} from './dom.js';
import {Steps} from './steps.js';
import {view} from './view.js';

/** @typedef {import('./api.js').Tag} Tag */

const MAX_CARDS = 300;

/** @type {Record<string, string[]>} */
export const KINDS_OF_TAB = {scalars: ['scalar'], histograms: ['histogram'], media: ['image', 'audio']};

/** @typedef {{card: Chart | Steps, tag: string, runs: string[], isInSight: boolean, isStale: boolean}} Slot */

/** @type {Map<string, Slot>} */
let slots = new Map();

function refreshStale() {
  for (const slot of slots.values()) {
    if (!slot.isInSight || !slot.isStale) continue;
    slot.isStale = false;
    const entries = slot.runs.map(run =>
      /** @type {Tag} */ (/** @type {Map<string, Tag>} */ (tags.get(slot.tag)).get(run)));
    slot.card.describe(entries);
    slot.card.refresh();
  }
}

const sight = new IntersectionObserver(changes => {
  for (const {target, isIntersecting} of changes) {
    for (const slot of slots.values()) {
      if (slot.card.element === target) slot.isInSight = isIntersecting;
    }
  }
  refreshStale();
}, {root: byId('scroller')});

export function refreshCards() {
  for (const slot of slots.values()) slot.isStale = true;
  refreshStale();
}

/** @param {Tag[]} changed */
export function noteChanges(changed) {
  const names = new Set(changed.map(entry => entry.tag));
  const failedRuns =
    new Set(changed.filter(({kind, tag}) => kind === 'assert' || kind === 'numerics' || tag === 'error')
    .map(entry => entry.run));
  for (const slot of slots.values()) {
    if (names.has(slot.tag) || slot.runs.some(run => failedRuns.has(run))) slot.isStale = true;
  }
  refreshStale();
}

/** The entries of each card that the view calls for. */
function listWanted() {
  const kinds = KINDS_OF_TAB[view.tab] || [];
  const runs = chosenRuns();
  return [...tags.keys()].filter(nameMatcher(view.tags)).sort(byName).flatMap(tag => {
    const byRun = /** @type {Map<string, Tag>} */ (tags.get(tag));
    const entries = runs.flatMap(run => byRun.get(run) || []).filter(entry => kinds.includes(entry.kind));
    return view.tab === 'scalars' ? [entries] : entries.map(entry => [entry]);
  }).filter(entries => entries.length > 0);
}

function explainEmptiness() {
  const kinds = KINDS_OF_TAB[view.tab] || [];
  if (countRuns() === 0) {
    return 'Nothing has been recorded here yet.\nCharts appear as soon as a file with "tfevents" in its name does.';
  }
  const exists = [...tags.values()].some(runs => [...runs.values()].some(entry => kinds.includes(entry.kind)));
  return exists ? 'Nothing matches. Clear the filter on tags, or choose more runs.' :
    `No run has any ${view.tab === 'media' ? 'images or sounds' : view.tab} yet.\n` +
    'A job records the tensors in its "fetch" list, and the summaries of its graph.';
}

export function showCards() {
  const wanted = listWanted();
  const old = slots;
  slots = new Map();
  for (const entries of wanted.slice(0, MAX_CARDS)) {
    const [{tag, run, kind}] = entries;
    const key = JSON.stringify([kind, tag, kind === 'scalar' ? '' : run]);
    const slot = old.get(key) || {card: kind === 'scalar' ? new Chart(tag) : new Steps(entries[0]), isInSight: false};
    if (!old.delete(key)) sight.observe(slot.card.element);
    slot.card.describe(entries);
    slots.set(key, {...slot, tag, runs: entries.map(entry => entry.run), isStale: true});
  }
  for (const {card} of old.values()) {
    sight.unobserve(card.element);
    card.element.remove();
    card.remove();
  }
  // One that is already in its place stays there, and so keeps the focus.
  const cards = byId('cards');
  [...slots.values()].forEach(({card}, i) => {
    if (cards.children[i] !== card.element) cards.insertBefore(card.element, cards.children[i] || null);
  });
  byId('cards-note').textContent = wanted.length > MAX_CARDS ?
    `And ${wanted.length - MAX_CARDS} more. Filter the tags to see them.` :
      (wanted.length === 0 ? explainEmptiness() : '');
  refreshStale();
}

let lastWidth = 0;
new ResizeObserver(([{contentRect}]) => {
  if (lastWidth !== 0 && lastWidth !== contentRect.width) refreshCards();
  lastWidth = contentRect.width;
}).observe(byId('cards'));
