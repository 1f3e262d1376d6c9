// Turns a trace's entries into rows of timed segments, and times into positions. Nothing here touches the page.

const ENDINGS = ['run_completed', 'run_failed', 'run_cancelled'];

/** Each entry lands in exactly one row. The first row is the run itself. */
function rowsOf(run) {
  const rows = [];
  const tools = new Map();
  const add = (kind, label, start, more) => {
    rows.push({ kind, label, start, entries: [], segments: [], ...more });
    return rows.at(-1);
  };
  const whole = add('run', run.agent, 0);
  let attempt, pause;

  for (const entry of run.entries) {
    const { type, atMs: at, step } = entry;
    const call = `${step} ${entry.callId}`;
    let row;
    if (type === 'run_started' || ENDINGS.includes(type)) {
      row = whole;
      if (type !== 'run_started') close(row, entry);
    } else if (type === 'model_started') {
      row = attempt = add('model', entry.model, at, { step, number: 1 });
    } else if (attempt && type === 'model_retried') {
      row = close(attempt, entry);
      attempt = add('model', row.label, at + entry.backoffMs, { step, number: row.number + 1, previous: row });
    } else if (attempt && (type === 'model_completed' || type === 'model_failed')) {
      // A deadline can fire during a backoff, before the next attempt starts.
      row = type === 'model_failed' && at < attempt.start ? attempt.previous : attempt;
      if (row === attempt) close(row, entry);
      else row.cutAt = at;
      attempt = null;
    } else if (type === 'tool_started') {
      tools.set(call, row = add('tool', entry.tool, at, { step, callId: entry.callId }));
    } else if (tools.has(call) && ['tool_completed', 'tool_failed', 'tool_timed_out'].includes(type)) {
      row = close(tools.get(call), entry);
    } else if (tools.has(call) && type === 'tool_finished_late') {
      (row = tools.get(call)).late = entry;
    } else if (type === 'run_paused') {
      row = pause = add('pause', 'Paused', at);
    } else if (type === 'run_resumed') {
      // A run that paused on another instance, or before a restart, has no earlier entries here.
      row = close(pause ?? add('pause', 'Earlier, not traced here', 0), entry);
      pause = null;
    } else if (type === 'guardrail_checked') {
      row = close(add('guardrail', entry.guardrail, Math.max(0, at - (entry.runMs ?? 0))), entry);
    } else {
      row = close(add('event', type, at ?? 0, { step }), entry);
    }
    row.entries.push(entry);
    if (entry.limit) row.fired = entry;
    row.childRunId ??= entry.childRunId;
  }

  whole.end ??= Math.max(run.durationMs ?? 0, run.entries.at(-1)?.atMs ?? 0);
  for (const row of rows) {
    row.end ??= whole.end;
    // Providers reuse call ids, and only a call that the run gave up on can be stuck.
    row.stuck = row.kind === 'tool' && !row.late && (!row.last || row.last.type === 'tool_timed_out')
      && run.abandonedTools?.find(tool => tool.callId === row.callId && tool.tool === row.label);
    row.segments = segmentsOf(row, whole.end);
  }
  return rows.filter(row => row.entries.length > 0 || (row.start <= whole.end && row.previous?.cutAt == null));
}

const close = (row, entry) => Object.assign(row, { end: entry.atMs ?? row.start, last: entry });

function segmentsOf({ kind, start, end, last, late, stuck, cutAt }, runEnd) {
  const failed = /_(failed|retried|timed_out)$/.test(last?.type) || /^reject/i.test(last?.verdict);
  const lead = last?.firstTokenMs ?? (last ?? late)?.queueMs ?? 0;
  const split = Math.min(start + lead, end);
  return [
    lead > 0 && { kind: kind === 'tool' ? 'queue' : 'wait', from: start, to: split },
    { kind: failed ? 'error' : kind, from: split, to: kind === 'pause' && !last ? Infinity : end },
    last?.backoffMs > 0 && { kind: 'backoff', from: end, to: Math.min(end + last.backoffMs, cutAt ?? runEnd) },
    (late || stuck) && { kind: 'abandoned', from: end, to: late?.atMs ?? Infinity },
  ].filter(Boolean);
}

/** The length of the union of segments, since tools overlap. */
function covered(segments) {
  let total = 0, reached = 0;
  for (const { from, to } of [...segments].sort((a, b) => a.from - b.from)) {
    total += Math.max(0, to - Math.max(from, reached));
    reached = Math.max(reached, to);
  }
  return total;
}

/** Positions from 0 to 1. A pause takes a fixed width, and what outlives the run at most a margin. */
function scaleOf(rows) {
  const pauses = rows.filter(row => row.kind === 'pause');
  const active = Math.max(1, pauses.reduce((rest, pause) => rest - (pause.end - pause.start), rows[0].end));
  const gap = active * 0.2 / Math.max(1, pauses.length);
  const outlives = rows.some(row => row.segments.some(segment => segment.to > rows[0].end));
  const width = active * (outlives ? 1.12 : 1) + gap * pauses.length;

  const position = time => Math.min(1, pauses.reduce((x, { start, end }) => time <= start ? x
    : x - (Math.min(time, end) - start) + gap * Math.min(1, (time - start) / (end - start)), time) / width);
  const wallTime = time => pauses.reduce((t, { start, end }) => t > start ? t + end - start : t, time);

  const magnitude = 10 ** Math.floor(Math.log10(active / 4));
  const interval = [1, 2, 5, 10].map(n => n * magnitude).find(n => active / n <= 5);
  const ticks = Array.from({ length: Math.floor(active / interval) + 1 }, (_, i) => i * interval)
    .map(time => ({ time, at: position(wallTime(time)) })).filter(tick => tick.at < 0.92);
  return { position, ticks, compressed: pauses.length > 0 };
}

