// The server's events. After a break, the stream goes on from the last event that it had.

import {Refusal, messageOf, open, rest} from './api.js';
import {redraw} from './render.js';

// The server says something every two seconds. EventSource would hide that, so this uses fetch().
const SILENCE_MILLISECONDS = 6000;
const RETRY_MILLISECONDS = 700;

/**
 * @typedef {import('./api.js').Query} Query
 * @typedef {{onReset: () => void,
 *   onUpdate: (update: import('./api.js').Update, isFiltered: boolean) => void}} Listener
 */

export const link = {isUp: false, isLoading: true, problem: ''};

let cursor = '';

/**
 * Yields the fields of each event.
 * @param {Response} reply
 * @param {() => void} onBytes
 */
async function* readEvents(reply, onBytes) {
  const reader = /** @type {ReadableStream} */ (reply.body).pipeThrough(new window.TextDecoderStream()).getReader();
  for (let text = '', chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    onBytes();
    const events = (text + chunk.value).split('\n\n');
    text = String(events.pop());
    for (const event of events.filter(each => each.includes('\ndata: '))) {
      yield Object.fromEntries(event.split('\n').map(line => line.split(/: (.*)/s)));
    }
  }
}

/**
 * Returns or throws when the connection has ended.
 * @param {Query | undefined} query
 * @param {Listener} listener
 * @param {AbortSignal} signal
 */
async function listen(query, listener, signal) {
  const aborter = new AbortController();
  const abort = () => aborter.abort();
  signal.addEventListener('abort', abort);
  let watchdog = 0;
  const onBytes = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(abort, SILENCE_MILLISECONDS);
  };
  try {
    onBytes();
    const reply = await open('stream', {...(query || {limit: 0, kind: 'graph'}), cursor}, aborter.signal);
    for await (const {id, event, data} of readEvents(reply, onBytes)) {
      if (signal.aborted) return;
      cursor = id;
      Object.assign(link, {isUp: true, problem: ''});
      link.isLoading = event === 'reset' && JSON.parse(data).loading;
      if (event === 'reset') listener.onReset();
      else listener.onUpdate(JSON.parse(data), Boolean(query));
      redraw();
    }
  } catch (error) {
    throw aborter.signal.aborted ? new Error('The server does not answer.') : error;
  } finally {
    clearTimeout(watchdog);
    signal.removeEventListener('abort', abort);
  }
}

/**
 * Listens until `signal` ends that.
 * @param {Query | undefined} query Nothing, for the tags alone.
 * @param {Listener} listener
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export async function follow(query, listener, signal) {
  while (!signal.aborted) {
    const error = await listen(query, listener, signal).catch(thrown => thrown);
    if (signal.aborted) return;
    // A filter that the server refuses must not stop the charts. The log's own query says why.
    if (error instanceof Refusal && query) return follow(undefined, listener, signal);
    Object.assign(link, {isUp: false, problem: error ? messageOf(error) : ''});
    redraw();
    await rest(RETRY_MILLISECONDS);
  }
}
