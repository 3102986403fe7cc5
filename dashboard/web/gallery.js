// The cards of the views that show tags, grouped by prefix. Only those in sight ask for data.

import {allRuns, chosenRuns, entriesOf, nameMatcher, tagsOfKind} from './catalog.js';
import {checkbox, choice, searchField} from './controls.js';
import {histogramStage} from './histogram.js';
import {mediaOf} from './media.js';
import {h} from './render.js';
import {resetZoom, scalarCard} from './scalars.js';
import {stepCard} from './steps.js';
import {tensorStage} from './tensor.js';
import {textCard} from './text.js';
import {setView, toggled, view} from './view.js';

/** @typedef {import('./render.js').Markup} Markup */

const MAX_CARDS = 300;

/** @type {Record<string, string[]>} */
export const KINDS_OF_TAB = {
  scalars: ['scalar'],
  runs: ['scalar'],
  histograms: ['histogram'],
  media: ['image', 'audio'],
  text: ['text'],
  tensors: ['tensor'],
};

/** @type {(tag: string, runs: string[], kinds: string[]) => (() => Markup)[]} */
function cardsOf(tag, runs, kinds) {
  const isPinned = view.pin.includes(tag);
  const pin = h(
    'button',
    {className: 'pin', onclick: () => setView({pin: toggled(view.pin, tag)})},
    isPinned ? 'Unpin' : 'Pin',
  );
  if (kinds.includes('scalar')) {
    return runs.some(run => entriesOf(tag, [run], kinds).length > 0) ? [() => scalarCard(tag, runs, pin)] : [];
  }
  const stage =
    {histograms: histogramStage, tensors: tensorStage}[view.tab] ||
    ((/** @type {import('./steps.js').Stage} */ {event}) => mediaOf(event));
  return entriesOf(tag, runs, kinds).map(
    entry => () => (entry.kind === 'text' ? textCard(entry, pin) : stepCard(entry, stage, pin)),
  );
}

/** The pinned tags come first, and then those with no prefix. */
function listGroups() {
  const [kinds, runs, matches] = [KINDS_OF_TAB[view.tab], chosenRuns(), nameMatcher(view.tags)];
  /** @type {Map<string, (() => Markup)[]>} */
  const groups = new Map([
    ['Pinned', []],
    ['', []],
  ]);
  for (const tag of tagsOfKind(...kinds).filter(each => view.pin.includes(each) || matches(each))) {
    const name = view.pin.includes(tag) ? 'Pinned' : tag.slice(0, tag.indexOf('/', 1) + 1);
    if (!groups.has(name)) groups.set(name, []);
    /** @type {(() => Markup)[]} */ (groups.get(name)).push(...cardsOf(tag, runs, kinds));
  }
  return [...groups].filter(([, cards]) => cards.length > 0);
}

function explainEmptiness() {
  if (allRuns.length === 0) {
    return 'Nothing has been recorded here yet.\nCharts appear as soon as a file with "tfevents" in its name does.';
  }
  return tagsOfKind(...KINDS_OF_TAB[view.tab]).length > 0
    ? 'Nothing matches. Clear the filter on tags, or choose more runs.'
    : `No run has any ${{media: 'images or sounds', runs: 'scalars'}[view.tab] || view.tab} yet.\n` +
        'A job records the tensors in its "fetch" list, and the summaries of its graph.';
}

const chartControls = () => [
  h(
    'label',
    {},
    'Smoothing',
    h('input', {
      id: 'smoothing',
      type: 'range',
      min: 0,
      max: 0.99,
      step: 0.01,
      value: view.smoothing,
      oninput: (/** @type {any} */ event) => setView({smoothing: event.target.value}, 'smoothing'),
    }),
    h('output', {}, view.smoothing),
  ),
  choice(
    'axis',
    'Axis',
    [
      ['step', 'Step'],
      ['time', 'Time'],
    ],
    {from: '', to: ''},
  ),
  checkbox('log-scale', 'Log scale', view.scale === 'log', () =>
    setView({scale: view.scale === 'log' ? 'linear' : 'log', y: []}),
  ),
];

export function galleryView() {
  const groups = listGroups();
  let [room, hidden] = [MAX_CARDS, 0];
  const sections = groups.map(([name, cards]) => {
    const isOpen = !view.closed.includes(name);
    const shown = isOpen ? cards.slice(0, room) : [];
    [room, hidden] = [room - shown.length, hidden + (isOpen ? cards.length - shown.length : 0)];
    return (
      (!isOpen || shown.length > 0) &&
      h(
        'section',
        {key: `group ${name}`},
        name &&
          h(
            'h2',
            {},
            h(
              'button',
              {
                'className': 'group',
                'aria-expanded': String(isOpen),
                'onclick': () => setView({closed: toggled(view.closed, name)}),
              },
              name,
              h('span', {className: 'note'}, String(cards.length)),
            ),
          ),
        h(
          'div',
          {className: 'cards'},
          shown.map(card => card()),
        ),
      )
    );
  });
  const count = MAX_CARDS - room;
  return h(
    'section',
    {'id': 'gallery', 'aria-label': 'Charts'},
    h(
      'div',
      {className: 'bar'},
      searchField('tag-filter', 'tags', 'Filter tags'),
      KINDS_OF_TAB[view.tab].includes('scalar') && chartControls(),
      (view.from || view.x.length + view.y.length > 0) && h('button', {id: 'unzoom', onclick: resetZoom}, 'Reset zoom'),
    ),
    h(
      'div',
      {id: 'scroller', className: count < 3 && view.tab === 'scalars' ? 'few' : ''},
      sections,
      h(
        'p',
        {id: 'cards-note', className: 'empty'},
        groups.length === 0 && explainEmptiness(),
        hidden > 0 && `And ${hidden} more. Filter the tags, or close a group, to see them.`,
      ),
    ),
  );
}
