// The page is a function of its state. Each view returns a description of its elements, and this
// file changes the document to match. An element that is still wanted is kept, and so are its focus,
// scroll position and selection. Strings only ever become text nodes, so recorded text is never markup.

/**
 * @typedef {{name: string, props: Record<string, any>, children: (Markup | string)[]}} Markup
 * `props` are the element's properties, or attributes if they have a dash. `key` tells it from its
 * siblings, and `after` is called with it once the document is up to date.
 */

/**
 * @param {string} name
 * @param {Record<string, any>} props
 * @param {any[]} children Lists are flattened, and what is false or empty is left out.
 * @returns {Markup}
 */
export const h = (name, props = {}, ...children) => ({name, props, children: children.flat(8).filter(Boolean)});

/** @type {WeakMap<Node, {key: string, markup: Markup | string}>} */
const rendered = new WeakMap();

/** @type {(() => void)[]} */
let afters = [];

/**
 * @param {any} element
 * @param {Record<string, any>} old
 * @param {Record<string, any>} props
 */
function setProps(element, old, props) {
  for (const name of Object.keys({...props, ...old})) {
    const value = props[name];
    // The user changes these two, and the state has the last word.
    const current = name === 'value' || name === 'checked' ? element[name] : old[name];
    if (name === 'after' && value) afters.push(() => value(element));
    if (name === 'after' || name === 'key' || value === current) continue;
    if (name === 'style') element.style.cssText = value || '';
    else if (name !== 'role' && !name.includes('-')) element[name] = value === undefined ? '' : value;
    else if (value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value);
  }
}

/**
 * @param {Node} parent
 * @param {(Markup | string)[]} children
 */
function patch(parent, children) {
  const old = new Map([...parent.childNodes].map(node => [(rendered.get(node) || {key: ''}).key, node]));
  const counts = new Map();
  const nodes = children.map(markup => {
    const kind =
      typeof markup === 'string'
        ? ''
        : `${markup.name} ${markup.props.key || markup.props.id || (markup.props.className || '').split(' ')[0]}`;
    const key = `${counts.set(kind, (counts.get(kind) || 0) + 1).get(kind)} ${kind}`;
    const node = old.get(key) || (typeof markup === 'string' ? new Text() : document.createElement(markup.name));
    const before = (rendered.get(node) || {markup: undefined}).markup;
    old.delete(key);
    if (markup === before) return node;
    rendered.set(node, {key, markup});
    if (typeof markup === 'string') {
      node.textContent = markup;
    } else {
      patch(node, markup.children);
      setProps(node, typeof before === 'object' ? before.props : {}, markup.props);
    }
    return node;
  });
  for (const node of old.values()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @type {Map<string, any>} */
let locals = new Map();
/** @type {Map<string, any>} */
let usedLocals = new Map();

/**
 * State that a part of the page keeps for as long as it is shown. Its `close` is called at the end.
 * @template T
 * @param {string} id
 * @param {() => T} make
 * @returns {T}
 */
export function local(id, make) {
  if (!usedLocals.has(id)) usedLocals.set(id, locals.has(id) ? locals.get(id) : make());
  return usedLocals.get(id);
}

let page = () => h('div');
let isDue = false;
let isHeld = false;

function render() {
  if (isHeld || !isDue) return;
  isDue = false;
  patch(/** @type {Node} */ (document.getElementById('page')), page().children);
  for (const [id, state] of locals) {
    if (!usedLocals.has(id) && state.close) state.close();
  }
  [locals, usedLocals] = [usedLocals, new Map()];
  const due = afters;
  afters = [];
  for (const after of due) after();
}

/** Call this after any change of state. */
export function redraw() {
  isDue = true;
  queueMicrotask(render);
}

/** @type {<T extends object>(state: T, changes: Partial<T>) => void} */
export function update(state, changes) {
  Object.assign(state, changes);
  redraw();
}

/** @param {() => Markup} view */
export function mount(view) {
  page = view;
  redraw();
}

// What the user presses must stay where it is until they let go, or the click would be lost.
addEventListener(
  'pointerdown',
  event => {
    isHeld = event.button === 0 && event.target instanceof Element && event.target.closest('a, button, .plot') !== null;
  },
  true,
);
for (const name of ['pointerup', 'pointercancel', 'dragend', 'blur']) {
  addEventListener(name, () =>
    setTimeout(() => {
      isHeld = false;
      render();
    }),
  );
}
