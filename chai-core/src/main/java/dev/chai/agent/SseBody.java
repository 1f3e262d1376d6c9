package dev.chai.agent;

import dev.chai.internal.threads.Threads;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.http.CacheControl;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.http.codec.ServerSentEvent;
import reactor.core.CoreSubscriber;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * The body of Chai's streaming responses: server-sent events and heartbeats, which end early if the client stops
 * reading. On Spring MVC, the starter writes a body of this type without blocking. Applications have no need to name it.
 */
public final class SseBody extends Flux<ServerSentEvent<String>> {

    private static final Logger log = LoggerFactory.getLogger(SseBody.class);
    private static final Scheduler SUBSCRIBERS = Schedulers.fromExecutor(Threads.SUBSCRIBERS);
    private static final ServerSentEvent<String> HEARTBEAT =
            ServerSentEvent.<String>builder().comment("heartbeat").build();
    private static final ServerSentEvent<String> END =
            ServerSentEvent.<String>builder().comment("end").build();

    private static final class ClientStalled extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    private final Flux<ServerSentEvent<String>> events;
    private final Duration heartbeat;
    private final Duration stallTimeout;

    private SseBody(Flux<ServerSentEvent<String>> events, Duration heartbeat, Duration stallTimeout) {
        this.events = events;
        this.heartbeat = heartbeat;
        this.stallTimeout = stallTimeout;
    }

    static ResponseEntity<Flux<ServerSentEvent<String>>> response(
            Flux<ServerSentEvent<String>> events, Duration heartbeat, Duration stallTimeout) {
        // Without a content type, WebFlux answers "Accept: application/json" with an array.
        return ResponseEntity.ok()
                .contentType(MediaType.TEXT_EVENT_STREAM)
                .cacheControl(CacheControl.noStore())
                .header("X-Accel-Buffering", "no") // Stops nginx from buffering the stream.
                .body(new SseBody(events, heartbeat, stallTimeout));
    }

    @Override
    public void subscribe(CoreSubscriber<? super ServerSentEvent<String>> subscriber) {
        AtomicLong unreadBeats = new AtomicLong();
        Flux<ServerSentEvent<String>> heartbeats = Mono.delay(heartbeat, Threads.ENGINE)
                // A heartbeat can request or cancel events, which runs the application's operators.
                .publishOn(SUBSCRIBERS)
                .repeat()
                .map(tick -> beat(unreadBeats.getAndIncrement()))
                .onBackpressureDrop();
        events.concatWithValues(END)
                .mergeWith(heartbeats)
                .takeWhile(event -> !event.equals(END))
                .doOnNext(event -> unreadBeats.set(0))
                .onErrorComplete(ClientStalled.class)
                .subscribe(subscriber);
    }

    private ServerSentEvent<String> beat(long unreadBeats) {
        if (heartbeat.multipliedBy(unreadBeats).compareTo(stallTimeout) >= 0) {
            log.debug("Ending a stream whose client has read nothing for {}", stallTimeout);
            // Only an error overtakes the events that wait for the client.
            throw new ClientStalled();
        }
        return HEARTBEAT;
    }
}
