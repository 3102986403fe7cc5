// A card that shows one step of a run's tag at a time, with a slider for the step.

import {exactly, get, getEvents} from './api.js';
import {colorOf, swatch, versionOf} from './catalog.js';
import {bad, cardTitle, sight} from './controls.js';
import {formatTime} from './format.js';
import {h, local, update} from './render.js';
import {resource} from './resource.js';
import {forCard, ofCard, setView} from './view.js';

/**
 * @typedef {import('./api.js').LogEvent} LogEvent
 * @typedef {import('./api.js').Tag} Tag
 * @typedef {{id: string, entry: Tag, event: LogEvent, version: string}} Stage
 */

/**
 * The last value at or before a step, or else the first.
 * @type {(entry: Tag, step: number, steps: number[], signal: AbortSignal) => Promise<LogEvent>}
 */
async function loadStep({run, tag, kind, min_step: first}, step, steps, signal) {
  const wanted = Math.max(step, first);
  const {
    events: [event],
  } = await getEvents(
    {
      run: exactly(run),
      tag: exactly(tag),
      kind,
      order: 'newest',
      min_step: steps.filter(each => each <= wanted).pop(),
      max_step: wanted,
    },
    1,
    signal,
  );
  if (!event) throw new Error('That step is no longer in the log.');
  return event;
}

/**
 * @param {Tag} entry
 * @param {(stage: Stage) => any} stage
 * @param {import('./render.js').Markup} pin
 */
export function stepCard(entry, stage, pin) {
  const {run, tag, max_step: newest} = entry;
  const id = `${run}:${tag}`;
  const box = sight(`card ${id}`);
  const state = local(`card ${id}`, () => ({
    draft: /** @type {string | undefined} */ (undefined),
    playing: /** @type {LogEvent | undefined} */ (undefined),
    steps: [newest],
    event: /** @type {LogEvent | undefined} */ (undefined),
  }));
  const chosen = parseInt(ofCard('shown', id));
  const version = `${versionOf()} ${entry.count}`;
  let error = '';
  if (box.isInSight) {
    const found = resource(`steps ${id}`, {question: '', version}, signal => get('series', {run, tag}, signal));
    const points = found.data ? found.data.series.flatMap((/** @type {any} */ trace) => trace.points) : [];
    state.steps = [...new Set([...points.map((/** @type {any} */ point) => point.step), newest])];
    const loaded =
      found.data &&
      resource(`step ${id}`, {question: chosen, version: `${version} ${state.steps.length}`}, signal =>
        loadStep(entry, isNaN(chosen) ? newest : chosen, state.steps, signal),
      );
    // A new step waits for the end of a sound that is being heard.
    state.event = state.playing || (loaded && loaded.data) || state.event;
    error = found.error || (loaded ? loaded.error : '');
  }
  const {steps, event} = state;
  const choose = (/** @type {string} */ step) => {
    update(state, {draft: undefined, playing: undefined});
    setView(forCard('shown', id, step), `step of ${id}`);
  };
  const listen = (/** @type {HTMLElement} */ element) =>
    element.querySelectorAll('audio').forEach(audio => {
      audio.onplay = audio.onseeking = () => update(state, {playing: state.event});
      audio.onended = () => update(state, {playing: undefined});
    });
  return h(
    'article',
    {key: id, className: 'card', after: box.after},
    cardTitle(tag, event && formatTime(event.wall_time).slice(0, -4), pin),
    h('div', {className: 'owner', title: run}, swatch(colorOf(run)), run),
    h(
      'div',
      {className: `stage ${entry.kind}`, after: listen},
      error ? bad(error) : event && stage({id, entry, event, version}),
    ),
    h(
      'div',
      {className: 'stepper'},
      h('input', {
        'type': 'range',
        'aria-label': `Step of ${tag}`,
        'max': steps.length - 1,
        'value': String((isNaN(chosen) ? steps.length : steps.filter(step => step <= chosen).length) - 1),
        'oninput': (/** @type {any} */ {target: {valueAsNumber: index}}) =>
          choose(index === steps.length - 1 ? '' : String(steps[index])),
      }),
      h(
        'label',
        {},
        'Step',
        h('input', {
          type: 'text',
          inputMode: 'numeric',
          value: state.draft === undefined ? String(event ? event.step : '') : state.draft,
          oninput: (/** @type {any} */ {target}) => update(state, {draft: target.value}),
          onchange: (/** @type {any} */ {target}) => choose(target.value.replace(/[,\s]/g, '')),
          onblur: () => update(state, {draft: undefined}),
        }),
      ),
    ),
  );
}
