-- A run that paused and was resumed, with a tool that returned late, in stored format 1.
insert into chai_trace (run_id, resume_no, agent, conversation_id, status, started_at, stored_at, summary, entries) values
('old', 0, 'agent', 'c', 'paused', 1000, 1020,
 '{"version":1,"data":{"runId":"old","agent":"agent","status":"PAUSED","startedAt":"1970-01-01T00:00:01Z","durationMs":20,"model":"fake:m","steps":1,"toolCalls":1,"toolTimeouts":1,"usage":{"inputTokens":10,"outputTokens":5},"conversationId":"c","parentRunId":"parent","traceId":"trace","resumes":0}}',
 '{"version":1,"data":{"entries":[{"type":"run_started","atMs":0,"input":"NUL \u0000 and \uD83D\uDE42"},{"type":"run_paused","atMs":20}]}}'),
('old', 1, 'agent', 'c', 'failed', 1000, 1090,
 '{"version":1,"data":{"runId":"old","agent":"agent","status":"FAILED","startedAt":"1970-01-01T00:00:01Z","durationMs":90,"steps":2,"toolCalls":1,"toolTimeouts":0,"usage":{"inputTokens":30,"outputTokens":6,"cacheReadTokens":3,"cacheWriteTokens":2,"reasoningTokens":1},"reason":"RUN_TIMEOUT","conversationId":"c","parentRunId":"parent","resumes":1}}',
 '{"version":1,"data":{"entries":[{"type":"run_resumed","atMs":50},{"type":"run_failed","atMs":90}]}}');
insert into chai_late_entry (run_id, entry_id, stored_at, body) values
('old', 'e', 1030, '{"version":1,"data":{"entries":[{"type":"tool_finished_late","atMs":30}]}}');
