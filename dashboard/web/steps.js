// A run's histograms, images or sounds under one tag, with a slider for the step.

import {exactly, get, messageOf, urlOf} from './api.js';
import {colorOf, runSwatch} from './catalog.js';
import {make, paced, themeColor} from './dom.js';
import {formatCount, formatNumber, formatTime} from './format.js';
import {setView, view} from './view.js';

/**
 * @typedef {import('./api.js').LogEvent} LogEvent
 * @typedef {import('./api.js').Tag} Tag
 */

const BINS = 60;
const MAX_PICTURES = 16;

/**
 * The images or sounds of an event.
 * @param {LogEvent} event
 * @returns {HTMLElement[]}
 */
export function makeMedia({run, tag, step, kind, value, cursor}) {
  return value.slice(0, MAX_PICTURES).map((/** @type {unknown} */ item, /** @type {number} */ index) => {
    // The fragment tells a step that was written again from its old self.
    const src = `${urlOf('media', {run, tag, step, index})}#${cursor}`;
    return kind === 'audio' ? make('audio', {src, controls: true}) : make('img', {src, alt: `${tag} at step ${step}`});
  });
}

/**
 * Left edge, right edge and count of those that hold something. An outer edge can be infinite.
 * @param {LogEvent} event
 * @returns {number[][]}
 */
const bucketsOf = event => event.value.buckets.filter((/** @type {any[]} */ bucket) =>
  bucket[2] > 0 && bucket.every(number => typeof number === 'number' && Math.abs(number) < 1e300));

/**
 * Spreads each bucket's count over even bins, as a share of the whole.
 * @param {number[][]} buckets
 * @param {number} low
 * @param {number} high
 */
function rebin(buckets, low, high) {
  const bins = new Array(BINS).fill(0);
  const total = buckets.reduce((sum, bucket) => sum + bucket[2], 0);
  for (const [left, right, count] of buckets) {
    const [from, to] = [left, right].map(edge => Math.min((edge - low) / (high - low) * BINS, BINS - 1e-9));
    for (let bin = Math.floor(from); bin <= to; ++bin) {
      bins[bin] += count / total * (to > from ? (Math.min(to, bin + 1) - Math.max(from, bin)) / (to - from) : 1);
    }
  }
  return bins;
}

/**
 * One ridge a step, from the first at the back to the last in front.
 * @param {HTMLCanvasElement} canvas
 * @param {LogEvent[]} samples
 * @param {LogEvent} chosen
 */
function drawRidges(canvas, samples, chosen) {
  const events = [...samples.filter(event => event.step !== chosen.step), chosen].sort((a, b) => a.step - b.step);
  const buckets = events.map(bucketsOf);
  const least = buckets.flat().reduce((low, bucket) => Math.min(low, bucket[0]), Infinity);
  const most = buckets.flat().reduce((high, bucket) => Math.max(high, bucket[1]), -Infinity);
  const [low, high] = least < most ? [least, most] : [least - 1, least + 1];
  const ridges = buckets.map(each => rebin(each, low, high));
  const peak = Math.max(...ridges.flat());

  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = '11px system-ui, sans-serif';
  const [left, right, bottom] = [22, width - 64, height - 20];
  const rise = events.length > 1 ? height * 0.4 : bottom - 8;
  const [first, last] = [events[0].step, events[events.length - 1].step];
  const baseOf = (/** @type {number} */ step) => bottom - (last - step) / (last - first || 1) * (bottom - rise - 6);
  const [color, panel] = [colorOf(chosen.run), 'panel'].map(themeColor);
  const drawRidge = (/** @type {number} */ i, /** @type {string} */ fill, /** @type {number} */ alpha) => {
    const base = baseOf(events[i].step);
    context.beginPath();
    context.moveTo(left, base);
    ridges[i].forEach((share, bin) =>
      context.lineTo(left + (bin + 0.5) / BINS * (right - left), base - share / peak * rise));
    context.lineTo(right, base);
    Object.assign(context, {fillStyle: fill, strokeStyle: color, globalAlpha: alpha}).fill();
    context.stroke();
  };
  events.forEach((event, i) => drawRidge(i, panel, 0.6));
  drawRidge(events.indexOf(chosen), color, 0.75);

  Object.assign(context, {fillStyle: themeColor('soft'), globalAlpha: 1});
  for (const step of new Set([first, chosen.step, last])) {
    const isCovered = step !== chosen.step && Math.abs(baseOf(step) - baseOf(chosen.step)) < 12;
    if (!isCovered) context.fillText(formatCount(step), right + 6, baseOf(step) + 3);
  }
  context.textAlign = 'center';
  for (let i = 0; i <= 4 && Number.isFinite(low); ++i) {
    context.fillText(formatNumber(low + (high - low) * i / 4, 3), left + (right - left) * i / 4, height - 4);
  }
}

export class Steps {
  /** @param {Tag} entry */
  constructor(entry) {
    this.entry = entry;
    /** @type {number[]} */
    this.steps = [];
    /** @type {LogEvent[]} */
    this.samples = [];
    this.loadedCount = -1;
    this.shownCursor = '';
    this.key = `${entry.run}:${entry.tag}@`;

    this.when = make('span', {className: 'note'});
    this.stage = make('div', {className: 'stage'});
    this.slider = make('input', {type: 'range', ariaLabel: `Step of ${entry.tag}`, oninput: () => {
      const index = this.slider.valueAsNumber;
      this.choose(index === this.steps.length - 1 ? '' : String(this.steps[index]));
    }});
    this.field = make('input', {type: 'number', onchange: () => this.choose(this.field.value)});
    this.element = make('article', {className: 'card'},
      make('div', {className: 'title'}, make('h3', {title: entry.tag}, entry.tag),
        make('span', {className: 'note'}, runSwatch(entry.run), entry.run), this.when),
      this.stage, make('div', {className: 'stepper'}, this.slider, make('label', {}, 'Step', this.field)));
    this.refresh = paced(() => this.load().catch(error => {
      this.shownCursor = '';
      this.stage.replaceChildren(make('span', {className: 'bad'}, messageOf(error)));
    }));
  }

  /** @param {string} step Empty to follow the newest. */
  choose(step) {
    const others = view.shown.filter(other => !other.startsWith(this.key));
    setView({shown: step ? [...others, this.key + step] : others}, true);
  }

  /** @param {Tag[]} entries */
  describe([entry]) {
    this.entry = entry;
  }

  async load() {
    const {run, tag, kind, count, max_step: newest} = this.entry;
    if (this.loadedCount !== count) {
      const [{series}, {events}] = await Promise.all([
        get('series', {run, tag}), kind === 'histogram' ? get('samples', {run, tag}) : {events: []}]);
      const steps = series.flatMap((/** @type {any} */ trace) =>
        trace.points).map((/** @type {any} */ point) => point.step);
      [this.steps, this.samples, this.loadedCount] = [[...new Set([...steps, newest])], events, count];
    }
    const chosen = view.shown.find(other => other.startsWith(this.key));
    const wanted = chosen ? Math.max(Math.round(Number(chosen.slice(this.key.length))), this.steps[0]) : newest;
    const before = this.steps.filter(step => step <= wanted);
    const {events: [event]} = await get('events', {
      run: exactly(run), tag: exactly(tag), kind, min_step: before[before.length - 1],
        max_step: wanted, order: 'newest', limit: 1});
    if (!event) throw new Error('That step is no longer in the log.');

    this.slider.max = String(this.steps.length - 1);
    if (!this.slider.matches(':active')) this.slider.value = String(before.length - 1);
    if (document.activeElement !== this.field) this.field.value = event.step;
    this.when.textContent = formatTime(event.wall_time).slice(0, -4);
    this.show(event);
  }

  /** @param {LogEvent} event */
  show(event) {
    if (event.kind === 'histogram') {
      const canvas = make('canvas', {ariaLabel: `Histograms of ${event.tag}`});
      this.stage.replaceChildren(canvas);
      drawRidges(canvas, this.samples.filter(sample => sample.kind === 'histogram'), event);
    } else if (this.shownCursor !== event.cursor) {
      this.stage.replaceChildren(...makeMedia(event));
    }
    this.shownCursor = event.cursor;
  }

  remove() {}
}
