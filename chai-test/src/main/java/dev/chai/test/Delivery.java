package dev.chai.test;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/** How a reply is sent. Only a fresh copy is changed, before the {@link Reply} that holds the copy is made. */
final class Delivery {

    enum Fault {
        NONE,
        HANG,
        RESET,
        ENDLESS,
        ENDLESS_EVENT,
        DRIP_FOREVER,
        STALL_AFTER,
        PING_AFTER,
        CUT_AFTER,
        RESET_AFTER,
        ERROR_AFTER
    }

    Fault fault = Fault.NONE;
    int deltas;
    Duration drip = Duration.ZERO;
    Duration ping = Duration.ZERO;
    Duration delay = Duration.ZERO;
    CompletionStage<?> latch = CompletableFuture.completedFuture(null);
    List<Integer> splits = List.of();
    boolean resetOnReuse;
    final Map<String, String> headers = new LinkedHashMap<>();

    Delivery copy() {
        Delivery copy = new Delivery();
        copy.fault = fault;
        copy.deltas = deltas;
        copy.drip = drip;
        copy.ping = ping;
        copy.delay = delay;
        copy.latch = latch;
        copy.splits = splits;
        copy.resetOnReuse = resetOnReuse;
        copy.headers.putAll(headers);
        return copy;
    }
}
