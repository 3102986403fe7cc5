// A tensor as a table, a heat map or a precision-recall curve.

import {exactly, getEvents} from './api.js';
import {resolveColor, spotAt} from './canvas.js';
import {colorOf} from './catalog.js';
import {emptyNote, sight} from './controls.js';
import {formatCount, formatExactly, formatNumber} from './format.js';
import {plotView} from './plot.js';
import {h, local, update} from './render.js';
import {resource} from './resource.js';

/** @typedef {import('./api.js').Tensor} Tensor */

const PAGE = {rows: 100, columns: 50};
const MAX_MAP_SIDE = 512;

/** @type {(tensor: Tensor) => {cells: any[], columns: number, rows: number, isOdd: (cell: any) => boolean}} */
function gridOf({elements, shape, dtype}) {
  const cells = [elements].flat(shape.length);
  const columns = shape.length > 0 ? shape[shape.length - 1] : 1;
  return {
    cells,
    columns,
    rows: cells.length / columns || 0,
    isOdd: cell => dtype !== 'string' && typeof cell === 'string',
  };
}

/** @type {(row: number, shape: number[]) => string} */
const indexOfRow = (row, shape) =>
  shape
    .slice(0, -1)
    .map(
      (size, axis) => Math.floor(row / shape.slice(axis + 1, -1).reduce((product, each) => product * each, 1)) % size,
    )
    .join(',');

/**
 * Where cells share a pixel, it shows one that is not finite, or else the largest.
 * @type {(canvas: HTMLCanvasElement, grid: ReturnType<typeof gridOf>, largest: number) => void}
 */
function drawHeatMap(canvas, {cells, columns, rows}, largest) {
  const [width, height] = ([canvas.width, canvas.height] = [columns, rows].map(side => Math.min(side, MAX_MAP_SIDE)));
  const pixels = new Float64Array(width * height);
  cells.forEach((cell, i) => {
    const pixel =
      Math.floor((Math.floor(i / columns) * height) / rows) * width + Math.floor(((i % columns) * width) / columns);
    if (typeof cell === 'string' || Math.abs(cell) > Math.abs(pixels[pixel]))
      pixels[pixel] = typeof cell === 'string' ? NaN : cell;
  });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  const [positive, negative, odd] = ['var(--c0)', 'var(--c2)', 'var(--bad)'].map(resolveColor);
  pixels.forEach((value, i) => {
    context.fillStyle = isNaN(value) ? odd : value < 0 ? negative : positive;
    context.globalAlpha = isNaN(value) ? 1 : Math.abs(value) / largest || 0;
    context.fillRect(i % width, Math.floor(i / width), 1, 1);
  });
}

/** @type {(tensor: Tensor, grid: ReturnType<typeof gridOf>, first: number) => import('./render.js').Markup} */
function tableFrom({shape}, {cells, columns, rows, isOdd}, first) {
  const span = (/** @type {number} */ at, /** @type {number} */ size, /** @type {number} */ all) =>
    Array.from({length: Math.min(size, all - (at - (at % size)))}, (unused, i) => at - (at % size) + i);
  const shownColumns = span(first % columns, PAGE.columns, columns);
  const format = (/** @type {any} */ cell) =>
    typeof cell === 'object' ? JSON.stringify(cell) : isOdd(cell) ? formatExactly(cell) : String(cell);
  return h(
    'div',
    {className: 'cells'},
    h(
      'table',
      {},
      h(
        'tr',
        {},
        h('th'),
        shownColumns.map(column => h('th', {scope: 'col'}, String(column))),
      ),
      span(Math.floor(first / columns), PAGE.rows, rows).map(row =>
        h(
          'tr',
          {},
          h('th', {scope: 'row'}, indexOfRow(row, shape)),
          shownColumns
            .map(column => cells[row * columns + column])
            .map(cell => h('td', {className: isOdd(cell) ? 'odd' : ''}, format(cell))),
        ),
      ),
    ),
  );
}

/** @type {(id: string, tensor: Tensor) => any} */
export function tensorView(id, tensor) {
  if (tensor.elements === null) return emptyNote(String(tensor.error), true);
  const state = local(`tensor ${id}`, () => /** @type {any} */ ({isMap: false, first: -1}));
  if (state.tensor !== tensor) {
    const grid = gridOf(tensor);
    const largest = grid.cells.reduce((most, cell) => (Math.abs(cell) > most ? Math.abs(cell) : most), 0);
    const onclick = (/** @type {any} */ {offsetX, offsetY, target}) =>
      update(state, {
        isMap: false,
        first:
          Math.floor((offsetY / target.clientHeight) * grid.rows) * grid.columns +
          Math.floor((offsetX / target.clientWidth) * grid.columns),
      });
    const map = h('canvas', {
      'className': 'heat',
      'aria-label': 'Heat map',
      onclick,
      'after': (/** @type {HTMLCanvasElement} */ canvas) => drawHeatMap(canvas, grid, largest),
    });
    const odd = grid.cells.filter(grid.isOdd).length;
    Object.assign(state, {
      tensor,
      grid,
      largest,
      map,
      odd,
      firstOdd: grid.cells.findIndex(grid.isOdd),
      table: undefined,
    });
  }
  const {grid, isMap, odd} = state;
  if (grid.cells.length === 0) return emptyNote(`${tensor.dtype} [${tensor.shape}] has no elements.`);
  // The table opens at the first cell that is not finite.
  const first = Math.min(Math.max(state.first < 0 ? state.firstOdd : state.first, 0), grid.cells.length - 1);
  if (!state.table || state.tableAt !== first)
    Object.assign(state, {table: tableFrom(tensor, grid, first), tableAt: first});
  const [row, column] = [Math.floor(first / grid.columns), first % grid.columns];
  /** @type {(label: string, rows: number, columns: number) => any} */
  const move = (label, rows, columns) => {
    const [top, left] = [row - (row % PAGE.rows) + rows, column - (column % PAGE.columns) + columns];
    return (
      !isMap &&
      top >= 0 &&
      top < grid.rows &&
      left >= 0 &&
      left < grid.columns &&
      h('button', {key: label, onclick: () => update(state, {first: top * grid.columns + left})}, label)
    );
  };
  return h(
    'div',
    {className: 'elements'},
    h(
      'div',
      {className: 'bar'},
      `${tensor.dtype} [${tensor.shape}]`,
      odd > 0 && h('span', {className: 'bad'}, `${formatCount(odd)} not finite`),
      tensor.dtype !== 'string' &&
        h(
          'button',
          {'className': 'heat-switch', 'aria-pressed': String(isMap), 'onclick': () => update(state, {isMap: !isMap})},
          'Heat map',
        ),
      move('Earlier rows', -PAGE.rows, 0),
      move('Later rows', PAGE.rows, 0),
      move('Earlier columns', 0, -PAGE.columns),
      move('Later columns', 0, PAGE.columns),
      isMap &&
        h(
          'span',
          {className: 'note'},
          `Blue is up to ${formatNumber(state.largest, 3)}, green is negative, red is not finite`,
        ),
    ),
    isMap ? state.map : state.table,
  );
}

/**
 * Its rows are true and false positives, true and false negatives, precision and recall, by threshold.
 * @param {import('./steps.js').Stage} stage
 */
function curveStage({id, event}) {
  const [truePositives, falsePositives, , , precisions, recalls] = event.value.elements;
  const figure = () => {
    // A threshold that nothing passes has no precision.
    const spots = recalls
      .map((/** @type {number} */ recall, /** @type {number} */ i) => spotAt(recall, precisions[i], i))
      .filter((/** @type {any} */ {source: i}) => truePositives[i] + falsePositives[i] > 0)
      .reverse();
    return /** @type {import('./canvas.js').Figure} */ ({
      lines: [{name: '', color: colorOf(event.run), spots}],
      x: [0, 1],
      y: [0, 1],
      axis: 'number',
    });
  };
  return [
    plotView({
      id: `curve ${id}`,
      label: `Precision by recall, of ${event.tag}`,
      box: sight(`curve ${id}`),
      inputs: [event],
      figure,
      describe: ({spot: {x, y, source: i}}) => [
        `threshold ${formatNumber(i / (recalls.length - 1), 3)}`,
        h('b', {}, `precision ${formatNumber(y, 3)}`),
        `recall ${formatNumber(x, 3)}`,
        `${formatCount(truePositives[i])} true and ${formatCount(falsePositives[i])} false positives`,
      ],
    }),
    h('p', {className: 'note'}, 'Precision, by recall'),
  ];
}

/** @param {import('./steps.js').Stage} stage */
export function tensorStage(stage) {
  const {
    id,
    event: {run, tag, value, plugin},
  } = stage;
  const mayBeCurve = value && value.shape.length === 2 && value.shape[0] === 6 && value.elements;
  // Some writers name the plugin only once.
  const {data} =
    !mayBeCurve || plugin
      ? {data: undefined}
      : resource(`plugin ${id}`, {question: ''}, signal =>
          getEvents({run: exactly(run), tag: exactly(tag), tensors: 'preview'}, 1, signal),
        );
  const isCurve = [stage.event, ...(data ? data.events : [])].some(event => event.plugin === 'pr_curves');
  return mayBeCurve && isCurve ? curveStage(stage) : value && tensorView(id, value);
}
