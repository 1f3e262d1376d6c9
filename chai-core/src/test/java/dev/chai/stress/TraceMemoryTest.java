package dev.chai.stress;

import static org.assertj.core.api.Assertions.assertThat;

import dev.chai.agent.Agent;
import dev.chai.model.Message;
import dev.chai.model.ModelEvent;
import dev.chai.trace.InMemoryTraceRepository;
import dev.chai.trace.TraceQuery;
import dev.chai.trace.TraceRecorder;
import java.lang.management.ManagementFactory;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Flux;

@Tag("stress")
class TraceMemoryTest {

    @Test
    void staysFlatOverAHundredThousandRuns() {
        TraceRecorder traces =
                new TraceRecorder(new InMemoryTraceRepository(1000, InMemoryTraceRepository.DEFAULT_MAX_BYTES), true);
        Agent agent = Agent.builder()
                .model(request -> Flux.just(new ModelEvent.Completed(Message.assistant("Hello"))))
                .listener(traces)
                .build();

        long early = liveHeapAfter(5000, agent);
        long late = liveHeapAfter(95_000, agent);

        assertThat(traces.list(TraceQuery.LATEST.limit(TraceQuery.MAX_LIMIT))).hasSize(1000);
        // Even one small object kept for each run would break this.
        assertThat(late - early).isLessThan(1 << 20);
    }

    private static long liveHeapAfter(int runs, Agent agent) {
        for (int i = 0; i < runs; i++) {
            agent.generate("Question " + i);
        }
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }
}
