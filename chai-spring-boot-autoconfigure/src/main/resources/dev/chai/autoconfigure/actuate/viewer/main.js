// Routes, requests and keys. The fragment holds the whole state: "#run=ID", or the list's filters.

const REFRESH_MS = 2000;
const REQUEST_TIMEOUT_MS = 10_000;
const FILTERS = ['agent', 'status', 'conversation', 'limit'];
const { endpoint } = document.body.dataset;
const [view, problem, filters, live, runId, home] =
  ['view', 'problem', 'filters', 'live', 'run-id', 'home'].map(id => document.getElementById(id));

let timer, drawn, turn = 0;

const route = () => new URLSearchParams(location.hash.slice(1));
const urlOf = run => `${endpoint}/${encodeURIComponent(run)}`;
const queryOf = values => new URLSearchParams([...values].filter(([name, value]) => value && FILTERS.includes(name)));

/** The body's text, or null for a 404. */
async function request(url, { method, headers } = {}) {
  const response = await fetch(new URL(url, location.origin + location.pathname), {
    method, headers: { Accept: 'application/json', ...headers },
    cache: 'no-store', redirect: 'manual', signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
  if (response.status === 404) return null;
  if (response.type === 'opaqueredirect' || response.status === 401) throw new Error('reload the page to sign in');
  if (response.status === 400) throw new Error('it does not accept these filters');
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.text();
}

function report(text) {
  problem.hidden = !text;
  if (problem.textContent !== text) problem.textContent = text;
}

async function load() {
  const mine = ++turn;
  const run = route().get('run');
  const query = queryOf(route());
  clearTimeout(timer);
  try {
    const text = await request(run ? urlOf(run) : `${endpoint}?${query}`);
    if (mine !== turn) return;
    if (text === null && !run) throw new Error('HTTP 404');
    // Drawing again would take away the text that somebody is copying.
    const copying = drawn !== undefined && !getSelection().isCollapsed && view.contains(getSelection().anchorNode);
    if (text !== drawn && !copying) {
      const json = JSON.parse(text);
      if (!run) json.agents.forEach(agent => offer(filters.elements.agent, agent.name));
      draw(!run ? listView(json, String(query) !== '') : json ? runView(json, () => cancel(run)) : unknownRun(run));
      drawn = text;
    }
    report('');
  } catch (error) {
    if (mine !== turn) return;
    if (drawn === undefined) draw();
    report(`Cannot read the chai endpoint: ${error.message}.${drawn ? ' What is shown may be out of date.' : ''}`);
  }
  refreshLater();
}

function refreshLater() {
  timer = setTimeout(() => document.hidden || (!live.checked && !filters.hidden) ? refreshLater() : load(), REFRESH_MS);
}

const unknownRun = run => finding('warn', ['Run ', code(run), ' is not known here'],
  'It may have run on another instance or before a restart, or newer runs have pushed it out (chai.traces.capacity).');

/** Replaces the view, keeping what is open and what has the focus. */
function draw(...content) {
  const keyOf = element => element.getAttribute('href') ?? element.closest('[data-key]')?.dataset.key;
  const open = new Set([...view.querySelectorAll('details[open]')].map(keyOf));
  const focus = view.contains(document.activeElement) && keyOf(document.activeElement);
  view.replaceChildren(h('div', null, content));
  view.querySelectorAll('details').forEach(details => details.open = open.has(keyOf(details)));
  if (focus) stops('a, summary, button').find(element => keyOf(element) === focus)?.focus({ preventScroll: true });
}

const stops = selector => [...view.querySelectorAll(selector)];

function offer(select, value) {
  if (![...select.options].some(option => option.value === value)) select.add(new Option(value));
}

async function cancel(run) {
  if (!confirm(`Cancel run ${run}?`)) return;
  const token = document.cookie.match(/(?:^|; )XSRF-TOKEN=([^;]*)/)?.[1];
  try {
    const headers = token && { 'X-XSRF-TOKEN': decodeURIComponent(token) };
    if (await request(urlOf(run), { method: 'DELETE', headers }) === null) throw new Error('it is not running on this instance');
  } catch (error) {
    alert(`The run was not cancelled: ${error.message}.`);
  }
  load();
}

function navigate() {
  const run = route().get('run');
  document.title = run ? `Chai run ${run}` : 'Chai runs';
  filters.hidden = Boolean(run);
  if (!run) home.href = `#${queryOf(route())}`;
  for (const name of FILTERS) {
    const control = filters.elements[name], value = route().get(name) ?? '';
    if (control.options) offer(control, value);
    control.value = value;
  }
  if (!filters.contains(document.activeElement)) view.focus({ preventScroll: true });
  drawn = undefined;
  draw(h('p.empty', null, 'Loading…'));
  load();
}

/** Takes a bare id, or a log line or link that has one. A line can also hold a trace id, which looks the same. */
function open(text) {
  const run = (text.match(/run\W?(?:id)?\W*([0-9a-f]{32})/i) ?? text.match(/([0-9a-f]{32})/i))?.[1].toLowerCase() ?? text.trim();
  runId.value = '';
  if (run) location.hash = new URLSearchParams({ run });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches('input, select')) {
    if (event.key === 'Escape') view.focus();
  } else if (event.key === '/') {
    event.preventDefault();
    runId.focus();
  } else if (event.key === 'Escape') {
    home.click();
  } else if (event.key === 'j' || event.key === 'k') {
    const rows = stops('td.id a, summary.lane');
    rows[Math.max(0, rows.indexOf(document.activeElement) + (event.key === 'j' ? 1 : -1))]?.focus();
  }
}

if (endpoint) {
  addEventListener('hashchange', navigate);
  addEventListener('keydown', onKey);
  addEventListener('submit', event => event.preventDefault());
  addEventListener('paste', event => {
    if (filters.contains(event.target)) return;
    event.preventDefault();
    open(event.clipboardData.getData('text'));
  });
  runId.form.onsubmit = () => open(runId.value);
  filters.onchange = () => location.hash = queryOf(new FormData(filters));
  navigate();
} else {
  runId.form.hidden = true;
  draw(finding('bad', ['The ', code('chai'), ' endpoint is not exposed'], ['This page reads its runs from there. Add ',
    code('chai'), ' to ', code('management.endpoints.web.exposure.include'), ', and check that its access is not ', code('none'), '.']));
}
