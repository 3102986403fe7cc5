// Small parts that several views use.

import {h, local, update} from './render.js';
import {setView, view} from './view.js';

/**
 * @typedef {import('./view.js').View} View
 * @typedef {import('./render.js').Markup} Markup
 */

/** @type {(id: string, name: keyof View, placeholder: string, label?: string) => Markup} */
export const searchField = (id, name, placeholder, label = placeholder) =>
  h('input', {
    id,
    'type': 'search',
    placeholder,
    'aria-label': label,
    'value': view[name],
    'oninput': (/** @type {any} */ event) => setView({[name]: event.target.value}, name),
  });

/** @type {(name: keyof View, label: string, options: string[][], reset?: Partial<View>) => Markup} */
export const choice = (name, label, options, reset = {}) =>
  h(
    'label',
    {},
    label,
    h(
      'select',
      {
        id: name,
        value: view[name],
        onchange: (/** @type {any} */ event) => setView({...reset, [name]: event.target.value}),
      },
      options.map(([value, text]) => h('option', {value}, text)),
    ),
  );

/** @type {(id: string, label: string, checked: boolean, onchange: () => void) => Markup} */
export const checkbox = (id, label, checked, onchange) =>
  h('label', {}, h('input', {id, type: 'checkbox', checked, onchange}), label);

/** @type {(text: string, isBad?: boolean) => Markup} */
export const emptyNote = (text, isBad = false) => h('p', {className: isBad ? 'empty bad' : 'empty'}, text);

/** @type {(title: string, note: any, actions?: any) => Markup} */
export const cardTitle = (title, note, actions) =>
  h(
    'div',
    {className: 'title'},
    h('h3', {title}, title),
    h('span', {className: 'note', title: typeof note === 'string' ? note : ''}, note),
    actions,
  );

/** @type {(text: string) => Markup} */
export const bad = text => h('span', {className: 'bad', title: text}, text);

/** @type {WeakMap<Element, {isInSight: boolean, width: number, height: number}>} */
const boxes = new WeakMap();

// All elements share these, so that the page is rendered once when hundreds of them change together.
const observers = [
  new IntersectionObserver(changes =>
    changes.forEach(({target, isIntersecting}) => update(boxes.get(target) || {}, {isInSight: isIntersecting})),
  ),
  new ResizeObserver(changes =>
    changes.forEach(({target, contentRect: {width, height}}) => update(boxes.get(target) || {}, {width, height})),
  ),
];

/**
 * Whether an element is in sight, and its size. Give it `after` as its own.
 * @param {string} id
 */
export const sight = id =>
  local(`sight ${id}`, () => {
    /** @type {Element | undefined} */
    let watched;
    const box = {
      isInSight: false,
      width: 0,
      height: 0,
      close: () => observers.forEach(observer => watched && observer.unobserve(watched)),
      after(/** @type {Element} */ element) {
        if (element === watched) return;
        box.close();
        watched = element;
        boxes.set(element, box);
        observers.forEach(observer => observer.observe(element));
      },
    };
    return box;
  });

/**
 * An `after` for a panel, which takes the focus when it opens and gives it back when it closes.
 * @param {string} id
 */
export const takesFocus = id =>
  local(`focus ${id}`, () => {
    const opener = document.activeElement;
    // The opener may have gone by then, as a row of a live log does.
    const around = opener && opener.closest('.frame, #log-scroller');
    let hasOpened = false;
    return {
      after(/** @type {HTMLElement} */ element) {
        if (!hasOpened) element.focus();
        hasOpened = true;
      },
      close() {
        const target = opener && opener.isConnected ? opener : around && (around.querySelector('.plot') || around);
        if (target instanceof HTMLElement && document.activeElement === document.body)
          target.focus({preventScroll: true});
      },
    };
  }).after;

/** @type {(id: string, title: string, onclose: () => void, ...children: any[]) => Markup} */
export const dialog = (id, title, onclose, ...children) =>
  h(
    'div',
    {className: 'shade', onclick: (/** @type {Event} */ e) => e.target === e.currentTarget && onclose()},
    h(
      'section',
      {id, 'className': 'dialog', 'role': 'dialog', 'aria-label': title, 'tabIndex': -1, 'after': takesFocus(id)},
      h('div', {className: 'bar'}, h('h2', {}, title), h('button', {onclick: onclose}, 'Close')),
      children,
    ),
  );
