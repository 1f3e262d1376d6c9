const [log, ask, message, send, stop, examples] =
  ['log', 'ask', 'message', 'send', 'stop', 'examples'].map(id => document.getElementById(id));

/** Aborts the request in progress. The server cancels a run whose connection closes, so closing the tab does too. */
let running = null;

/** Appends an element. Text from users, models and tools only ever goes in as text. */
function add(parent, tag, className, text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/** What each event does to the reply that it belongs to. Other events are ignored. */
const handlers = {
  run_started(reply, { runId }) {
    Object.assign(add(reply.element, 'a', 'trace', 'View trace'), { href: `actuator/chaiui#run=${runId}`, target: '_blank' });
  },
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
  tool_failed: (reply, { callId }) => endTool(reply, callId, 'bad', 'failed'),
  tool_timed_out: (reply, { callId }) => endTool(reply, callId, 'bad', 'timed out'),
  run_completed: reply => end(reply),
  run_failed: (reply, { reason }) => end(reply, `No answer: ${reason.toLowerCase().replaceAll('_', ' ')}.`),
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
    const response = await fetch(url, {
      method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body), signal: running.signal,
    });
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
    setRunning(null);
  }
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
  stream('chat/stream', { message: text });
}

ask.onsubmit = event => {
  event.preventDefault();
  if (running || !message.value.trim()) return;
  say(message.value);
  message.value = '';
};
stop.onclick = () => running?.abort();
examples.querySelectorAll('button').forEach(button => button.onclick = () => say(button.textContent));
