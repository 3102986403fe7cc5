// The newest records that pass one filter, with no holes. The stream starts first and a query follows,
// so each record comes by one or both, and the two are merged by position.

import {Refusal, get, messageOf, rest} from './api.js';
import {redraw} from './render.js';

/** @typedef {import('./api.js').LogEvent} LogEvent */

export const PAGE = 100;
const MAX_LIVE_ROWS = 400;
const MAX_ROWS = 5000;
const RETRY_MILLISECONDS = 700;

/**
 * Orders two cursors as the server does. They have a time, a file and two offsets.
 * @param {string} a
 * @param {string} b
 */
function compare(a, b) {
  const [x, y] = [a, b].map(cursor => cursor.split('.'));
  const fileOf = (/** @type {string[]} */ parts) => atob(parts[1].replace(/-/g, '+').replace(/_/g, '/'));
  return (
    Number(x[0]) - Number(y[0]) ||
    (x[1] !== y[1] && (fileOf(x) < fileOf(y) ? -1 : 1)) ||
    Number(x[2]) - Number(y[2]) ||
    Number(x[3]) - Number(y[3])
  );
}

export class Feed {
  /** @param {import('./api.js').Query} query */
  constructor(query) {
    this.query = query;
    /** @type {LogEvent[]} The oldest first. */
    this.events = [];
    /** @type {LogEvent[]} What the stream has brought that is not shown yet. */
    this.waiting = [];
    this.older = ''; // The cursor before which nothing has been loaded, if there is more.
    this.error = '';
    this.hasLoaded = false;
    this.hasHole = true; // Between `events` and `waiting`, so only a query can go on.
    this.isBusy = false;
    this.wantsOlder = false;
    this.isPaused = false;
    this.isAtEnd = true;
    this.missed = 0;
    this.aborter = new AbortController();
  }

  /** @param {LogEvent[]} added */
  merge(added) {
    const known = new Set(this.events.map(event => event.cursor));
    const fresh = added.filter(
      ({cursor}) => !known.has(cursor) && known.add(cursor) && (!this.older || compare(cursor, this.older) >= 0),
    );
    this.events = [...this.events, ...fresh].sort((a, b) => compare(a.cursor, b.cursor));
  }

  /** Shows what is waiting, or starts the query that must come first. */
  advance() {
    if (this.wantsOlder) this.loadOlder();
    if (this.isBusy || (this.isPaused && this.hasLoaded)) return;
    this.missed = 0;
    if (this.hasHole) return void this.reload();
    if (this.waiting.length === 0) return;
    this.merge(this.waiting.splice(0));
    const surplus = this.events.length - (this.isAtEnd ? MAX_LIVE_ROWS : MAX_ROWS);
    if (surplus <= 0) return;
    this.events = this.events.slice(surplus);
    this.older = this.events[0].cursor;
  }

  /**
   * @param {LogEvent[]} events
   * @param {boolean} hasGap Some records before these were left out.
   */
  add(events, hasGap) {
    this.missed += events.length;
    this.waiting.push(...events);
    if (hasGap || this.waiting.length > MAX_ROWS) [this.hasHole, this.waiting] = [true, []];
    this.advance();
  }

  /** @param {boolean} isPaused */
  setPaused(isPaused) {
    const resumes = this.isPaused && !isPaused;
    this.isPaused = isPaused;
    if (!resumes) return;
    this.isAtEnd = true;
    this.advance();
  }

  /**
   * Runs one query at a time, until it has an answer.
   * @param {string} cursor
   * @param {(page: {events: LogEvent[], next: string | null}) => void} take
   */
  async ask(cursor, take) {
    const {signal} = this.aborter;
    this.isBusy = true;
    for (let isDone = false; !isDone && !signal.aborted; ) {
      const start = performance.now();
      try {
        take(await get('events', {...this.query, order: 'newest', cursor}, signal));
        [this.error, isDone] = ['', true];
      } catch (error) {
        [this.error, isDone] = [messageOf(error), error instanceof Refusal];
      }
      redraw();
      if (!isDone || this.hasHole) await rest(isDone ? 2 * (performance.now() - start) : RETRY_MILLISECONDS);
    }
    this.isBusy = signal.aborted;
    this.advance();
    redraw();
  }

  reload() {
    [this.hasHole, this.waiting] = [false, []];
    return this.ask('', page => {
      [this.events, this.older, this.hasLoaded] = [page.events.reverse(), page.next || '', true];
    });
  }

  loadOlder() {
    this.wantsOlder = this.isBusy;
    if (this.isBusy || !this.older) return;
    this.ask(this.older, page => {
      this.older = page.next || '';
      this.merge(page.events);
      if (this.events.length > MAX_ROWS) [this.events, this.hasHole] = [this.events.slice(0, MAX_ROWS), true];
    });
  }

  close() {
    this.aborter.abort();
  }
}
