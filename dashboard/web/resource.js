// Answers from the server, as part of the page's state.

import {Refusal, messageOf, rest} from './api.js';
import {local, redraw} from './render.js';

const RETRY_MILLISECONDS = 1500;

/** @template T */
class Resource {
  constructor() {
    /** @type {T | undefined} */
    this.data = undefined;
    this.error = '';
    this.isCurrent = false; // The data answers the latest question.
    this.question = '';
    this.version = '';
    this.isLoading = false;
    this.aborter = new AbortController();
    /** @type {(signal: AbortSignal, old: T | undefined) => Promise<T>} */
    this.load = () => Promise.reject();
  }

  /** Loads until the data is of the latest version, in at most a third of the time. */
  async catchUp() {
    const {signal} = this.aborter;
    this.isLoading = true;
    for (let loaded; loaded !== this.version; ) {
      /** @type {string} */
      const version = this.version;
      const start = performance.now();
      let pause = RETRY_MILLISECONDS;
      try {
        const data = await this.load(signal, this.data);
        if (signal.aborted) return;
        [this.data, this.error, this.isCurrent, loaded] = [data, '', true, version];
        pause = Math.min(2 * (performance.now() - start), 5000);
      } catch (error) {
        if (signal.aborted) return;
        this.error = messageOf(error);
        if (error instanceof Refusal) loaded = version;
      }
      redraw();
      await rest(pause);
      if (signal.aborted) return;
    }
    this.isLoading = false;
  }

  close() {
    this.aborter.abort();
  }
}

/**
 * Returns what is known so far, and has the page drawn again when more is. A new `question` is asked
 * at once, and no answer to an old one can arrive after it. A new `version` only refreshes the answer.
 * @template T
 * @param {string} id
 * @param {{question: unknown, version?: unknown, keepsOld?: boolean}} ask With `keepsOld`, the old
 *   answer stays until the new one has come.
 * @param {(signal: AbortSignal, old: T | undefined) => Promise<T>} load
 * @returns {{data: T | undefined, error: string, isCurrent: boolean}}
 */
export function resource(id, {question, version, keepsOld}, load) {
  /** @type {Resource<T>} */
  const kept = local(`resource ${id}`, () => new Resource());
  const [isNew, isNewer] = [kept.question !== JSON.stringify(question), kept.version !== String(version)];
  Object.assign(kept, {question: JSON.stringify(question), version: String(version), load});
  if (isNew) {
    kept.close();
    Object.assign(kept, {aborter: new AbortController(), isCurrent: false, error: '', data: keepsOld && kept.data});
  }
  if (isNew || (isNewer && !kept.isLoading)) kept.catchUp();
  return kept;
}

/**
 * A version that changes that often.
 * @param {number} seconds
 */
export const every = seconds => Math.floor(Date.now() / 1000 / seconds);
