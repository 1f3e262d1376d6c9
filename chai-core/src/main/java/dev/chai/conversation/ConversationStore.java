package dev.chai.conversation;

import dev.chai.conversation.StoreExecutor.Priority;
import dev.chai.conversation.Tables.RowKey;
import dev.chai.internal.threads.Threads;
import dev.chai.model.Message;
import java.time.Duration;
import java.time.InstantSource;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Signal;

/**
 * Where agents keep conversations and paused runs, each keyed by agent and id, and where applications read them.
 * Nothing here blocks its caller, and a {@code Mono} fails with a {@link StoreException}.
 */
public final class ConversationStore implements AutoCloseable {

    /** The class-path script that creates the tables. It is safe to run again. */
    public static final String SCHEMA = "dev/chai/conversation/schema.sql";

    private static final int MAX_KEY_LENGTH = 255;
    private static final int MAX_LISTED = 10_000;

    /**
     * How a store works.
     *
     * @param timeout the deadline of each operation. For a turn that has begun, its wait in a queue that moves is left out
     * @param claimTimeout how long a conversation stays busy after its run's process has died
     * @param threads the most operations, and so database connections, at once
     */
    public record Settings(Duration timeout, Duration claimTimeout, int threads, InstantSource clock) {

        /** Operations of up to 10 s on 4 threads, and claims that outlive their holder by 30 s. */
        public static final Settings DEFAULT =
                new Settings(Duration.ofSeconds(10), Duration.ofSeconds(30), 4, InstantSource.system());

        public Settings {
            Assert.isTrue(timeout.toMillis() >= 1, "timeout must be at least 1ms");
            Assert.isTrue(claimTimeout.toMillis() >= 100, "claim-timeout must be at least 100ms");
            Assert.isTrue(threads >= 1, "threads must be at least 1");
        }
    }

    /**
     * How the store is doing, from its latest operations.
     *
     * @param problem null while it answers
     * @param refused operations so far that failed as {@code OVERLOADED}
     */
    public record Status(@Nullable String problem, int queued, long refused) {}

    private final Settings settings;
    private final StoreExecutor executor;
    private final Map<RowKey, CompletableFuture<?>> releases = new ConcurrentHashMap<>();

    private ConversationStore(Tables tables, Settings settings) {
        this.settings = settings;
        this.executor = new StoreExecutor(tables, settings.threads, settings.timeout);
    }

    /** A store on this JVM's heap. When it is full it forgets the conversations that have been idle longest. */
    public static ConversationStore inMemory(long maxBytes, Settings settings) {
        Assert.isTrue(maxBytes >= 1, "max-size must be more than zero");
        return new ConversationStore(new MemoryTables(maxBytes, settings.clock), settings);
    }

    /** A store in PostgreSQL or H2, in the tables of {@link #SCHEMA}. It needs {@code spring-jdbc}. */
    public static ConversationStore jdbc(DataSource dataSource, Settings settings) {
        return new ConversationStore(new JdbcTables(dataSource, settings.timeout), settings);
    }

    /** The messages of a conversation's latest turns, oldest first. A call that is running reads as "outcome unknown". */
    public Mono<List<Message>> messages(String agent, String conversationId, int turns) {
        Assert.isTrue(turns >= 1, "turns must be at least 1");
        RowKey key = key(agent, conversationId);
        return later(rows -> StoredHistory.read(Objects.requireNonNull(rows.latest(key, turns, length -> true))));
    }

    /** Deletes a conversation and its paused run. A run that is using it fails, and stores nothing more. */
    public Mono<Void> delete(String agent, String conversationId) {
        RowKey key = key(agent, conversationId);
        return later(rows -> {
                    rows.deleteConversation(key);
                    return true;
                })
                .then();
    }

    /** The calls that wait in an agent's paused runs, for up to {@code runs} runs, those that expire soonest first. */
    public Mono<List<PendingApproval>> pendingApprovals(String agent, int runs) {
        Assert.isTrue(runs >= 1 && runs <= MAX_LISTED, "runs must be from 1 to " + MAX_LISTED);
        return pending(requireKey("agent name", agent), null, null, runs);
    }

    /** The calls that wait in one conversation. */
    public Mono<List<PendingApproval>> pendingInConversation(String agent, String conversationId) {
        return pending(agent, key(agent, conversationId).id(), null, 1);
    }

    /** The calls that wait in one run. */
    public Mono<List<PendingApproval>> pendingInRun(String agent, String runId) {
        return isKey(runId) ? pending(agent, null, runId, 1) : Mono.just(List.of());
    }

    /** The decisions that a run was resumed with, in order. They outlive the run and its conversation. */
    public Mono<List<DecidedApproval>> decisions(String agent, String runId) {
        RowKey run = new RowKey(requireKey("agent name", agent), requireKey("run id", runId));
        return later(rows -> rows.decisions(run).stream()
                .map(body -> StoredJson.read(body, DecidedApproval.class))
                .toList());
    }

    /** It does not wait for the database. */
    public Status status() {
        return executor.status();
    }

    /** For agents: begins a run's dealings with the store, as a holder that no other run or resume shares. */
    public Turn turn(String agent, String runId, String holder) {
        return new Turn(this, new RowKey(agent, runId), holder);
    }

    /** Returns {@code text} if a database can hold it unchanged as a key, and throws otherwise. */
    public static String requireKey(String what, String text) {
        Assert.isTrue(
                isKey(text),
                () -> "The " + what + " must be 1 to " + MAX_KEY_LENGTH
                        + " characters of text, with no control character");
        return text;
    }

    /** Waits for queued writes, for up to the timeout, and refuses new ones. */
    @Override
    public void close() {
        releases.values().forEach(CompletableFuture::join);
        executor.close();
    }

    /** Whether a database can hold {@code text} unchanged as a key. */
    public static boolean isKey(String text) {
        return !text.isBlank()
                && text.length() <= MAX_KEY_LENGTH
                && text.codePoints()
                        .noneMatch(c -> Character.isISOControl(c) || Character.getType(c) == Character.SURROGATE);
    }

    <T> CompletableFuture<T> submit(Priority priority, Function<Tables.Rows, T> transaction) {
        return executor.submit(priority, transaction);
    }

    /** A cancel returns before its claim is released, and the user's next message must not find the conversation busy. */
    CompletableFuture<?> released(RowKey conversation) {
        return releases.getOrDefault(conversation, CompletableFuture.completedFuture(true));
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    void releasing(RowKey conversation, CompletableFuture<?> release) {
        CompletableFuture<?> all = releases.merge(conversation, release, CompletableFuture::allOf);
        all.thenRun(() -> releases.remove(conversation, all));
    }

    long now() {
        return settings.clock.millis();
    }

    long claimExpiry() {
        return now() + settings.claimTimeout.toMillis();
    }

    Duration claimTimeout() {
        return settings.claimTimeout;
    }

    private Mono<List<PendingApproval>> pending(
            String agent, @Nullable String conversationId, @Nullable String runId, int runs) {
        return later(rows -> rows.approvals(agent, conversationId, runId, now(), runs).stream()
                .flatMap(body -> Stream.of(StoredJson.read(body, PendingApproval[].class)))
                .toList());
    }

    /** The subscriber goes on with the result, and may block, on a thread that is not the store's. */
    private <T> Mono<T> later(Function<Tables.Rows, T> transaction) {
        return Mono.defer(() -> await(submit(Priority.NEW, transaction), Threads.SUBSCRIBERS));
    }

    /** A failure travels as a value, because Reactor logs an error that comes after a cancel. */
    static <T> Mono<T> await(CompletableFuture<T> result, Executor next) {
        CompletableFuture<Signal<T>> signal = result.handleAsync(
                (value, failure) -> failure == null
                        ? Signal.next(value)
                        : Signal.error(
                                failure instanceof CompletionException && failure.getCause() != null
                                        ? failure.getCause()
                                        : failure),
                next);
        return Mono.fromFuture(signal, true).dematerialize();
    }

    private static RowKey key(String agent, String conversationId) {
        return new RowKey(requireKey("agent name", agent), requireKey("conversation id", conversationId));
    }
}
