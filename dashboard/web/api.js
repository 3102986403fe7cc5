// The JSON API, as docs/dashboard.md describes it.

/**
 * @typedef {Record<string, string | number | string[] | undefined>} Query
 * @typedef {{dtype: string, shape: number[], preview: string, elements?: any, error?: string}} Tensor
 * @typedef {{run: string, tag: string, kind: string, count: number, min_step: number, max_step: number,
 *   min_wall_time: number, max_wall_time: number, last_value?: number | string, min_value?: number,
 *   max_value?: number}} Tag
 * @typedef {{run: string, file: string, tag: string, kind: string, step: number, wall_time: number,
 *   cursor: string, node?: string, text?: string, texts?: string[], text_bytes?: number, request_id?: string,
 *   source?: string, batched_with?: string[], trace_id?: string, headers?: Record<string, unknown>,
 *   trace?: string, digits?: string, plugin?: string, failure?: boolean, tensors?: Tensor[],
 *   value?: any}} LogEvent
 * @typedef {{step: number, wall_time: number, value: number | string, smoothed?: number | string,
 *   count?: number, nonfinite?: number, min?: number, max?: number, digits?: string}} Point
 * @typedef {{run: string, exact: boolean, points: Point[], earlier_attempts: Point[][],
 *   failures: Point[]}} Trace
 * @typedef {{events: LogEvent[], events_are_missing: boolean, tags: Tag[],
 *   tags_are_missing: boolean}} Update
 */

/**
 * Relative, so that the page also works under a proxy's prefix.
 * @param {string} route
 * @param {Query} query
 */
export function urlOf(route, query = {}) {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) {
      if (value !== undefined && value !== '') search.append(name, String(value));
    }
  }
  // fetch() refuses an address with a password in it, which the page's own may have.
  return new URL(`api/${route}?${search}`, location.origin + location.pathname).href;
}

/**
 * A JavaScript number rounds an integer beyond 2^53, so such a `value` gets its `digits` beside it.
 * @param {string} text
 */
const parse = text => JSON.parse(text.replace(/"value":(-?\d{16,})(?=[,}])/g, '$&,"digits":"$1"'));

/** The server will not answer this question, however often it is asked. */
export class Refusal extends Error {}

/**
 * Returns a reply that is not an error.
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function open(route, query, signal) {
  const reply = await fetch(urlOf(route, query), {signal}).catch(() => {
    throw new Error('The server cannot be reached.');
  });
  if (reply.ok) return reply;
  const {error} = await reply.json().catch(() => ({error: `The server answered ${reply.status}.`}));
  throw reply.status === 400 ? new Refusal(error) : new Error(error);
}

/**
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export const get = async (route, query = {}, signal) => parse(await (await open(route, query, signal)).text());

/**
 * Every page of runs, tags or events.
 * @param {string} route
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<any[]>}
 */
export async function getAll(route, query = {}, signal) {
  const all = [];
  for (let cursor = ''; cursor !== null; ) {
    const page = await get(route, {...query, limit: 10000, cursor}, signal);
    all.push(...page[route]);
    cursor = page.next;
  }
  return all;
}

/**
 * Up to `limit` events. A page may be short, so this goes on until it has them or there are no more.
 * @param {Query} query
 * @param {number} limit
 * @param {AbortSignal} [signal]
 * @returns {Promise<{events: LogEvent[], next: string | null}>}
 */
export async function getEvents(query, limit, signal) {
  const events = [];
  let next = String(query.cursor || '');
  do {
    /** @type {{events: LogEvent[], next: string}} */
    const page = await get('events', {...query, cursor: next, limit: Math.min(limit - events.length, 10000)}, signal);
    events.push(...page.events);
    next = page.next;
  } while (next !== null && events.length < limit);
  return {events, next};
}

/**
 * The pattern that matches only `name`.
 * @param {string} name
 */
export const exactly = name => name.replace(/[\\*?[]/g, '\\$&');

/** @param {unknown} error */
export const messageOf = error => (error instanceof Error ? error.message : String(error));

/** @param {number} milliseconds */
export const rest = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));
