// One scalar tag across runs.

import {get, messageOf} from './api.js';
import {runSwatch} from './catalog.js';
import {make, paced} from './dom.js';
import {formatCount, formatExactly, formatNumber, formatTime} from './format.js';
import {placeOf, plot, smooth} from './plot.js';
import {openStory, setView, view} from './view.js';

/**
 * @typedef {import('./api.js').Point} Point
 * @typedef {import('./api.js').Tag} Tag
 * @typedef {import('./api.js').Trace} Trace
 * @typedef {import('./plot.js').Range} Range
 */

const MAX_TRACES = 32;
const MARK_PIXELS = 14;
const DOUBLE_CLICK_MILLISECONDS = 250;

const tip = make('table', {className: 'tip', hidden: true});
document.body.append(tip);

/** @param {Range} range In steps, or milliseconds. */
function zoomTo([from, to]) {
  if (view.axis === 'time') setView({from: (from / 1000).toFixed(6), to: (to / 1000).toFixed(6)});
  else setView({from: String(Math.floor(from)), to: String(Math.max(Math.ceil(to), Math.floor(from) + 1))});
}

export const resetZoom = () => setView({from: '', to: ''});

/**
 * @param {Trace[]} traces
 * @returns {Range}
 */
function findWindow(traces) {
  const unit = view.axis === 'time' ? 1000 : 1;
  if (view.from && view.to) return [Number(view.from) * unit, Number(view.to) * unit];
  let [first, last] = [Infinity, -Infinity];
  for (const place of traces.flatMap(trace => [...trace.points, ...trace.failures]).map(placeOf)) {
    if (place < first) first = place;
    if (place > last) last = place;
  }
  if (first > last) return [0, 1];
  return first < last ? [first, last] : [first - unit, last + unit];
}

export class Chart {
  /** @param {string} tag */
  constructor(tag) {
    this.tag = tag;
    /** @type {Tag[]} */
    this.entries = [];
    /** @type {{bucket: number, series: Trace[]}} */
    this.reply = {bucket: 1, series: []};
    /** @type {any} */
    this.graph = undefined;
    /** @type {Range | undefined} */
    this.valueRange = undefined;
    this.shape = '';
    this.click = 0;

    this.note = make('span', {className: 'note'});
    this.widen = make('button', {onclick: () => setView({wide: view.wide === tag ? '' : tag})});
    this.plot = make('div', {className: 'plot', tabIndex: 0, ariaLabel: `Chart of ${tag}`});
    this.plot.setAttribute('role', 'application');
    this.marks = make('div');
    this.hair = make('div', {className: 'hair'});
    this.latest = make('div', {className: 'latest'});
    this.element = make('article', {className: 'card'},
      make('div', {className: 'title'}, make('h3', {title: tag}, tag), this.note, this.widen),
      make('div', {className: 'frame'}, this.marks, this.plot, this.hair), this.latest);
    this.refresh = paced(() => this.load());
    this.listen();
  }

  /**
   * What needs no request.
   * @param {Tag[]} entries
   */
  describe(entries) {
    this.entries = entries;
    this.element.classList.toggle('wide', view.wide === this.tag);
    this.widen.textContent = view.wide === this.tag ? 'Shrink' : 'Enlarge';
    this.latest.replaceChildren(...entries.slice(0, MAX_TRACES).map(({run, last_value: value}) =>
      make('span', {}, runSwatch(run), run, make('b', {}, formatNumber(value === undefined ? '' : value)))));
  }

  async load() {
    const {axis, from, to} = view;
    const width = Math.min(Math.max(this.plot.clientWidth - 60, 100), 4096);
    try {
      const run = this.entries.slice(0, MAX_TRACES).map(entry => entry.run);
      // With an @, a number is seconds whatever its size.
      const [start, end] = [from, to].map(place => (place && axis === 'time' ? `@${place}` : place));
      const reply = await get('series', {tag: this.tag, run, axis, from: start, to: end, width});
      if (axis !== view.axis || from !== view.from || to !== view.to || !this.element.isConnected) return;
      this.reply = reply;
      this.draw();
    } catch (error) {
      this.note.replaceChildren(make('span', {className: 'bad'}, messageOf(error)));
    }
  }

  draw() {
    const {series} = this.reply;
    if (series.length === 0) return;
    // dygraphs cannot change these in place.
    const shape = `${view.axis} ${view.scale} ${series.length}`;
    if (shape !== this.shape) this.remove();
    this.shape = shape;
    if (this.graph) this.graph.resize();
    this.graph = plot(this.plot, this.graph, this.reply, findWindow(series), this.valueRange);
    this.drawMarks();

    const count = series.flatMap(trace => trace.points).reduce((sum, point) => sum + (point.count || 1), 0);
    const runs = this.entries.length > MAX_TRACES ? `, in the first ${MAX_TRACES} of ${this.entries.length} runs` : '';
    const detail = series.every(trace => trace.exact) ? '' : ', as mean and extremes';
    this.note.textContent = count === 0 ? 'no points in this range' :
      `${formatCount(count)} point${count === 1 ? '' : 's'}${runs}${detail}`;
  }

  remove() {
    if (this.graph) this.graph.destroy();
    this.graph = undefined;
    this.valueRange = undefined;
  }

  drawMarks() {
    const {x: left, w: width} = this.graph.getArea();
    /** @type {Map<number, HTMLElement>} */
    const marks = new Map();
    /** @type {(point: Point, symbol: string, title: string, onclick: () => void) => void} */
    const add = (point, symbol, title, onclick) => {
      const x = this.graph.toDomXCoord(placeOf(point));
      const slot = Math.round(x / MARK_PIXELS) * 2 + Number(symbol === '▼');
      if (marks.has(slot) || !(x >= left - MARK_PIXELS && x <= left + width + 1)) return;
      const mark = make('button',
        {className: symbol === '▼' ? 'mark' : 'mark odd', title, ariaLabel: title, onclick}, symbol);
      mark.style.left = `${Math.max(x, left)}px`;
      marks.set(slot, mark);
    };
    for (const {run, points, failures} of this.reply.series) {
      for (const point of failures) {
        const title =
          `${run}: ${point.count === 1 ? 'a failure at' : `${point.count} failures from`} step ${point.step}`;
        add(point, '▼', title, () => openStory(run, point.step));
      }
      for (const point of points.filter(each => each.nonfinite || typeof each.value === 'string')) {
        const width = this.reply.bucket * (view.axis === 'time' ? 1000 : 1);
        add(point, '◆', `${run}: NaN or infinity ${point.count ? 'near' : 'at'} step ${point.step}`, () =>
          (point.count ? zoomTo([placeOf(point) - width, placeOf(point) + 2 * width]) : openStory(run, point.step)));
      }
    }
    const focused = [...this.marks.children].find(mark => mark === document.activeElement);
    this.marks.replaceChildren(...[...marks].sort((a, b) => a[0] - b[0]).map(entry => entry[1]));
    for (const mark of marks.values()) {
      if (focused && mark.title === focused.getAttribute('title')) mark.focus();
    }
  }

  /**
   * Each trace's point that is nearest to a place, and its smoothed value.
   * @param {number} place
   */
  findNearest(place) {
    return this.reply.series.filter(trace => trace.points.length > 0).map(({run, points}) => {
      const distance = (/** @type {number} */ i) => Math.abs(placeOf(points[i]) - place);
      const index = points.reduce((best, point, i) => (distance(i) < distance(best) ? i : best), 0);
      return {run, point: points[index], smoothed: smooth(points)[index]};
    });
  }

  /** @param {MouseEvent} event */
  showTip(event) {
    if (!this.graph) return;
    const nearest = this.findNearest(this.graph.toDataXCoord(event.offsetX));
    this.hair.style.left = `${event.offsetX}px`;
    tip.replaceChildren(...nearest.map(({run, point, smoothed}) => {
      const {value, min, max, count, step} = point;
      const cells = [
        make('b', {}, count ? formatNumber(value) : point.digits || formatExactly(value)),
        Number(view.smoothing) > 0 && !isNaN(smoothed) ? `smoothed ${formatNumber(smoothed)}` : '',
        min === undefined || max === undefined ? '' :
          `${formatNumber(min)} to ${formatNumber(max)} in ${formatCount(count || 1)}`,
        `step ${formatCount(step)}`,
        formatTime(point.wall_time).slice(5, -4),
      ];
      return make('tr', {}, make('td', {}, runSwatch(run), run), ...cells.map(cell => make('td', {}, cell)));
    }));
    tip.hidden = nearest.length === 0;
    const {top, bottom} = this.plot.getBoundingClientRect();
    tip.style.left = `${Math.max(Math.min(event.clientX - 40, innerWidth - tip.offsetWidth - 8), 0)}px`;
    tip.style.top = `${bottom + tip.offsetHeight < innerHeight ? bottom : Math.max(top - tip.offsetHeight, 0)}px`;
  }

  /** @param {number[]} position In the plot's pixels. */
  tellStoryAt([x, y]) {
    const distance = (/** @type {{point: Point}} */ {point}) => Math.hypot(
      this.graph.toDomXCoord(placeOf(point)) - x, this.graph.toDomYCoord(Number(point.value)) - y || 0);
    const [nearest] = this.findNearest(this.graph.toDataXCoord(x)).sort((a, b) => distance(a) - distance(b));
    if (nearest) openStory(nearest.run, nearest.point.step);
  }

  /**
   * dygraphs zooms and pans what it has. Once it is done, the view follows, and brings finer points.
   * @param {PointerEvent} start
   */
  followGesture(start) {
    if (!this.graph || start.button !== 0) return;
    const {graph, refresh} = this;
    const before = [String(graph.xAxisRange()), String(graph.yAxisRange())];
    const position = [start.offsetX, start.offsetY];
    this.refresh = async () => {};  // News must not move the chart under the pointer.
    const ends = new AbortController();
    const finish = (/** @type {PointerEvent} */ end) => {
      ends.abort();
      setTimeout(() => {
        this.refresh = refresh;
        if (graph !== this.graph) return;
        if (Math.hypot(end.clientX - start.clientX, end.clientY - start.clientY) < 4) {
          clearTimeout(this.click);
          this.click = setTimeout(() => this.tellStoryAt(position), DOUBLE_CLICK_MILLISECONDS);
        } else if (String(graph.xAxisRange()) !== before[0]) {
          zoomTo(graph.xAxisRange());
        } else if (String(graph.yAxisRange()) !== before[1]) {
          this.valueRange = graph.yAxisRange();
        }
        refresh();
      });
    };
    document.addEventListener('pointerup', finish, {signal: ends.signal});
    document.addEventListener('pointercancel', finish, {signal: ends.signal});
  }

  unzoom() {
    this.valueRange = undefined;
    resetZoom();
    this.refresh();
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (!this.graph || event.ctrlKey || event.metaKey || event.altKey) return;
    const [from, to] = findWindow(this.reply.series);
    const quarter = (to - from) / 4;
    /** @type {Record<string, () => void>} */
    const actions = {
      '+': () => zoomTo([from + quarter, to - quarter]),
      '=': () => actions['+'](),
      '-': () => zoomTo([from - 2 * quarter, to + 2 * quarter]),
      '0': () => this.unzoom(),
      'ArrowLeft': () => zoomTo([from - quarter, to - quarter]),
      'ArrowRight': () => zoomTo([from + quarter, to + quarter]),
      'Enter': () => this.tellStoryAt([this.graph.toDomXCoord((from + to) / 2), NaN]),
    };
    if (!(event.key in actions)) return;
    event.preventDefault();
    actions[event.key]();
  }

  listen() {
    this.plot.addEventListener('mousemove', event => this.showTip(event));
    this.plot.addEventListener('mouseleave', () => (tip.hidden = true));
    this.plot.addEventListener('pointerdown', event => this.followGesture(event));
    this.plot.addEventListener('keydown', event => this.onKey(event));
    this.plot.addEventListener('dblclick', () => setTimeout(() => {
      clearTimeout(this.click);
      this.unzoom();
    }));
  }
}
