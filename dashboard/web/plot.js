// A figure that can be pointed at, zoomed and clicked, with marks above it.

import {drawFigure, scaleOf} from './canvas.js';
import {swatch} from './catalog.js';
import {h, local, redraw, update} from './render.js';

/**
 * @typedef {import('./view.js').Range} Range
 * @typedef {import('./render.js').Markup} Markup
 * @typedef {import('./canvas.js').Scale} Scale
 * @typedef {{line: import('./canvas.js').Line, spot: import('./canvas.js').Spot}} Hit
 * @typedef {{x: number, kind: 'failure' | 'odd' | 'change', title: string, onclick: () => void}} Mark
 * @typedef {object} Plot
 * @property {string} id
 * @property {string} label
 * @property {ReturnType<typeof import('./controls.js').sight>} box
 * @property {unknown[]} inputs The figure is made and drawn again only when one of these changes.
 * @property {() => import('./canvas.js').Figure & {marks?: Mark[]}} figure
 * @property {(hit: Hit) => any[]} describe The cells of a row of the tooltip.
 * @property {(x: Range) => void} [onZoom]
 * @property {(y: Range) => void} [onZoomY]
 * @property {() => void} [onReset]
 * @property {(hit: Hit, value: number) => void} [onPick]
 */

const MARK_PIXELS = 14;
const SYMBOLS = {failure: '▼', odd: '◆', change: '⚑'};
const DRAG_PIXELS = 4;
const DOUBLE_CLICK_MILLISECONDS = 250;

/** @type {{id: string, x: number, y: number, left: number, top: number, bottom: number} | undefined} */
let pointer;

function forgetPointer() {
  if (pointer) redraw();
  pointer = undefined;
}
addEventListener(
  'scroll',
  event => event.target instanceof Element && event.target.querySelector('.plot') && forgetPointer(),
  true,
);
for (const name of ['keydown', 'hashchange', 'click', 'blur']) addEventListener(name, forgetPointer);

/** @type {(lines: import('./canvas.js').Line[], x: number) => Hit[]} */
const findNearest = (lines, x) =>
  lines
    .filter(line => !line.isFaint && line.spots.length > 0)
    .map(line => ({
      line,
      spot: line.spots.reduce((best, spot) => (Math.abs(spot.x - x) < Math.abs(best.x - x) ? spot : best)),
    }));

/**
 * The spot that is nearest to a pixel. All of its band counts, so a spike can be clicked at its tip.
 * @type {(lines: import('./canvas.js').Line[], scale: Scale, x: number, y: number) => Hit | undefined}
 */
function findClicked(lines, {toX, toY}, x, y) {
  let [best, least] = [/** @type {Hit | undefined} */ (undefined), Infinity];
  for (const line of lines.filter(each => !each.isDashed)) {
    for (const spot of line.spots) {
      const ends = [spot.high, spot.low, spot.y].map(toY).filter(pixel => !isNaN(pixel));
      const dy = isNaN(y) ? 0 : Math.max(Math.min(...ends) - y, y - Math.max(...ends), 0);
      const distance = Math.hypot(toX(spot.x) - x, Math.min(dy, 1000) / 2);
      if (distance < least) [best, least] = [{line, spot}, distance];
    }
  }
  return best;
}

/** @type {(plot: Plot, hits: Hit[], at: NonNullable<typeof pointer>) => Markup} */
function tooltip({describe}, hits, at) {
  const heightOf = (/** @type {Hit} */ {spot}) => (isNaN(spot.y) ? -Number.MAX_VALUE : spot.y);
  const place = (/** @type {HTMLElement} */ tip) => {
    tip.style.left = `${Math.max(Math.min(at.left + at.x - 40, innerWidth - tip.offsetWidth - 8), 0)}px`;
    const fitsBelow = at.bottom + tip.offsetHeight < innerHeight;
    tip.style.top = `${fitsBelow ? at.bottom : Math.max(at.top - tip.offsetHeight, 0)}px`;
  };
  return h(
    'table',
    {className: 'tip', after: place},
    hits
      .sort((a, b) => heightOf(b) - heightOf(a))
      .map(hit =>
        h(
          'tr',
          {},
          h('td', {}, swatch(hit.line.color), hit.line.name),
          describe(hit).map(cell => h('td', {}, cell)),
        ),
      ),
  );
}

/**
 * Marks that would overlap share a button, which offers them all. They are one stop for Tab together.
 * @type {(id: string, marks: Mark[], scale: Scale) => Markup}
 */
function markRow(id, marks, {toX, left, right}) {
  const state = local(`marks ${id}`, () => ({current: '', open: ''}));
  /** @type {Map<string, Mark[]>} */
  const slots = new Map();
  for (const mark of marks
    .filter(({x}) => toX(x) >= left - MARK_PIXELS && toX(x) <= right + 1)
    .sort((a, b) => a.x - b.x)) {
    const key = `${mark.kind} ${Math.round(toX(mark.x) / MARK_PIXELS)}`;
    slots.set(key, [...(slots.get(key) || []), mark]);
  }
  // A button is known by its first mark, so it keeps the focus when the chart moves.
  const groups = new Map([...slots.values()].map(group => [`${group[0].kind} ${group[0].x}`, group]));
  const change = (/** @type {Partial<typeof state>} */ changes) => update(state, changes);
  const onkeydown = (/** @type {any} */ {key, target}) => {
    const beside = key === 'ArrowLeft' ? target.previousElementSibling : target.nextElementSibling;
    if (['ArrowLeft', 'ArrowRight'].includes(key) && beside) beside.focus();
    if (key === 'Escape') change({open: ''});
  };
  const current = groups.has(state.current) ? state.current : groups.keys().next().value;
  const offered = groups.get(state.open);
  const placeOf = (/** @type {Mark[]} */ [{x}]) => Math.max(toX(x), left);
  return h(
    'div',
    {'className': 'marks', 'role': 'toolbar', 'aria-label': 'Marks', onkeydown},
    h(
      'div',
      {},
      [...groups].map(([key, group]) => {
        const title = group
          .slice(0, 8)
          .map(mark => mark.title)
          .join('\n');
        return h(
          'button',
          {
            key,
            'className': `mark ${group[0].kind}`,
            title,
            'aria-label': title,
            'style': `left: ${placeOf(group)}px`,
            'tabIndex': key === current ? 0 : -1,
            'onfocus': () => change({current: key}),
            'onclick': group.length === 1 ? group[0].onclick : () => change({open: state.open === key ? '' : key}),
          },
          SYMBOLS[group[0].kind],
          group.length > 1 && h('sup', {}, '+'),
        );
      }),
    ),
    offered &&
      h(
        'div',
        {className: 'menu', style: `left: ${Math.max(Math.min(placeOf(offered), right - 260), 0)}px`},
        offered.map(({title, onclick}) =>
          h(
            'button',
            {
              onclick() {
                change({open: ''});
                onclick();
              },
            },
            title,
          ),
        ),
      ),
  );
}

/**
 * The page is not drawn while the button is down, so this moves the selection and the canvas itself.
 * @type {(start: PointerEvent, plot: Plot, scale: Scale, onClick: (x: number, y: number) => void) => void}
 */
function followDrag(start, {onZoom, onZoomY}, {fromX, fromY, left, right, top, bottom}, onClick) {
  if (start.button !== 0) return;
  const element = /** @type {HTMLElement} */ (start.currentTarget);
  const [canvas, selection] = /** @type {HTMLElement[]} */ ([...element.children]);
  const corner = element.getBoundingClientRect();
  const [x, y] = [start.clientX - corner.left, start.clientY - corner.top];
  const ends = new AbortController();
  const measure = (/** @type {PointerEvent} */ event) => {
    const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
    const isVertical = Math.abs(dy) > Math.abs(dx) && !start.shiftKey;
    const [x0, x1] = isVertical ? [left, right] : [Math.min(x, x + dx), Math.max(x, x + dx)];
    const [y0, y1] = isVertical ? [Math.min(y, y + dy), Math.max(y, y + dy)] : [top, bottom];
    return {dx, x0, x1, y0, y1, isVertical, isClick: Math.hypot(dx, dy) < DRAG_PIXELS};
  };
  addEventListener(
    'pointermove',
    event => {
      const {dx, x0, x1, y0, y1, isVertical, isClick} = measure(event);
      if (isClick || !(isVertical ? onZoomY : onZoom)) return;
      if (start.shiftKey) canvas.style.translate = `${dx}px`;
      else selection.style.cssText = `left: ${x0}px; top: ${y0}px; width: ${x1 - x0}px; height: ${y1 - y0}px`;
    },
    {signal: ends.signal},
  );
  const finish = (/** @type {PointerEvent} */ event) => {
    ends.abort();
    canvas.style.translate = selection.style.cssText = '';
    const {dx, x0, x1, y0, y1, isVertical, isClick} = measure(event);
    if (event.type === 'pointercancel') return;
    if (isClick) onClick(x, y);
    else if (isVertical && onZoomY) onZoomY([fromY(y1), fromY(y0)]);
    else if (!isVertical && onZoom)
      onZoom(start.shiftKey ? [fromX(left - dx), fromX(right - dx)] : [fromX(x0), fromX(x1)]);
  };
  addEventListener('pointerup', finish, {signal: ends.signal});
  addEventListener('pointercancel', finish, {signal: ends.signal});
}

/** @type {(event: KeyboardEvent, plot: Plot, x: Range, pickMiddle: () => void) => void} */
function onKey(event, {onZoom, onReset}, [from, to], pickMiddle) {
  const quarter = (to - from) / 4;
  const zoom = (/** @type {number} */ a, /** @type {number} */ b) =>
    onZoom && (() => onZoom([from + a * quarter, to + b * quarter]));
  /** @type {Record<string, (() => void) | undefined>} */
  const actions = {
    '+': zoom(1, -1),
    '=': zoom(1, -1),
    '-': zoom(-2, 2),
    '0': onReset,
    'ArrowLeft': zoom(-1, -1),
    'ArrowRight': zoom(1, 1),
    'Enter': pickMiddle,
  };
  const action = actions[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

/** @param {Plot} plot */
export function plotView(plot) {
  const {id, box, onPick, onReset} = plot;
  const inputs = [...plot.inputs, box.width, box.height, document.documentElement.dataset.theme];
  const kept = local(`plot ${id}`, () => /** @type {any} */ ({inputs: [], click: 0}));
  if (box.width > 0 && (box.isInSight || !kept.figure) && inputs.some((input, i) => input !== kept.inputs[i])) {
    const figure = plot.figure();
    const scale = scaleOf(figure, box);
    // The same markup is not rendered twice.
    const canvas = h('canvas', {after: (/** @type {any} */ element) => drawFigure(element, box, figure, scale)});
    Object.assign(kept, {inputs, figure, scale, canvas});
  }
  /** @type {{figure?: ReturnType<Plot['figure']>, scale: Scale}} */
  const {figure, scale} = kept;
  const props = {
    'className': 'plot',
    'tabIndex': 0,
    'role': 'application',
    'aria-label': plot.label,
    'after': box.after,
  };
  if (!figure) return h('div', {className: 'frame'}, h('div', props));

  const pick = (/** @type {number} */ x, /** @type {number} */ y) => {
    const hit = findClicked(figure.lines, scale, x, y);
    if (hit && onPick) onPick(hit, scale.fromY(y));
  };
  const at = pointer && pointer.id === id ? pointer : undefined;
  const hits = at ? findNearest(figure.lines, scale.fromX(at.x)) : [];
  return h(
    'div',
    {className: 'frame'},
    markRow(id, figure.marks || [], scale),
    h(
      'div',
      {
        ...props,
        onpointermove(/** @type {any} */ event) {
          const {left, top, bottom} = event.currentTarget.getBoundingClientRect();
          pointer = {id, x: event.clientX - left, y: event.clientY - top, left, top, bottom};
          redraw();
        },
        onpointerleave: forgetPointer,
        onpointerdown: (/** @type {PointerEvent} */ event) =>
          followDrag(event, plot, scale, (x, y) => {
            clearTimeout(kept.click);
            kept.click = setTimeout(() => pick(x, y), DOUBLE_CLICK_MILLISECONDS);
          }),
        ondblclick() {
          clearTimeout(kept.click);
          if (onReset) onReset();
        },
        onkeydown: (/** @type {KeyboardEvent} */ event) =>
          onKey(event, plot, figure.x, () => pick((scale.left + scale.right) / 2, NaN)),
      },
      kept.canvas,
      h('div', {className: 'selection'}),
      at && h('div', {className: 'hair', style: `left: ${at.x}px`}),
    ),
    at && hits.length > 0 && tooltip(plot, hits, at),
  );
}
