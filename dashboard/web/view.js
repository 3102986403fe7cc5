// What the user is looking at. It lives in the address, so a link or Back brings it again.

import {redraw} from './render.js';

/** @returns {string[]} */
const list = () => [];

const DEFAULTS = {
  tab: 'scalars',
  runs: '', // The filter on their names.
  run: list(), // Those that are ticked. None means all, and "" alone means none.
  tags: '',
  pin: list(),
  closed: list(),
  wide: '',
  smoothing: '0',
  scale: 'linear',
  axis: 'step',
  from: '',
  to: '',
  y: list(), // These three have a "CARD@VALUE" for some cards.
  x: list(),
  shown: list(),
  sort: '',
  order: '',
  statistic: 'last',
  span: '3600',
  start: '',
  end: '',
  recent: '',
  grep: '',
  request: '',
  trace_id: '',
  header: '',
  status: '',
  version: '',
  slower_than: '',
  since: '',
  until: '',
  mute: list(),
  failures: '',
  paused: '',
  story_run: '',
  story_step: '',
  story_request: '',
  tensor: '',
  picture: '',
};

/**
 * @typedef {typeof DEFAULTS} View
 * @typedef {[number, number]} Range
 */

/** @returns {View} */
function read() {
  const search = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([name, fallback]) => [
    name,
    Array.isArray(fallback) ? search.getAll(name) : search.get(name) || fallback,
  ]);
  return Object.fromEntries(entries);
}

export let view = read();

let lastGesture = '';
let lateWrite = 0;
let lastWrite = -Infinity;

/** @param {Partial<View>} changes */
export function linkTo(changes) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries({...view, ...changes})) {
    if (value === DEFAULTS[/** @type {keyof View} */ (name)]) continue;
    for (const each of [value].flat()) search.append(name, each);
  }
  return `#${search}`;
}

function writeAddress() {
  clearTimeout(lateWrite);
  [lateWrite, lastWrite] = [0, performance.now()];
  history.replaceState(null, '', linkTo({}));
}

/**
 * @param {Partial<View>} changes
 * @param {string} gesture Changes in a row with the same one, such as keystrokes, are one step for Back.
 */
export function setView(changes, gesture = '') {
  const isNewStep = (!gesture || gesture !== lastGesture) && linkTo(changes) !== linkTo({});
  if (isNewStep && lateWrite) writeAddress();
  view = {...view, ...changes};
  if (isNewStep) {
    lastGesture = gesture;
    history.pushState(null, '', linkTo({}));
  } else if (!lateWrite) {
    // Browsers refuse more than about ten changes a second.
    lateWrite = setTimeout(writeAddress, lastWrite + 120 - performance.now());
  }
  redraw();
}

addEventListener('hashchange', () => {
  clearTimeout(lateWrite);
  [view, lastGesture, lateWrite] = [read(), '', 0];
  redraw();
});

/**
 * Returns the list with the item added, or else taken out.
 * @param {string[]} items
 * @param {string} item
 */
export const toggled = (items, item) => (items.includes(item) ? items.filter(each => each !== item) : [...items, item]);

/** @type {(entry: string) => string} */
const cardOf = entry => entry.slice(0, entry.lastIndexOf('@'));

/** @type {(name: 'x' | 'y' | 'shown', card: string) => string} */
export const ofCard = (name, card) => (view[name].find(entry => cardOf(entry) === card) || '').slice(card.length + 1);

/** @type {(name: 'x' | 'y' | 'shown', card: string, value: string) => Partial<View>} */
export const forCard = (name, card, value) => ({
  [name]: [...view[name].filter(entry => cardOf(entry) !== card), ...(value ? [`${card}@${value}`] : [])],
});

/**
 * Returns nothing unless they are two rising numbers.
 * @param {string[]} ends
 * @returns {Range | undefined}
 */
export function toRange(ends) {
  const [low, high] = ends.map(parseFloat);
  return low < high && Number.isFinite(high - low) ? [low, high] : undefined;
}

/** @type {(run: string, step: number | string, request?: string) => void} */
export const openStory = (run, step, request = '') =>
  setView({story_run: run, story_step: String(step), story_request: request, tensor: ''});
