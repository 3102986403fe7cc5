// The JSON API, as docs/dashboard.md describes it.

/**
 * @typedef {Record<string, string | number | string[] | undefined>} Query
 * @typedef {{dtype: string, shape: number[], preview: string}} Tensor
 * @typedef {{run: string, tag: string, kind: string, count: number, min_step: number,
 *   max_step: number, last_value?: number | string}} Tag
 * @typedef {{run: string, tag: string, kind: string, step: number, wall_time: number, cursor: string,
 *   node?: string, text?: string, text_bytes?: number, request_id?: string, source?: string,
 *   batched_with?: string[], trace_id?: string, headers?: Record<string, unknown>,
 *   trace?: string, digits?: string,
 *   failure?: boolean, tensors?: Tensor[], value?: any}} LogEvent
 * @typedef {{step: number, wall_time: number, value: number | string, count?: number,
 *   nonfinite?: number, min?: number, max?: number, digits?: string}} Point
 * @typedef {{run: string, exact: boolean, points: Point[], failures: Point[]}} Trace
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

/**
 * @param {string} route
 * @param {Query} query
 * @returns {Promise<any>}
 */
export async function get(route, query = {}) {
  const reply = await fetch(urlOf(route, query)).catch(() => {
    throw new Error('The server cannot be reached.');
  });
  const body = await reply.text().then(parse).catch(() => ({error: `The server answered ${reply.status}.`}));
  if (!reply.ok) throw new Error(body.error);
  return body;
}

/**
 * Every page of runs or tags.
 * @param {string} route
 * @returns {Promise<any[]>}
 */
export async function getAll(route) {
  const all = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await get(route, {limit: 10000, cursor});
    all.push(...page[route]);
    cursor = page.next;
  }
  return all;
}

/**
 * The pattern that matches only `name`.
 * @param {string} name
 */
export const exactly = name => name.replace(/[\\*?[]/g, '\\$&');

/** @param {unknown} error */
export const messageOf = error => (error instanceof Error ? error.message : String(error));

/** The server's events. After a break it goes on from the last one that it had. */
export class Stream {
  /**
   * @param {{onReset: (isLoading: boolean) => void, onUpdate: (update: Update) => void,
   *   onLink: (isUp: boolean) => void}} listener
   */
  constructor(listener) {
    this.listener = listener;
    this.cursor = '';
    /** @type {EventSource | undefined} */
    this.source = undefined;
    this.retry = 0;
  }

  /** @param {Query} query */
  open(query) {
    this.close();
    const source = this.source = new EventSource(urlOf('stream', {...query, cursor: this.cursor}));
    const read = (/** @type {MessageEvent} */ event) => {
      this.cursor = event.lastEventId;
      return JSON.parse(event.data);
    };
    source.addEventListener('reset', event => this.listener.onReset(read(event).loading));
    source.addEventListener('update', event => this.listener.onUpdate(read(event)));
    source.onopen = () => this.listener.onLink(true);
    source.onerror = () => {
      this.listener.onLink(false);
      // A browser tries again by itself, but not after an HTTP error.
      if (source.readyState === EventSource.CLOSED) this.retry = setTimeout(() => this.open(query), 2000);
    };
  }

  close() {
    clearTimeout(this.retry);
    if (this.source) this.source.close();
  }
}
