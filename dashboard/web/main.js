// Joins the view, the server's events and the parts of the page.

import {Stream, get, messageOf} from './api.js';
import {learn, loadCatalog, showRuns, tags} from './catalog.js';
import {resetZoom} from './chart.js';
import {byId, inputById, paced} from './dom.js';
import {formatBytes} from './format.js';
import {KINDS_OF_TAB, noteChanges, refreshCards, showCards} from './gallery.js';
import {REQUEST_FILTERS, extendLog, logQuery, reloadLog, showLogControls, togglePause} from './log.js';
import {refreshOverview} from './overview.js';
import {closeStory, showStory} from './story.js';
import {bind, linkTo, setView, view, watch} from './view.js';

const MESSAGE_KINDS = ['print', 'assert', 'numerics', 'request', 'text', 'other', 'change'];
const TABS = [...document.querySelectorAll('nav a')].map(link => /** @type {HTMLAnchorElement} */ (link));

let isLinked = false;
let isLoading = true;
let hasLog = false;
let streamQuery = '';

function showProblem(text = '') {
  byId('banner').textContent = text;
  byId('banner').hidden = !text;
}

function showLink(progress = '') {
  byId('link').textContent = !isLinked ? 'reconnecting' : (isLoading ? `reading ${progress}` : 'live');
  byId('link').className = isLinked && !isLoading ? 'live' : '';
}

function showLayout() {
  for (const link of TABS) {
    link.href = linkTo({tab: link.dataset.tab});
    link.ariaCurrent = link.dataset.tab === view.tab ? 'page' : null;
  }
  const hasMessages = [...tags.values()].some(runs =>
    [...runs.values()].some(({kind}) => MESSAGE_KINDS.includes(kind)));
  const wasLogHidden = byId('log').hidden;
  byId('gallery').hidden = !(view.tab in KINDS_OF_TAB);
  byId('chart-controls').hidden = view.tab !== 'scalars';
  byId('overview').hidden = view.tab !== 'overview';
  byId('log').hidden = view.tab !== 'log' && !(view.tab === 'scalars' && hasMessages);
  byId('log').classList.toggle('docked', view.tab !== 'log');
  if (wasLogHidden) byId('log-scroller').scrollTop = byId('log-scroller').scrollHeight;
  byId('unzoom').hidden = !view.from;
  byId('smoothing-value').textContent = view.smoothing;
}

function showCatalog() {
  showLayout();
  showRuns();
  showCards();
  if (view.tab === 'overview') refreshOverview();
  if (JSON.stringify(logQuery()) !== streamQuery) followLog();
}

const checkStatus = paced(async () => {
  try {
    const {path, error, read_bytes: read, listed_bytes: listed} = await get('status');
    byId('path').textContent = path;
    document.title = `${path} · graphtap`;
    showProblem(error && `The log cannot be read: ${error}`);
    showLink(`${formatBytes(read)} of ${formatBytes(Math.max(read, listed))}`);
  } catch (error) {
    showProblem(`${messageOf(error)} The page will go on by itself once it answers.`);
  }
});

const reloadCatalog = paced(async () => {
  try {
    await loadCatalog();
    showCatalog();
    if (!hasLog) reloadLog();
    hasLog = !isLoading;
  } catch (error) {
    showProblem(messageOf(error));
  }
});

const stream = new Stream({
  onReset(isStillLoading) {
    isLoading = isStillLoading;
    hasLog = hasLog && Boolean(view.paused);
    showLink();
    if (!isLoading) reloadCatalog();
  },
  onUpdate(update) {
    const isAnyNew = learn(update.tags);
    if (update.tags_are_missing) reloadCatalog();
    if (isAnyNew) showCatalog();
    extendLog(update);
    noteChanges(update.tags);
  },
  onLink(isUp) {
    isLinked = isUp;
    showLink();
    checkStatus();
  },
});

let typing = 0;

/** Follows the log's filter, once the user has stopped typing. */
function followLog() {
  streamQuery = JSON.stringify(logQuery());
  clearTimeout(typing);
  typing = setTimeout(async () => {
    await reloadLog();
    // A filter that the server refuses, as the log now says, must not stop the charts.
    const isRefused = byId('log-note').querySelector('.bad') !== null;
    stream.open(isRefused ? {limit: 0, kind: 'graph'} : logQuery());
  }, 150);
}

/** @param {string | null} theme */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme ||
    (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');
  refreshCards();
}

setTheme(localStorage.getItem('theme'));
matchMedia('(prefers-color-scheme: dark)').onchange = () => setTheme(localStorage.getItem('theme'));
byId('theme').onclick = () => {
  localStorage.setItem('theme', document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark');
  setTheme(localStorage.getItem('theme'));
};

bind(inputById('run-filter'), 'runs');
bind(inputById('tag-filter'), 'tags');
bind(inputById('smoothing'), 'smoothing');
bind(inputById('log-scale'), 'scale', 'log');
bind(inputById('grep'), 'grep');
for (const name of REQUEST_FILTERS) bind(inputById(name), name);
bind(inputById('failures'), 'failures', 'only');
const axis = inputById('axis');
const showAxis = () => (axis.value = view.axis);
axis.onchange = () => setView({axis: axis.value, from: '', to: ''});
byId('unzoom').onclick = resetZoom;

watch(/** @type {any} */ (Object.keys(view)), showLayout);
watch(['axis'], showAxis);
watch(['tab', 'tags', 'wide', 'runs', 'only', 'hide'], showCatalog);
watch(['axis', 'from', 'to', 'scale', 'smoothing', 'shown'], refreshCards);
watch(['grep', ...REQUEST_FILTERS, 'failures', 'mute'], followLog);
watch(['mute', 'paused'], showLogControls);
watch(['paused'], () => view.paused || reloadLog());
watch(['story_run', 'story_step', 'story_request'], showStory);

addEventListener('keydown', event => {
  if (event.key === 'Escape' && view.story_run) closeStory();
  const isTyping = event.target instanceof HTMLInputElement && ['search', 'number'].includes(event.target.type);
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === 'p') togglePause();
  if (event.key !== '/') return;
  event.preventDefault();
  byId(view.tab === 'log' ? 'grep' : (view.tab === 'overview' ? 'run-filter' : 'tag-filter')).focus();
});

// A browser has six connections to a server, so a page that is out of sight gives up its own.
document.addEventListener('visibilitychange', () => (document.hidden ? stream.close() : stream.open(logQuery())));

let ticks = 0;
setInterval(() => {
  if (document.hidden) return;
  if (view.tab === 'overview') refreshOverview();
  if (isLoading || ++ticks % 5 === 0 || !byId('banner').hidden) checkStatus();
  if (isLoading && isLinked) reloadCatalog();
}, 1000);

showAxis();
showLayout();
showLogControls();
showStory();
streamQuery = JSON.stringify(logQuery());
if (view.grep || REQUEST_FILTERS.some(name => view[name])) followLog();
else stream.open(logQuery());
