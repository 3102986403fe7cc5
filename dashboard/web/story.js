// All that one step or request recorded.

import {exactly, getEvents} from './api.js';
import {versionOf} from './catalog.js';
import {dialog, emptyNote, takesFocus} from './controls.js';
import {describe, formatCount, formatTensor, formatTime} from './format.js';
import {mediaOf} from './media.js';
import {h, local, update} from './render.js';
import {every, resource} from './resource.js';
import {tensorView} from './tensor.js';
import {openStory, setView, view} from './view.js';

/**
 * @typedef {import('./api.js').LogEvent} LogEvent
 * @typedef {import('./api.js').Tensor} Tensor
 */

const PAGE = 500;
const MARGIN_SECONDS = 10;

export const closeStory = () => setView({story_run: '', story_step: '', story_request: '', tensor: ''});

/** @type {(event: LogEvent) => [string, Tensor][]} */
function tensorsOf({kind, value, tensors = []}) {
  if (kind === 'tensor') return value ? [['value', value]] : [];
  const named = (/** @type {string} */ side) =>
    Object.entries((value && value[`${side}s`]) || {})
      .filter(([, tensor]) => tensor && tensor.shape)
      .map(([name, tensor]) => [`${side} ${name}`, tensor]);
  return /** @type {any} */ ([
    ...tensors.map((tensor, i) => [`data ${i}`, tensor]),
    ...named('input'),
    ...named('output'),
  ]);
}

/** @type {(event: LogEvent) => string[]} */
const detailsOf = ({kind, value, trace_id: traceId, headers = {}}) =>
  kind !== 'request'
    ? []
    : [
        value.signature && `signature ${value.signature}, version ${value.version}`,
        value.outcome !== 'ok' && `outcome ${value.outcome}`,
        traceId && `trace ${traceId}`,
        ...Object.entries(headers).map(
          ([name, sent]) => `${name}: ${typeof sent === 'string' ? sent : JSON.stringify(sent)}`,
        ),
        value.batch_size > 1 && `in a batch of ${value.batch_size}`,
        value.body && `body: ${value.body}`,
        value.payload_is_cut && 'part of the payload was too large to keep',
        value.payload_has_expired && 'the payload has expired',
        value.omitted && `omitted: ${value.omitted.join(', ')}`,
      ].filter(Boolean);

/** @param {LogEvent} event */
function entryOf(event) {
  const {kind, cursor} = event;
  const [source, details] = [[event.source, event.trace].filter(Boolean), detailsOf(event)].map(lines =>
    lines.join('\n'),
  );
  return h(
    'div',
    {key: cursor, className: event.failure ? 'entry failure' : 'entry'},
    h(
      'div',
      {className: 'note'},
      h('b', {}, kind),
      h('span', {}, event.node || event.tag),
      h('span', {}, formatTime(event.wall_time)),
    ),
    kind === 'image' || kind === 'audio' ? mediaOf(event) : kind !== 'tensor' && h('pre', {}, describe(event)),
    details && h('pre', {}, details),
    tensorsOf(event).map(([name, tensor]) =>
      h(
        'button',
        {
          className: 'opens-tensor',
          title: 'Open as a table',
          onclick: () => setView({tensor: `${cursor} ${event.step} ${kind} ${name}`}),
        },
        `${name}: ${formatTensor(tensor)}`,
      ),
    ),
    source && h('pre', {className: 'source'}, source),
  );
}

/** @type {(limit: number, signal: AbortSignal) => ReturnType<typeof getEvents>} */
async function loadStory(limit, signal) {
  const {story_run: run, story_step: step, story_request: request} = view;
  const {events: all, next} = await getEvents({run: exactly(run), step, tensors: 'preview'}, limit, signal);
  // Other requests have stories of their own, though they share a batch or a graph's step.
  const events = all.filter(
    event => !request || !event.request_id || [event.request_id, ...(event.batched_with || [])].includes(request),
  );
  const record = events.find(event => request && event.kind === 'request');
  if (record) {
    // Its graph may have written under step numbers of its own. The times keep that search short.
    const summaries = await getEvents(
      {
        run: exactly(run),
        request,
        tensors: 'preview',
        until: record.wall_time + MARGIN_SECONDS,
        since: record.wall_time - record.value.run_seconds - MARGIN_SECONDS,
      },
      PAGE,
      signal,
    );
    events.splice(events.indexOf(record), 0, ...summaries.events.filter(event => event.step !== record.step));
  }
  return {events, next};
}

/** @param {string} word */
const quoteForShell = word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`);

/** @type {(events: LogEvent[], path: string) => any} */
function replayBox(events, path) {
  const replayable = events.find(({kind, tag, value}) => tag === 'black_box' || (kind === 'request' && value.inputs));
  if (!replayable)
    return (
      events.some(event => event.kind === 'request') &&
      h('p', {className: 'entry note'}, 'To replay a request, have its job keep payloads with record_requests.')
    );
  const {run, step, request_id: id} = replayable;
  const log = `${path.startsWith('-') ? './' : ''}${run === '.' ? path : `${path.replace(/\/$/, '')}/${run}`}`;
  // An id may have been used again since, so the step is given unless requests shared it.
  const isShared = id && replayable.value.batch_size > 1;
  const command = ['graphtap', 'replay', log, isShared ? `--request=${id}` : `--step=${step}`]
    .map(quoteForShell)
    .join(' ');
  const state = local(`copied ${command}`, () => ({label: 'Copy'}));
  // A page that is not on loopback or TLS has no clipboard, and the selection then serves.
  const onclick = (/** @type {any} */ {target}) => {
    /** @type {Selection} */ (getSelection()).selectAllChildren(target.previousElementSibling);
    if (navigator.clipboard)
      navigator.clipboard.writeText(command).then(
        () => update(state, {label: 'Copied'}),
        () => {},
      );
  };
  return h('div', {id: 'replay', className: 'entry'}, h('code', {}, command), h('button', {onclick}, state.label));
}

export function tensorDialog() {
  const [cursor, step, kind, ...words] = view.tensor.split(' ');
  const name = words.join(' ');
  const {data, error} = resource('tensor', {question: [view.story_run, view.tensor]}, async signal => {
    const time = Number(cursor.split('.')[0]) / 1e6;
    const {events} = await getEvents(
      {run: exactly(view.story_run), step, kind, since: `@${time - 1e-3}`, until: `@${time + 1e-3}`},
      10 * PAGE,
      signal,
    );
    return events
      .filter(event => event.cursor === cursor)
      .flatMap(tensorsOf)
      .filter(([each]) => each === name);
  });
  return dialog(
    'tensor',
    name,
    () => setView({tensor: ''}),
    error
      ? emptyNote(error, true)
      : data &&
          (data.length > 0 ? tensorView('dialog', data[0][1]) : emptyNote('That tensor is no longer in the log.')),
  );
}

/** @param {string} path The log's. */
export function storyView(path) {
  const {story_run: run, story_step: step, story_request: request} = view;
  const state = local(`story ${run} ${step}`, () => ({limit: PAGE, checkedAt: 0, version: ''}));
  // A busy run changes all the time, and an old step seldom does.
  if (state.checkedAt !== every(2)) Object.assign(state, {checkedAt: every(2), version: versionOf(run)});
  const {data, error} = resource(
    'story',
    {question: [run, step, request], version: `${state.limit} ${state.version}`},
    signal => loadStory(state.limit, signal),
  );
  const where = `${run}, step ${formatCount(Number(step))}`;
  /** @type {(id: string, label: string, symbol: string, by: number) => import('./render.js').Markup} */
  const stepper = (id, label, symbol, by) =>
    h('button', {id, 'aria-label': label, 'onclick': () => openStory(run, Number(step) + by)}, symbol);
  return h(
    'section',
    {'id': 'story', 'aria-labelledby': 'story-title', 'tabIndex': -1, 'after': takesFocus('story')},
    h(
      'div',
      {className: 'bar'},
      h('h2', {id: 'story-title'}, request ? `Request ${request} (${where})` : where),
      stepper('story-previous', 'Previous step', '←', -1),
      stepper('story-next', 'Next step', '→', 1),
      h('button', {id: 'story-close', onclick: closeStory}, 'Close'),
    ),
    h(
      'div',
      {id: 'story-body'},
      error && emptyNote(error, true),
      data && [
        data.events.map(entryOf),
        data.next
          ? h('button', {onclick: () => update(state, {limit: 2 * state.limit})}, 'Load more')
          : data.events.length === 0 && emptyNote('The log has nothing for this step.'),
        replayBox(data.events, path),
      ],
    ),
  );
}
