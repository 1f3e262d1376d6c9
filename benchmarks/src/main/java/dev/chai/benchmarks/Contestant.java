package dev.chai.benchmarks;

import dev.chai.agent.AgentError;
import dev.chai.agent.RunEvent;
import dev.chai.agent.RunRequest;
import dev.chai.model.FailureReason;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;
import org.springframework.util.Assert;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** One library's process. Its arguments are its name, the mock's two ports and jobs, and it prints a line for each job. */
public final class Contestant {

    static final String PREFIX = "= ";

    private static final int WINDOWS = 3;
    private static final long WINDOW_MILLIS = Long.getLong("window", 1000);
    private static final int MAX_WARM_UP_SECONDS = Integer.getInteger("warmUp", 20);
    private static final int HANGING = 1000;
    private static final Duration TIMEOUT = Duration.ofSeconds(2);

    private final Job job;
    private final String mock;
    private final Shop shop;
    private final String answer;

    private Contestant(Job job, String mock) {
        this.job = job;
        this.mock = mock;
        this.shop = new Shop(job);
        this.answer = String.join("", job.answer());
    }

    public static void main(String[] args) {
        try {
            for (String text : List.of(args).subList(3, args.length)) {
                Job job = Job.parse(text);
                String mock = "http://127.0.0.1:" + args[1];
                String baseUrl = (job.has("tls") ? "https://127.0.0.1:" + args[2] : mock) + "/" + job + "/v1";
                System.out.println(PREFIX + new Contestant(job, mock).measure(args[0], baseUrl));
            }
            System.exit(0);
        } catch (Throwable e) {
            // The libraries' own threads would keep the process alive.
            LoggerFactory.getLogger(Contestant.class).error("The measurement failed", e);
            System.exit(1);
        }
    }

    private String measure(String library, String baseUrl) throws Exception {
        if (!library.equals("chai")) {
            return measure(Peers.client(library, job, baseUrl, shop));
        }
        try (ChaiApplication chai = new ChaiApplication(job, baseUrl, shop)) {
            if (job.has("endpoint")) {
                return endpoint(chai);
            }
            return job.text("measure", "").equals("timers") ? timers(chai) : measure(chai.client());
        }
    }

    private String measure(Client client) throws Exception {
        if (job.has("measure")) {
            return heap(client);
        }
        Load load = new Load(client, job.number("atOnce", 64), answer::equals);
        String result = cpu(load);
        Assert.state(shop.calls.sum() == load.finished.sum() * job.toolCalls(), "Wrong number of tool calls");
        return result;
    }

    /** Microseconds and bytes on the wire for each run, once the compiler has gone quiet. */
    private String cpu(Load load) throws InterruptedException {
        long bytes = control("bytes");
        for (int second = 0, quiet = 0; second < MAX_WARM_UP_SECONDS && quiet < 2; second++) {
            long compiled = Meter.compilerNanos();
            Thread.sleep(1000);
            load.throwIfFailed();
            quiet = Meter.compilerNanos() - compiled < 30_000_000 ? quiet + 1 : 0;
        }
        List<Double> windows = new ArrayList<>();
        // Paced runs end in waves, so their windows must be long.
        long length = job.has("paceMillis") ? 2 * WINDOW_MILLIS : WINDOW_MILLIS;
        for (int i = 0; i < WINDOWS; i++) {
            long runs = load.finished.sum();
            long cpu = Meter.cpuNanos();
            do {
                Thread.sleep(length);
                load.throwIfFailed();
            } while (load.finished.sum() - runs < 3L * job.number("atOnce", 64));
            windows.add((Meter.cpuNanos() - cpu) / 1000.0 / (load.finished.sum() - runs));
        }
        load.finish();
        return Meter.percentile(windows, 50) + " " + (control("bytes") - bytes) / load.finished.sum();
    }

    /** Kilobytes of live heap for each run that waits for its first reply. */
    private String heap(Client client) throws Exception {
        int runs = job.number("atOnce", 0);
        Assert.state(client.start().join().equals(answer), "Wrong answer");
        long before = Meter.liveHeap();
        control("hold");
        List<CompletableFuture<String>> answers =
                Stream.generate(client::start).limit(runs).toList();
        await(() -> control("held") == runs);
        long during = Meter.liveHeap();
        control("release");
        Assert.state(answers.stream().map(CompletableFuture::join).allMatch(answer::equals), "Wrong answer");
        Assert.state(shop.calls.sum() == (runs + 1L) * job.toolCalls(), "Wrong number of tool calls");
        return Double.toString((during - before) / 1000.0 / runs);
    }

    /** The 99th percentile, in milliseconds, of how late timeouts are reported and, for a model, sockets closed. */
    private String timers(ChaiApplication chai) throws Exception {
        List<Double> reported = new ArrayList<>();
        List<Double> closed = new ArrayList<>();
        for (int round = -2; round < WINDOWS; round++) {
            boolean tools = job.has("toolsHang");
            control(tools ? "release" : "hold");
            List<Long> late = Objects.requireNonNull(Flux.range(0, HANGING)
                    .flatMap(i -> tools ? hangingTool(chai) : hangingModel(chai), HANGING)
                    .collectList()
                    .block());
            Assert.state(late.size() == HANGING, "Not every call timed out");
            await(() -> tools || control("closed") == HANGING);
            if (round >= 0) {
                reported.add(Meter.percentile(late, 99) / 1000.0);
                closed.add(tools ? 0 : control("closed-late") / 1000.0);
            }
            control("release");
        }
        return Meter.percentile(reported, 50) + " " + Meter.percentile(closed, 50);
    }

    private static Mono<Long> hangingModel(ChaiApplication chai) {
        long deadline = Mock.micros() + TIMEOUT.toMillis() * 1000;
        return chai.agent
                .generateAsync(RunRequest.of(Client.QUESTION + " deadline " + deadline + ".")
                        .modelTimeout(TIMEOUT))
                .then(Mono.<Long>empty())
                .onErrorResume(
                        error -> error instanceof AgentError failed && failed.reason() == FailureReason.MODEL_TIMEOUT,
                        error -> Mono.just(Mock.micros() - deadline));
    }

    private static Mono<Long> hangingTool(ChaiApplication chai) {
        return chai.agent.stream(RunRequest.of(Client.QUESTION).toolTimeout(TIMEOUT))
                .filter(event -> event instanceof RunEvent.ToolStarted || event instanceof RunEvent.ToolTimedOut)
                .map(event -> Mock.micros())
                .take(2)
                .reduce((started, ended) -> ended - started - TIMEOUT.toMillis() * 1000);
    }

    private String endpoint(ChaiApplication chai) throws InterruptedException {
        String runId = Objects.requireNonNull(Flux.range(0, job.number("traces", 1000) + 100)
                        .flatMap(i -> chai.agent.generateAsync(Client.QUESTION), 16)
                        .blockLast())
                .runId();
        String url = "http://127.0.0.1:" + chai.context.getEnvironment().getProperty("local.server.port")
                + "/actuator/chai" + (job.text("endpoint", "").equals("run") ? "/" + runId : "");
        Client client = new Client.Blocking(task -> new Thread(task, Meter.LOAD_THREAD).start(), () -> get(url));
        return cpu(new Load(client, job.number("atOnce", 0), body -> body.contains(runId)));
    }

    private long control(String command) {
        return Long.parseLong(get(mock + "/control/" + command));
    }

    private static String get(String url) {
        try (InputStream body = URI.create(url).toURL().openStream()) {
            return new String(body.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void await(Callable<Boolean> condition) throws Exception {
        for (int i = 0; !condition.call(); i++) {
            Assert.state(i < 500, "The mock did not see every call within 50 seconds");
            Thread.sleep(100);
        }
    }
}
