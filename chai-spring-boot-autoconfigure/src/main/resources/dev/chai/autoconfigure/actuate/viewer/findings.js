// Says in words what went wrong in a run, the gravest first.

const PLUMBING = new RegExp('^(java|javax|jdk|sun|com\\.sun|jakarta|kotlin|kotlinx|reactor|io\\.micrometer|io\\.netty'
  + '|org\\.(springframework|aspectj)|dev\\.chai\\.(agent|autoconfigure|mcp|observation|springai|tool))\\.|\\$\\$');

/**
 * Which frames are the application's. The tool's own method, or else the outermost frame that is not plumbing, tells
 * its package; drivers and clients that it calls have another.
 */
function ownFrames(stack, tool) {
  const methods = stack.map(frame => frame.split('(')[0].split('/').at(-1));
  const candidates = methods.filter(method => !PLUMBING.test(method));
  const entry = candidates.findLast(method => method.endsWith(`.${tool}`)) ?? candidates.at(-1);
  const root = entry?.split('.').slice(0, -1).slice(0, 2).join('.');
  return methods.map(method => candidates.includes(method) && method.startsWith(`${root}.`));
}

function stackOf({ stack, tool }, key) {
  const own = ownFrames(stack, tool);
  const frame = (text, i) => h(own[i] ? 'mark' : 'span', null, text.replace(/^[^(]*\//, ''));
  const frames = stack.map(frame);
  const first = own.indexOf(true);
  // A driver can put dozens of frames above the application's, so those between are left to the whole stack.
  const brief = first < 0 ? stack.slice(0, 4).map(frame) : first < 4 ? stack.slice(0, first + 1).map(frame)
    : [stack.slice(0, 2).map(frame), h('span', null, `… ${count(first - 2, 'frame')}`), frame(stack[first], first)];
  return [h('pre.stack', null, brief),
    disclosure(key, h('summary', null, `Whole stack, ${count(stack.length, 'frame')}`), h('pre.stack', null, frames))];
}

function finding(tone, title, detail, ...more) {
  return h(`div.finding.${tone}`, null, h('h2', null, title), detail ? h('p', null, detail) : null, more);
}

const quoted = entry => entry.message && h('pre', null, entry.message);
const causeOf = entry =>
  sentence([failureOf(entry), entry.errorType, entry.requestId && `request ${entry.requestId}`]);

function stuckFinding(tool, ...more) {
  return finding('bad', [code(tool.tool), ' is still stuck'],
    ['Given up at ', moment(tool.since), ', and it has not returned. ', more]);
}

function toolFinding({ label, last, late }, index) {
  if (last?.outcome === 'denied') return finding('', [code(label), last.errorType ? ' was denied access' : ' was denied, and did not run'], null, quoted(last));
  if (last?.type === 'tool_failed') return finding('warn', [code(label), ' failed'], causeOf(last), quoted(last));
  if (last?.type !== 'tool_timed_out') return null;
  const title = [code(label), ` hit the ${limitOf(last)}`];
  if (last.outcome === 'expired') return finding('warn', title, `It was queued for ${duration(last.queueMs)} and never started.`);
  return finding('warn', title,
    [`Queued ${duration(last.queueMs)}, ran ${duration(last.runMs)}. `,
      late && `It ended after ${duration(late.runMs)} (${words(late.outcome ?? 'succeeded')}). `,
      last.stack && 'At the deadline its thread was here:'],
    last.stack && stackOf(last, `stack ${index}`));
}

function findings(run, rows) {
  const ending = rows[0].last;
  const before = run.entries[run.entries.indexOf(ending) - 1];
  const ofType = type => run.entries.filter(entry => entry.type === type);
  const unfinished = rows.filter(row => !row.last && ['model', 'tool'].includes(row.kind)).map(row => row.label);
  const waiting = unfinished.length > 0 && `waiting for ${[...new Set(unfinished)].join(', ')}`;
  const retries = ofType('model_retried');
  const adjusted = new Set(run.entries.flatMap(entry => (entry.adjustments ?? []).map(text => `${entry.model}: ${text}`)));
  const decided = new Set(ofType('run_resumed').flatMap(entry => entry.decisions ?? []).map(decision => decision.callId));
  return [
    ending?.type === 'run_failed' && finding('bad',
      ending.limit ? `The run failed: it hit the ${limitOf(ending)}` : `The run failed: ${words(ending.reason)}`,
      sentence([causeOf(ending), waiting || (before?.type === 'model_failed' && before.model)]), quoted(ending)),
    ending?.type === 'run_cancelled' && finding('', 'The run was cancelled', sentence([ending.message, waiting])),
    run.status === 'running' && finding('busy', 'Still running', waiting),
    run.status === 'paused' && finding('warn', 'Paused for approval', ofType('approval_requested')
      .filter(entry => !decided.has(entry.callId))
      .map(entry => [code(entry.tool), entry.expiresAt && [' until ', moment(entry.expiresAt)], '. '])),
    (run.abandonedTools ?? []).map(tool => stuckFinding(tool)),
    rows.map(toolFinding),
    ofType('model_fallback').map(({ from, to }) => finding('warn', ['Fell back from ', code(from), ' to ', code(to)])),
    retries.length > 0 && finding('warn', `${count(retries.length, 'model attempt')} failed and ${retries.length > 1 ? 'were' : 'was'} retried`,
      [...new Set(retries.map(failureOf))].join('; ')),
    adjusted.size > 0 && finding('', 'The request was adjusted to suit the model', null, [...adjusted].map(text => h('p', null, text))),
    ending?.droppedEntries && finding('', `This trace was too large: ${ending.droppedEntries} of its entries are missing`),
  ];
}

