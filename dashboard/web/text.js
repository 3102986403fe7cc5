// Text summaries. TensorBoard shows them as Markdown, and so does this, but with no links or HTML.

import {exactly, getEvents} from './api.js';
import {colorOf, swatch, versionOf} from './catalog.js';
import {bad, cardTitle, sight} from './controls.js';
import {formatBytes, formatCount, formatTime} from './format.js';
import {h, local, update} from './render.js';
import {resource} from './resource.js';

const PAGE = 5;

/** @param {string} text */
const inline = text =>
  text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*|(?<![\w*])\*[^*\s][^*\n]*\*(?![\w*]))/).map((part, i) => {
    if (i % 2 === 0) return part;
    return part.startsWith('**')
      ? h('b', {}, part.slice(2, -2))
      : h(part[0] === '`' ? 'code' : 'i', {}, part.slice(1, -1));
  });

/** @param {string} text A block, which has no empty line. */
function block(text) {
  const lines = text.split('\n');
  if (/^#{1,6} /.test(text)) {
    return [
      h('h4', {}, inline(lines[0].replace(/^#+ /, ''))),
      lines.length > 1 && h('p', {}, inline(lines.slice(1).join('\n'))),
    ];
  }
  if (lines.every(line => /^( {4}|\t)/.test(line))) return h('pre', {}, text);
  if (lines.every(line => /^[-*+] /.test(line)))
    return h(
      'ul',
      {},
      lines.map(line => h('li', {}, inline(line.slice(2)))),
    );
  if (lines.length < 2 || !lines[0].includes('|') || !/^[ |:-]+$/.test(lines[1])) return h('p', {}, inline(text));
  return h(
    'table',
    {},
    lines.map(
      (line, i) =>
        i !== 1 &&
        h(
          'tr',
          {},
          line
            .trim()
            .replace(/^\||\|$/g, '')
            .split('|')
            .map(cell => h(i === 0 ? 'th' : 'td', {}, inline(cell.trim()))),
        ),
    ),
  );
}

/** @param {string} text */
const markdown = text =>
  text
    .replace(/\r\n/g, '\n')
    .split(/^```.*\n?/m)
    .map((part, i) =>
      i % 2 === 1
        ? h('pre', {}, part)
        : part
            .split(/\n{2,}/)
            .map(each => each.replace(/^\n|\n$/g, ''))
            .filter(Boolean)
            .map(block),
    );

/** @type {(entry: import('./api.js').Tag, pin: import('./render.js').Markup) => import('./render.js').Markup} */
export function textCard({run, tag, count}, pin) {
  const id = `text ${run}:${tag}`;
  const box = sight(id);
  const state = local(id, () => ({limit: PAGE}));
  const {data, error} = !box.isInSight
    ? {data: undefined, error: ''}
    : resource(id, {question: state.limit, version: `${versionOf()} ${count}`, keepsOld: true}, signal =>
        getEvents({run: exactly(run), tag: exactly(tag), kind: 'text', order: 'newest'}, state.limit, signal),
      );
  return h(
    'article',
    {key: id, className: 'card', after: box.after},
    cardTitle(tag, error && bad(error), pin),
    h('div', {className: 'owner', title: run}, swatch(colorOf(run)), run),
    h(
      'div',
      {className: 'texts', tabIndex: 0},
      data &&
        data.events.map(event =>
          h(
            'section',
            {key: event.cursor},
            h(
              'p',
              {className: 'note'},
              `step ${formatCount(event.step)}, ${formatTime(event.wall_time).slice(0, -4)}`,
              event.text_bytes && `, the start of ${formatBytes(event.text_bytes)}`,
            ),
            (event.texts || [event.text || '']).map(markdown),
          ),
        ),
      data && data.next && h('button', {onclick: () => update(state, {limit: 4 * state.limit})}, 'Load older'),
    ),
  );
}
