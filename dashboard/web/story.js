// All that one step or request recorded.

import {exactly, get, messageOf} from './api.js';
import {byId, make} from './dom.js';
import {describe, formatCount, formatTensor, formatTime} from './format.js';
import {makeMedia} from './steps.js';
import {openStory, setView, view} from './view.js';

/** @typedef {import('./api.js').LogEvent} LogEvent */

const PAGE = 500;
const MARGIN_SECONDS = 10;
const panel = byId('story');
const body = byId('story-body');

/** @type {Element | null} */
let opener = null;

/** @param {LogEvent} event */
function listDetails({kind, value, tensors, trace_id: traceId, headers}) {
  const lines = (tensors || []).map((tensor, i) => `data ${i}: ${formatTensor(tensor)}`);
  if (kind !== 'request') return lines;
  if (value.signature) lines.push(`signature ${value.signature}, version ${value.version}`);
  if (value.outcome !== 'ok') lines.push(`outcome ${value.outcome}`);
  if (traceId) lines.push(`trace ${traceId}`);
  for (const [name, sent] of Object.entries(headers || {})) {
    lines.push(`${name}: ${typeof sent === 'string' ? sent : JSON.stringify(sent)}`);
  }
  if (value.batch_size > 1) lines.push(`in a batch of ${value.batch_size}`);
  for (const side of ['input', 'output']) {
    for (const [name, tensor] of Object.entries(value[`${side}s`] || {})) {
      lines.push(`${side} ${name}: ${formatTensor(tensor)}`);
    }
  }
  if (value.body) lines.push(`body: ${value.body}`);
  if (value.payload_is_cut) lines.push('part of the payload was too large to keep');
  if (value.payload_has_expired) lines.push('the payload has expired');
  if (value.omitted) lines.push(`omitted: ${value.omitted.join(', ')}`);
  return lines;
}

/** @param {LogEvent} event */
function makeEntry(event) {
  const {kind} = event;
  const source = [event.source, event.trace].filter(Boolean).join('\n');
  const details = listDetails(event);
  return make('div', {className: event.failure ? 'entry failure' : 'entry'},
    make('div', {className: 'note'}, make('b', {}, kind), make('span', {}, event.node || event.tag),
      make('span', {}, formatTime(event.wall_time))),
    ...kind === 'image' || kind === 'audio' ? makeMedia(event) : [make('pre', {}, describe(event))],
    ...details.length > 0 ? [make('pre', {}, details.join('\n'))] : [],
    ...source ? [make('pre', {className: 'source'}, source)] : []);
}

/**
 * What a request's graph wrote under step numbers of its own.
 * @param {LogEvent} record The request's.
 * @return {Promise<LogEvent[]>}
 */
async function loadSummaries(record) {
  // The times keep the search to a few blocks of the log.
  const since = record.wall_time - record.value.run_seconds - MARGIN_SECONDS;
  const page = await get('events', {run: exactly(record.run), request: record.request_id, since,
    until: record.wall_time + MARGIN_SECONDS, limit: PAGE, tensors: 'preview'});
  return page.events.filter((/** @type {LogEvent} */ event) => event.step !== record.step);
}

/** @param {string} cursor */
async function loadStory(cursor) {
  const {story_run: run, story_step: step, story_request: request} = view;
  try {
    const page = await get('events', {run: exactly(run), step, limit: PAGE, cursor, tensors: 'preview'});
    // Other requests have stories of their own, though they share a batch or a graph's step.
    /** @type {LogEvent[]} */
    const events = page.events.filter((/** @type {LogEvent} */ event) =>
      !request || !event.request_id || [event.request_id, ...event.batched_with || []].includes(request));
    const record = events.find((event) => request && event.kind === 'request');
    if (record) events.splice(events.indexOf(record), 0, ...await loadSummaries(record));
    if (run !== view.story_run || step !== view.story_step || request !== view.story_request) return;
    if (!cursor) body.replaceChildren();
    body.append(...events.map(makeEntry));
    if (page.next) {
      const more = make('button', {onclick: () => {
        more.remove();
        loadStory(page.next);
      }}, 'Load more');
      body.append(more);
    } else if (body.children.length === 0) {
      body.append(make('p', {className: 'empty'}, 'The log has nothing for this step.'));
    }
  } catch (error) {
    body.replaceChildren(make('p', {className: 'empty bad'}, messageOf(error)));
  }
}

export function showStory() {
  const wasOpen = !panel.hidden;
  panel.hidden = !view.story_run || !view.story_step;
  if (panel.hidden) {
    if (wasOpen && opener instanceof HTMLElement) opener.focus();
    return;
  }
  const step = `${view.story_run}, step ${formatCount(Number(view.story_step))}`;
  byId('story-title').textContent = view.story_request ? `Request ${view.story_request} (${step})` : step;
  if (!wasOpen) {
    opener = document.activeElement;
    body.replaceChildren();
    panel.focus();
  }
  loadStory('');
}

export const closeStory = () => setView({story_run: '', story_step: '', story_request: ''});

byId('story-close').onclick = closeStory;
byId('story-previous').onclick = () => openStory(view.story_run, Number(view.story_step) - 1);
byId('story-next').onclick = () => openStory(view.story_run, Number(view.story_step) + 1);
