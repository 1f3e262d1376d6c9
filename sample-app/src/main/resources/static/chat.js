const { log, ask, message, send, stop, examples, notice, signIn, signOut, account, user, clear } =
  Object.fromEntries([...document.querySelectorAll('[id]')].map(element => [element.id, element]));

/** Aborts the request in progress. The server cancels a run whose connection closes, so closing the tab does too. */
let running = null;

/** Appends an element. Text from users, models and tools only ever goes in as text. */
function add(parent, tag, className, text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/** Sends a request with Spring Security's CSRF token. */
function request(method, url, options = {}) {
  const token = document.cookie.match(/(?:^|; )XSRF-TOKEN=([^;]*)/)?.[1] ?? '';
  return fetch(url, { ...options, method, headers: { 'X-XSRF-TOKEN': token, ...options.headers } });
}

function linkTrace(reply, { runId }) {
  Object.assign(add(reply.element, 'a', 'trace', 'View trace'), { href: `actuator/chaiui#run=${runId}`, target: '_blank' });
}

const REASONS = {
  CONVERSATION_BUSY: 'the last request is still open. Decide on it, or wait for its answer',
  NOT_PENDING: 'this was already decided',
};

/** What each event does to the reply that it belongs to. Other events are ignored. */
const handlers = {
  run_started: linkTrace,
  run_resumed: linkTrace,
  model_started(reply) {
    reply.text = null;
  },
  text_delta(reply, { text }) {
    (reply.text ??= add(reply.body, 'p', 'text')).append(text);
  },
  tool_started(reply, { callId, tool }) {
    const line = add(reply.body, 'p', 'tool');
    add(line, 'code', '', tool);
    reply.tools.set(callId, add(line, 'span', 'running', 'running'));
  },
  tool_completed: (reply, { callId }) => endTool(reply, callId, 'good', 'done'),
  tool_failed: (reply, { callId, outcome }) => endTool(reply, callId, 'bad', outcome === 'denied' ? outcome : 'failed'),
  tool_timed_out: (reply, { callId }) => endTool(reply, callId, 'bad', 'timed out'),
  approval_requested(reply, { tool }) {
    add(add(reply.body, 'p', 'tool'), 'code', '', tool).after(' needs approval');
  },
  run_paused: reply => end(reply),
  run_completed: reply => end(reply),
  run_failed: (reply, { reason }) => end(reply, `No answer: ${REASONS[reason] ?? reason.toLowerCase().replaceAll('_', ' ')}.`),
  run_cancelled: reply => end(reply, 'The run was cancelled.'),
};

function endTool(reply, callId, className, textContent) {
  Object.assign(reply.tools.get(callId), { className, textContent });
  reply.tools.delete(callId);
}

function end(reply, problem) {
  if (reply.element.ariaBusy === 'false') return;
  reply.element.ariaBusy = 'false';
  for (const callId of reply.tools.keys()) endTool(reply, callId, '', 'stopped');
  if (problem) add(reply.body, 'p', 'problem', problem);
}

/** The JSON of each server-sent event. EventSource cannot POST, and its reconnects would start the run again. */
async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop();
    yield* lines.filter(line => line.startsWith('data:')).map(line => JSON.parse(line.slice(5)));
  }
}

/** Posts JSON to an endpoint that streams a run, and shows the run as a new reply. */
async function stream(url, body) {
  const element = Object.assign(add(log, 'article', 'reply'), { ariaBusy: 'true' });
  const reply = { element, body: add(element, 'div', 'body'), text: null, tools: new Map() };
  setRunning(new AbortController());
  try {
    const response = await request('POST', url, {
      headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body), signal: running.signal,
    });
    if (response.status === 404) return end(reply, 'This no longer waits for a decision.');
    if ([401, 403].includes(response.status)) return end(reply, 'You are signed out. Reload the page.');
    if (!response.ok) return end(reply, `The server answered ${response.status}.`);
    for await (const event of events(response)) {
      const following = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
      handlers[event.type]?.(reply, event);
      if (following) log.scrollTop = log.scrollHeight;
    }
    end(reply, 'The reply ended early.');
  } catch (error) {
    end(reply, running.signal.aborted ? 'Stopped.' : `The connection was lost: ${error.message}`);
  } finally {
    if (!account.hidden) await load().then(({ pending = [] }) => showApprovals(pending), showFailure);
    setRunning(null);
  }
}

/** The stored conversation, or an empty object for a guest. */
async function load() {
  const response = await request('GET', 'conversation');
  if (response.status === 401) return {};
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response.json();
}

function showFailure(error) {
  notice.textContent = `That did not work: ${error.message}.`;
}

/** Shows the arguments as they are stored. A decision names only the call, so these are what runs. */
function showApprovals(pending) {
  log.querySelectorAll('.approval').forEach(card => card.remove());
  for (const { runId, callId, tool, arguments: json } of pending) {
    const card = add(log, 'section', 'approval');
    add(card, 'b', '', `Run ${tool} with these arguments?`);
    add(card, 'pre', '', json);
    const actions = add(card, 'div', '');
    const decide = approved => () => {
      if (running) return;
      card.remove();
      add(log, 'p', 'question', `${approved ? 'Approved' : 'Denied'} ${tool} ${json}`);
      stream('conversation/decisions', { runId, callId, approved, reason: reason.value || null });
    };
    add(actions, 'button', 'approve', 'Approve').onclick = decide(true);
    add(actions, 'button', 'deny', 'Deny').onclick = decide(false);
    const reason = Object.assign(add(actions, 'input', ''), { placeholder: 'Reason for a denial', ariaLabel: 'Reason for a denial' });
  }
}

function showConversation({ customer, lines = [], pending = [] }) {
  signIn.hidden = Boolean(customer);
  account.hidden = !customer;
  user.textContent = customer ?? '';
  notice.textContent = customer ? '' : 'You are a guest. Sign in for a conversation that is remembered, and for refunds.';
  for (const { role, text, tools } of lines) {
    if (role === 'USER') {
      add(log, 'p', 'question', text);
    } else {
      const body = add(add(log, 'article', 'reply'), 'div', 'body');
      if (text) add(body, 'p', 'text', text);
      tools.forEach(tool => add(add(body, 'p', 'tool'), 'code', '', tool));
    }
  }
  showApprovals(pending);
  document.querySelector('footer').inert = false;
  setRunning(null);
}

/** Makes a change to the session or the conversation, and starts the page afresh. */
function change(method, url, body) {
  request(method, url, { body }).then(response => {
    if (response.ok) return location.reload();
    throw new Error(url === 'login' && response.status === 401 ? 'wrong password' : `the server answered ${response.status}`);
  }).catch(showFailure);
}

function setRunning(controller) {
  running = controller;
  send.hidden = examples.inert = running !== null;
  stop.hidden = running === null;
  log.scrollTop = log.scrollHeight;
  message.focus();
}

function say(text) {
  add(log, 'p', 'question', text);
  stream(account.hidden ? 'chat/stream' : 'conversation/messages', { message: text });
}

ask.onsubmit = event => {
  event.preventDefault();
  if (running || !message.value.trim()) return;
  say(message.value);
  message.value = '';
};
stop.onclick = () => running?.abort();
examples.querySelectorAll('button').forEach(button => button.onclick = () => say(button.textContent));
signIn.onsubmit = event => {
  event.preventDefault();
  change('POST', 'login', new URLSearchParams(new FormData(signIn)));
};
signOut.onclick = () => change('POST', 'logout');
clear.onclick = () => change('DELETE', 'conversation');
load().then(showConversation, showFailure);
