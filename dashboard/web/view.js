// What the user is looking at. It lives in the address, so a link or Back brings it again.

const DEFAULTS = {
  tab: 'scalars',
  runs: '',
  only: '',
  hide: /** @type {string[]} */ ([]),
  tags: '',
  wide: '',
  smoothing: '0',
  scale: 'linear',
  axis: 'step',
  from: '',
  to: '',
  grep: '',
  request: '',
  trace_id: '',
  header: '',
  status: '',
  version: '',
  slower_than: '',
  mute: /** @type {string[]} */ ([]),
  failures: '',
  paused: '',
  story_run: '',
  story_step: '',
  story_request: '',
  shown: /** @type {string[]} */ ([]),
};

/** @typedef {typeof DEFAULTS} View */

/** @returns {View} */
function read() {
  const search = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULTS).map(([name, fallback]) =>
    [name, Array.isArray(fallback) ? search.getAll(name) : search.get(name) || fallback]);
  return Object.fromEntries(entries);
}

export let view = read();

/** @type {{names: (keyof View)[], react: () => void}[]} */
const watchers = [];

function update() {
  const old = view;
  view = read();
  for (const {names, react} of watchers) {
    if (names.some(name => JSON.stringify(old[name]) !== JSON.stringify(view[name]))) react();
  }
}
addEventListener('hashchange', update);

/** @param {Partial<View>} changes */
export function linkTo(changes) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries({...view, ...changes})) {
    if (value === DEFAULTS[/** @type {keyof View} */ (name)]) continue;
    for (const each of [value].flat()) search.append(name, each);
  }
  return `#${search}`;
}

/**
 * @param {Partial<View>} changes
 * @param {boolean} isMinor Such as a keystroke, which Back should not have to undo.
 */
export function setView(changes, isMinor = false) {
  history[isMinor ? 'replaceState' : 'pushState'](null, '', linkTo(changes));
  update();
}

/**
 * Calls `react` whenever one of those parts of the view changes.
 * @param {(keyof View)[]} names
 * @param {() => void} react
 */
export function watch(names, react) {
  watchers.push({names, react});
}

/**
 * Keeps a field and a part of the view the same.
 * @param {HTMLInputElement} field
 * @param {keyof View} name
 * @param {string} checked For a checkbox: the value that it stands for.
 */
export function bind(field, name, checked = '') {
  const show = () => {
    if (checked) field.checked = view[name] === checked;
    else field.value = String(view[name]);
  };
  field.addEventListener('input', () =>
    setView({[name]: checked ? (field.checked ? checked : '') : field.value}, true));
  watch([name], show);
  show();
}

/**
 * @param {string} run
 * @param {number} step
 */
export function openStory(run, step, request = '') {
  setView({story_run: run, story_step: String(step), story_request: request});
}
