// The whole page, as a function of the address and of what the server has said.

import {get} from './api.js';
import {followCatalog, resetCatalog, tagsOfKind, updateCatalog} from './catalog.js';
import {driftView} from './drift.js';
import {Feed} from './feed.js';
import {formatBytes} from './format.js';
import {KINDS_OF_TAB, galleryView} from './gallery.js';
import {MESSAGE_KINDS, logQuery, logView, togglePause} from './log.js';
import {pictureDialog} from './media.js';
import {overviewView} from './overview.js';
import {h, local, mount, redraw} from './render.js';
import {every, resource} from './resource.js';
import {runList, runTable} from './runs.js';
import {serviceView} from './service.js';
import {closeStory, storyView, tensorDialog} from './story.js';
import {follow, link} from './stream.js';
import {linkTo, setView, view} from './view.js';

/** A tab with kinds is offered only if the log has one of them. */
const TABS = {
  scalars: [],
  runs: [],
  histograms: ['histogram'],
  media: ['image', 'audio'],
  text: ['text'],
  tensors: ['tensor'],
  service: ['request'],
  drift: ['profile'],
  log: [],
  overview: [],
};

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
systemIsDark.onchange = redraw;
const themeOf = () => localStorage.getItem('theme') || (systemIsDark.matches ? 'dark' : 'light');

/** Each filter has a feed and a stream of its own, so a record can never reach the wrong one. */
function followLog() {
  const query = logQuery();
  const feed = local(`feed ${JSON.stringify(query)}`, () => new Feed(query));
  feed.setPaused(Boolean(view.paused));
  // A browser has six connections to a server, so a page that is out of sight gives up its own.
  if (document.hidden) return feed;
  local(`stream ${JSON.stringify(query)}`, () => {
    const aborter = new AbortController();
    follow(
      query,
      {
        onReset() {
          resetCatalog();
          feed.add([], true);
        },
        onUpdate(update, isFiltered) {
          updateCatalog(update);
          feed.add(isFiltered ? update.events : [], isFiltered && update.events_are_missing);
        },
      },
      aborter.signal,
    );
    return {close: () => aborter.abort()};
  });
  return feed;
}

/** @param {Record<string, any> | undefined} status */
function headerView(status) {
  const progress = status
    ? `${formatBytes(status.read_bytes)} of ${formatBytes(Math.max(status.read_bytes, status.listed_bytes))}`
    : '';
  const switchTheme = () => {
    localStorage.setItem('theme', themeOf() === 'dark' ? 'light' : 'dark');
    redraw();
  };
  return h(
    'header',
    {},
    h('img', {src: 'static/icon.svg', alt: '', width: 22, height: 22}),
    h('h1', {}, 'graphtap'),
    h(
      'nav',
      {'aria-label': 'Views'},
      Object.entries(TABS).map(
        ([tab, kinds]) =>
          (kinds.length === 0 || tagsOfKind(...kinds).length > 0 || tab === view.tab) &&
          h(
            'a',
            {'key': tab, 'href': linkTo({tab}), 'data-tab': tab, 'aria-current': tab === view.tab ? 'page' : undefined},
            tab[0].toUpperCase() + tab.slice(1),
          ),
      ),
    ),
    h('span', {id: 'path'}, status && status.path),
    h(
      'span',
      {id: 'link', role: 'status', className: link.isUp && !link.isLoading ? 'live' : ''},
      link.isUp ? (link.isLoading ? `reading ${progress}` : 'live') : `${status ? 're' : ''}connecting`,
    ),
    h('button', {id: 'theme', title: 'Switch between light and dark', onclick: switchTheme}, 'Theme'),
  );
}

/** @type {(feed: Feed, status?: Record<string, any>) => any} */
function tabView(feed, status) {
  if (view.tab === 'log') return logView(feed);
  if (view.tab === 'service') return serviceView();
  if (view.tab === 'drift') return driftView();
  if (!Object.keys(KINDS_OF_TAB).includes(view.tab)) return overviewView(status);
  return [
    view.tab === 'runs' && runTable(),
    galleryView(),
    view.tab === 'scalars' && tagsOfKind(...MESSAGE_KINDS).some(tag => !tag.startsWith('_hparams_/')) && logView(feed),
  ];
}

function page() {
  document.documentElement.dataset.theme = themeOf();
  const feed = followLog();
  const catalog = followCatalog();
  const version = `${link.isUp} ${every(view.tab === 'overview' || link.isLoading ? 1 : 5)}`;
  const {data: status} = resource('status', {question: '', version}, signal => get('status', {}, signal));
  if (status) document.title = `${status.path} · graphtap`;
  const problem = link.problem
    ? `${link.problem} The page will go on by itself.`
    : catalog.error || (status && status.error && `The log cannot be read: ${status.error}`);
  return h(
    'div',
    {},
    headerView(status),
    runList(),
    h('main', {}, problem && h('p', {id: 'banner', role: 'alert'}, problem), catalog.data && tabView(feed, status)),
    view.story_run && view.story_step && storyView(status ? status.path : ''),
    view.tensor && tensorDialog(),
    view.picture && pictureDialog(),
  );
}

addEventListener('keydown', event => {
  if (event.key === 'Escape' && (view.tensor || view.picture)) setView({tensor: '', picture: ''});
  else if (event.key === 'Escape' && view.story_run) closeStory();
  const {target} = event;
  const isTyping =
    target instanceof HTMLSelectElement ||
    (target instanceof HTMLInputElement && ['search', 'text'].includes(target.type));
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === 'p') togglePause();
  if (event.key !== '/') return;
  event.preventDefault();
  ['tag-filter', 'grep', 'run-filter'].flatMap(id => document.getElementById(id) || [])[0].focus();
});

document.addEventListener('visibilitychange', redraw);

let ticks = 0;
setInterval(() => {
  // While a large log is read, the stream says nothing, and the page shows what there is so far.
  if (link.isUp && link.isLoading && ++ticks % 2 === 0) resetCatalog();
  if (!document.hidden) redraw();
}, 1000);

mount(page);
